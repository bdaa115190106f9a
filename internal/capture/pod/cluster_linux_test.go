package pod

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	_ "net/http/pprof"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

// The test binary plays every part, by the name that it is started under.
func TestMain(m *testing.M) {
	proc.Main()
	switch filepath.Base(os.Args[0]) {
	case "kubectl":
		os.Exit(playKubectl(os.Getenv("CLUSTER"), os.Args[1:]))
	case "leakhunt":
		if err := RunAgent(context.Background(), os.Stdin, os.Stdout); err != nil {
			os.Exit(1)
		}
	case "app":
		playApp()
	default:
		os.Exit(m.Run())
	}
}

// playApp prints its port, and serves pprof to those with the token until stdin ends.
func playApp() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil || proc.PermitTracing() != nil {
		return
	}
	fmt.Println(listener.Addr().(*net.TCPAddr).Port)
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer "+token {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			http.DefaultServeMux.ServeHTTP(w, r)
		}))
	}()
	_, _ = io.Copy(io.Discard, os.Stdin)
}

const token = "s3cret"

// playKubectl answers from the files in dir, as kubectl 1.34 words it, and runs the
// debug container's scripts here, with dir as their /tmp.
func playKubectl(dir string, args []string) int {
	read := func(name string) string {
		text, _ := os.ReadFile(filepath.Join(dir, name))
		return string(text)
	}
	line, _ := json.Marshal(args)
	if log, err := os.OpenFile(filepath.Join(dir, "calls"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		fmt.Fprintf(log, "%s\n", line)
	}
	for strings.HasPrefix(args[0], "--") {
		args = args[1:]
	}
	if refusal := read("refuse-" + args[0]); refusal != "" {
		if args[0] == "auth" {
			fmt.Println("no")
		}
		fmt.Fprintln(os.Stderr, refusal)
		return 1
	}
	switch args[0] {
	case "get":
		if args[1] == "--raw" {
			args[1] = filepath.Base(args[2])
		}
		fmt.Print(strings.ReplaceAll(read(args[1]), "DEBUGGER", read("debugger")))
	case "auth":
		fmt.Println("yes")
	case "debug":
		_ = os.WriteFile(filepath.Join(dir, "debugger"), []byte(strings.TrimPrefix(args[2], "--container=")), 0o600)
		if at := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--custom=") }); at >= 0 {
			_ = os.Link(strings.TrimPrefix(args[at], "--custom="), filepath.Join(dir, "custom"))
		}
	case "exec":
		command := args[slices.Index(args, "--")+1:]
		cmd := exec.Command("/bin/"+command[0], command[1:]...)
		cmd.Env = []string{"TMPDIR=" + dir, "PATH=" + filepath.Join(dir, "image") + ":/usr/bin:/bin", "GORACE=" + os.Getenv("GORACE")}
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		if slices.Contains(args, "--stdin=true") {
			cmd.Stdin = os.Stdin
		}
		if cmd.Run() != nil {
			fmt.Fprintln(os.Stderr, "command terminated with exit code", cmd.ProcessState.ExitCode())
			return 1
		}
	case "port-forward":
		port := strings.TrimPrefix(args[len(args)-1], ":")
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil || port != read("port") {
			return 1
		}
		fmt.Printf("Forwarding from %s -> %s\n", listener.Addr(), port)
		_ = http.Serve(listener, httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "127.0.0.1:" + port}))
	}
	return 0
}

// A cluster has one pod, whose program is a child of the test.
type cluster struct {
	*testing.T
	dir     string
	app     *exec.Cmd
	port    string
	target  Target
	options capture.Options

	mu   sync.Mutex
	said string
	// saidBeforeAdding is what the user had been told when the pod was first changed.
	saidBeforeAdding string
}

const running = `{"running": {}}`

func newCluster(t *testing.T) *cluster {
	c := &cluster{T: t, dir: t.TempDir()}
	self, err := os.Executable()
	c.must(err)
	for _, link := range []string{"bin/kubectl", "bin/app", "image/leakhunt"} {
		c.must(os.MkdirAll(filepath.Dir(c.path(link)), 0o700))
		c.must(os.Symlink(self, c.path(link)))
	}
	t.Setenv("PATH", c.path("bin"))
	t.Setenv("CLUSTER", c.dir)
	t.Setenv("TMPDIR", c.dir)
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	t.Setenv("LEAKHUNT_TOKEN", token)

	c.app = exec.Command("app")
	stdin, err := c.app.StdinPipe()
	c.must(err)
	stdout, err := c.app.StdoutPipe()
	c.must(err)
	c.must(c.app.Start())
	t.Cleanup(func() { _, _ = stdin.Close(), c.app.Wait() })
	line, err := bufio.NewReader(stdout).ReadString('\n')
	c.must(err)
	c.port = strings.TrimSpace(line)
	c.write("port", c.port)
	c.write("node", runtime.GOARCH)
	c.setPod("8Gi", `"state": `+running, running)

	c.target = Target{Image: DefaultImage, Process: strconv.Itoa(c.app.Process.Pid), Status: c}
	c.must(c.target.SetName("shop/ingest"))
	c.options = capture.Options{Count: 2, Interval: time.Millisecond, MaxPause: time.Minute, NoTrace: true, Dir: c.path("capture")}
	return c
}

