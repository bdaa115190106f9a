package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/await"
)

const (
	// A light load is twenty requests a second, after a few hundred to warm up.
	loadEvery      = 50 * time.Millisecond
	warmUpRequests = 300
	// Each job that waits for a download has three goroutines: about 2,300 in all.
	rcloneJobs = 765
	// startUpTime allows for paging in a large executable on a busy machine.
	startUpTime = time.Minute
)

// A server is a real program under light load. It listens on loopback, talks only
// to its backend, and sees none of the user's environment or settings.
type server struct {
	path, dir, address string
	// backend answers at once, except at /stall, where it never does.
	backend *httptest.Server
	cmd     *exec.Cmd
	log     bytes.Buffer
	// life ends the program, its load and the stalled requests.
	life   context.Context
	cancel context.CancelFunc
}

func newServer(ctx context.Context, path, work string) (*server, error) {
	dir, err := os.MkdirTemp(work, "server-")
	if err != nil {
		return nil, err
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer free.Close()
	s := &server{path: path, dir: dir, address: free.Addr().String()}
	s.life, s.cancel = context.WithCancel(ctx)
	s.backend = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/stall" {
			<-s.life.Done()
		}
		_, _ = w.Write(make([]byte, 1<<10))
	}))
	return s, nil
}

func (s *server) stop() {
	if s.cancel(); s.cmd != nil {
		_ = s.cmd.Wait() // it reports the kill
	}
	s.backend.Close()
}

const traefikSettings = `
global: {checkNewVersion: false, sendAnonymousUsage: false}
entryPoints: {web: {address: %q}}
providers: {file: {filename: routes.yml}}
`

const traefikRoutes = `
http:
  routers: {all: {rule: 'PathPrefix("/")', service: backend}}
  services: {backend: {loadBalancer: {servers: [{url: %q}]}}}
`

// startTraefik has it proxy requests to the backend.
func (s *server) startTraefik() error {
	if err := errors.Join(
		os.WriteFile(filepath.Join(s.dir, "traefik.yml"), fmt.Appendf(nil, traefikSettings, s.address), 0o600),
		os.WriteFile(filepath.Join(s.dir, "routes.yml"), fmt.Appendf(nil, traefikRoutes, s.backend.URL), 0o600),
	); err != nil {
		return err
	}
	return s.start("/", "--configFile", filepath.Join(s.dir, "traefik.yml"))
}

// startRclone gives its remote-control daemon jobs that wait for a download.
func (s *server) startRclone(jobs int) error {
	err := s.start("/rc/noop", "rcd", "--rc-addr", s.address, "--rc-no-auth", "--timeout", "1h", "--config", filepath.Join(s.dir, "rclone.conf"))
	for job := 0; job < jobs && err == nil; job++ {
		err = s.post("/operations/copyurl", url.Values{
			"_async": {"true"}, "url": {s.backend.URL + "/stall"}, "fs": {":memory:jobs"}, "remote": {strconv.Itoa(job)},
		})
	}
	return err
}

// start runs the program, waits until it serves the route, and keeps asking for that.
func (s *server) start(route string, args ...string) error {
	cmd := exec.CommandContext(s.life, s.path, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = s.dir, []string{"HOME=" + s.dir}, &s.log, &s.log
	if err := cmd.Start(); err != nil {
		return err
	}
	s.cmd = cmd
	for answered, end := 0, time.Now().Add(startUpTime); answered < warmUpRequests; {
		if err := s.post(route, nil); err == nil {
			answered++
		} else if time.Now().After(end) || await.Time(s.life, loadEvery) != nil {
			s.stop()
			return fmt.Errorf("%w; its log: %s", err, &s.log)
		}
	}
	go func() {
		for await.Time(s.life, loadEvery) == nil {
			_ = s.post(route, nil) // a peer may keep the server stopped
		}
	}()
	return nil
}

func (s *server) post(route string, query url.Values) error {
	_, err := request(s.life, http.MethodPost, "http://"+s.address+route+"?"+query.Encode())
	return err
}

// request returns the body of a successful reply.
func request(ctx context.Context, method, address string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", req.URL.Path, response.Status)
	}
	body, err := io.ReadAll(response.Body)
	return string(body), err
}
