package capture

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	_ "net/http/pprof"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/leakhunt/leakhunt/internal/read/proc"
)

// The test binary becomes a server when its first argument is one of these.
const (
	roleServer  = "role-server"  // serves pprof at the address that follows
	roleForward = "role-forward" // passes requests on to the address that follows
	roleParent  = "role-parent"  // is a server that starts another
)

func TestMain(m *testing.M) {
	proc.Main()
	if len(os.Args) > 2 && slices.Contains([]string{roleServer, roleForward, roleParent}, os.Args[1]) {
		playRole(os.Args[1], os.Args[2])
	}
	os.Exit(m.Run())
}

func playRole(role, address string) {
	_ = proc.PermitTracing() // only Yama needs it
	var handler http.Handler
	if role == roleParent {
		_ = exec.Command(os.Args[0], roleServer, address).Start() // without it, the test finds no worker
	}
	if role == roleForward {
		handler, address = httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address}), "127.0.0.1:0"
	}
	http.HandleFunc("/exit", func(http.ResponseWriter, *http.Request) { os.Exit(3) })
	listener, err := net.Listen("tcp", address)
	if err != nil {
		panic(err)
	}
	fmt.Println(listener.Addr())
	panic(http.Serve(listener, handler))
}

// A child is a real process that serves HTTP on loopback.
type child struct {
	cmd     *exec.Cmd
	address string
}

func startChild(t *testing.T, args ...string) *child {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("looking inside a process needs Linux")
	}
	c := &child{cmd: exec.Command(os.Args[0], args...)}
	stdout, err := c.cmd.StdoutPipe()
	mustSucceed(t, err)
	mustSucceed(t, c.cmd.Start())
	t.Cleanup(c.kill)
	line, err := bufio.NewReader(stdout).ReadString('\n')
	mustSucceed(t, err)
	c.address = strings.TrimSpace(line)
	return c
}

func (c *child) pid() int { return c.cmd.Process.Pid }

func (c *child) kill() {
	_ = c.cmd.Process.Kill()
	_ = c.cmd.Wait()
}

func mustSucceed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
