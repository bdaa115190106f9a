package fleettest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/await"
)

// StartPrometheus serves what write gives, on loopback, with its files in dir. Without
// prometheus and promtool on PATH, the error is [exec.ErrNotFound].
func StartPrometheus(ctx context.Context, dir string, write func(io.Writer)) (url string, stop func(), err error) {
	for _, program := range []string{"prometheus", "promtool"} {
		if _, err := exec.LookPath(program); err != nil {
			return "", nil, err
		}
	}
	data, config := filepath.Join(dir, "data"), filepath.Join(dir, "empty.yml")
	if err := errors.Join(load(ctx, dir, data, write), os.WriteFile(config, nil, 0o600)); err != nil {
		return "", nil, err
	}
	return Serve(ctx, "prometheus", "--web.listen-address", "--config.file="+config, "--storage.tsdb.path="+data)
}

// Serve starts a server at a free port of the loopback address, and waits until it is ready.
func Serve(ctx context.Context, program, addressFlag string, args ...string) (url string, stop func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	address := listener.Addr().String()
	listener.Close()
	var log strings.Builder
	server := exec.CommandContext(ctx, program, append(args, addressFlag+"="+address)...)
	server.Stderr = &log
	if err := server.Start(); err != nil {
		return "", nil, err
	}
	running, ended := context.WithCancel(ctx)
	gone := make(chan struct{})
	go func() {
		_ = server.Wait()
		ended()
		close(gone)
	}()
	stop = func() {
		_ = server.Process.Kill()
		<-gone
	}
	for url = "http://" + address; !isReady(url); {
		if await.Time(running, 50*time.Millisecond) != nil {
			stop()
			return "", nil, fmt.Errorf("%s did not start: %s", program, log.String())
		}
	}
	return url, stop, nil
}

func load(ctx context.Context, dir, data string, write func(io.Writer)) error {
	file, err := os.Create(filepath.Join(dir, "history.txt"))
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	w := bufio.NewWriter(file)
	write(w)
	fmt.Fprintln(w, "# EOF")
	if err := errors.Join(w.Flush(), file.Close()); err != nil {
		return err
	}
	// promtool reads the whole file once for each block, so the blocks are long.
	args := []string{"tsdb", "create-blocks-from", "--max-block-duration=500h", "openmetrics", file.Name(), data}
	if out, err := exec.CommandContext(ctx, "promtool", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("promtool: %w: %s", err, out)
	}
	return nil
}

func isReady(url string) bool {
	reply, err := http.Get(url + "/-/ready")
	if err != nil {
		return false
	}
	reply.Body.Close()
	return reply.StatusCode == http.StatusOK
}