func (c *cluster) setPod(limit, appStatus, debuggerState string) {
	c.write("pod", fmt.Sprintf(`{"metadata": {"namespace": "shop", "uid": "1"},
		"spec": {"nodeName": "node-1", "securityContext": {"runAsNonRoot": true},
			"containers": [{"name": "app", "resources": {"limits": {"memory": %q}}, "ports": [{"containerPort": %s}]}]},
		"status": {"phase": "Running", "containerStatuses": [{"name": "app", "containerID": "containerd://f00", %s}],
			"ephemeralContainerStatuses": [{"name": "DEBUGGER", "state": %s}]}}`, limit, c.port, appStatus, debuggerState))
}

// useImagesLeakhunt makes the node one for which there is no binary, so that none is sent.
func (c *cluster) useImagesLeakhunt() {
	c.write("node", "riscv64")
	c.write("image/uname", "#!/bin/sh\necho riscv64\n")
	c.target.Image = "leakhunt:1"
}

func (c *cluster) path(name string) string { return filepath.Join(c.dir, name) }

// write replaces a file in one step, as kubectl may be reading it.
func (c *cluster) write(name, text string) {
	c.must(os.WriteFile(c.path("new"), []byte(text), 0o700))
	c.must(os.Rename(c.path("new"), c.path(name)))
}

func (c *cluster) read(name string) string {
	text, _ := os.ReadFile(c.path(name))
	return string(text)
}

func (c *cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *cluster) Step(string) {}

func (c *cluster) Logf(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.said += fmt.Sprintf(format+"\n", args...)
	if !c.wasChanged() {
		c.saidBeforeAdding = c.said
	}
}

func (c *cluster) wasChanged() bool { return c.read("debugger") != "" }

func (c *cluster) capture() ([]*snapshot.Snapshot, error) {
	return c.target.Capture(c.Context(), c.options)
}

// afterSnapshots has an endless capture do something once it has n.
func (c *cluster) afterSnapshots(n int, do func()) {
	c.options.Count = 1 << 20
	c.options.Progress = func(p capture.Progress) {
		if p.Taken != "" && len(p.Snapshots) == n {
			do()
		}
	}
}

func (c *cluster) agentPID() int {
	pid, err := strconv.Atoi(strings.TrimSpace(c.read("leakhunt.pid")))
	c.must(err)
	return pid
}

// wantSaved checks that the folder has every snapshot, and returns its note of that code.
func (c *cluster) wantSaved(snapshots []*snapshot.Snapshot, code string) string {
	c.Helper()
	saved, err := snapfile.Open(c.options.Dir, snapfile.Limits{})
	c.must(err)
	if len(saved) != len(snapshots) || noteOf(saved, code) != noteOf(snapshots, code) {
		c.Errorf("%d snapshots were saved with %q, and %d returned with %q", len(saved), noteOf(saved, code), len(snapshots), noteOf(snapshots, code))
	}
	return noteOf(saved, code)
}

func (c *cluster) wantOutOfMemory(snapshots []*snapshot.Snapshot) {
	c.Helper()
	saved, err := snapfile.Open(c.options.Dir, snapfile.Limits{})
	c.must(err)
	if returned, saved := snapshots[len(snapshots)-1].OutOfMemory, saved[len(saved)-1].OutOfMemory; !returned || !saved {
		c.Errorf("OutOfMemory is %v as returned, and %v as saved", returned, saved)
	}
}

func noteOf(snapshots []*snapshot.Snapshot, code string) string {
	for _, note := range snapshots[len(snapshots)-1].Notes {
		if note.Code == code {
			return note.Message
		}
	}
	return ""
}

// limitStorage gives the pod's container a limit, and has the kubelet report its use.
func (c *cluster) limitStorage(limit string, usedBytes int64) {
	c.write("pod", strings.Replace(c.read("pod"), `"limits": {`, fmt.Sprintf(`"limits": {"ephemeral-storage": %q, `, limit), 1))
	c.write("summary", fmt.Sprintf(`{"pods": [{"podRef": {"uid": "2"}, "ephemeral-storage": {"usedBytes": 0}},
		{"podRef": {"uid": "1"}, "ephemeral-storage": {"usedBytes": %d}}]}`, usedBytes))
}
