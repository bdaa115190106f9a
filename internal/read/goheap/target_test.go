//go:build linux && (amd64 || arm64)

package goheap_test

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/goheap"
	"github.com/leakhunt/leakhunt/internal/read/goheap/live"
	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

var buildDir string

func TestMain(m *testing.M) {
	proc.Main()
	var err error
	if buildDir, err = os.MkdirTemp("", "goheap-test-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	status := m.Run()
	os.RemoveAll(buildDir)
	os.Exit(status)
}

// A build is one way to compile a program in testdata.
type build struct {
	// program is empty for zoo.
	program string
	// toolchain is empty for the local one.
	toolchain, experiment string
	stripped, pie, cgo    bool
	// debug turns off optimisation and inlining, as a debugger's build does.
	debug bool
}

func (b build) String() string {
	name := cmp.Or(b.toolchain, "local")
	for _, part := range []struct {
		on   bool
		name string
	}{{b.program != "", b.program}, {b.experiment != "", b.experiment}, {b.stripped, "stripped"}, {b.pie, "pie"}, {b.cgo, "cgo"}, {b.debug, "debug"}} {
		if part.on {
			name += "-" + part.name
		}
	}
	return name
}

func minorVersion(version string) int {
	var minor int
	_, _ = fmt.Sscanf(version, "go1.%d", &minor)
	return minor
}

// builds lists two builds with the local toolchain, and more for each one in
// LEAKHUNT_TOOLCHAINS.
func builds() []build {
	all := []build{{}, {stripped: true}}
	for toolchain := range strings.FieldsSeq(os.Getenv("LEAKHUNT_TOOLCHAINS")) {
		for _, b := range []build{{}, {stripped: true}, {pie: true, stripped: true}, {cgo: true}, {cgo: true, pie: true}, {cgo: true, stripped: true}} {
			b.toolchain = toolchain
			all = append(all, b)
		}
		all = append(all, build{toolchain: toolchain, debug: true})
		if minor := minorVersion(toolchain); minor == 25 {
			all = append(all, build{toolchain: toolchain, experiment: "greenteagc", stripped: true})
		} else if minor > 25 {
			all = append(all, build{toolchain: toolchain, experiment: "nogreenteagc", stripped: true})
		}
	}
	return all
}

func (b build) compile(t testing.TB) string {
	t.Helper()
	// A guest has no compiler, and is given its builds.
	path := filepath.Join(cmp.Or(os.Getenv("LEAKHUNT_BUILDS"), buildDir), b.String())
	if _, err := os.Stat(path); err == nil {
		return path
	}
	if testing.Short() {
		t.Skip("compiles a program")
	}
	args, linkFlags, cgo := []string{"build", "-buildvcs=false", "-o", path}, "", "0"
	if b.stripped {
		linkFlags = "-s -w"
	}
	if b.debug {
		args = append(args, "-gcflags=all=-N -l")
	}
	if b.pie {
		args = append(args, "-buildmode=pie")
	}
	if b.cgo {
		if _, err := exec.LookPath("gcc"); err != nil {
			t.Skip("cgo needs gcc")
		}
		args, cgo = append(args, "-tags=withcgo"), "1"
	}
	cmd := exec.Command("go", append(args, "-ldflags="+linkFlags, ".")...)
	cmd.Dir = filepath.Join("testdata", cmp.Or(b.program, "zoo"))
	cmd.Env = append(os.Environ(), "GOTOOLCHAIN="+cmp.Or(b.toolchain, "local"), "GOEXPERIMENT="+b.experiment, "CGO_ENABLED="+cgo, "GOFLAGS=", "GOROOT=")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("build %s: %v\n%s", b, err, out)
	}
	return path
}

// secret is what the target plants in its memory.
const secret = "HUNTER2-CANARY-7F3A9C"

// A target is a running zoo.
type target struct {
	image          goheap.Image
	heapAllocBytes int64
	stop           func()
}

func (b build) start(t testing.TB, args ...string) target {
	t.Helper()
	cmd := exec.Command(b.compile(t), args...)
	cmd.Env = append(os.Environ(), "ZOO_SECRET="+strings.ToLower(secret), "GOMAXPROCS=2", "GOGC=100")
	_, err := cmd.StdinPipe() // it ends with us, whatever happens
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	stop := func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	t.Cleanup(stop)
	line, err := bufio.NewReader(out).ReadString('\n')
	must(t, err)
	heapAlloc, err := strconv.ParseInt(strings.TrimSpace(line), 10, 64)
	must(t, err)
	process, err := proc.Open(cmd.Process.Pid)
	must(t, err)
	t.Cleanup(func() { _ = process.Close() })
	image, err := live.Image(process)
	must(t, err)
	return target{image, heapAlloc, stop}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// exact allows any pause that a busy machine may need.
var exact = goheap.Options{MaxPause: time.Minute}

func snapshotOf(t testing.TB, image goheap.Image, options goheap.Options) *snapshot.Snapshot {
	t.Helper()
	reader, err := goheap.NewReader(image)
	must(t, err)
	snapshot, err := reader.Snapshot(t.Context(), options)
	must(t, err)
	return snapshot
}

// holders indexes a tree by path, with steps joined by " > ".
type holders map[string]*snapshot.Holder

func indexHolders(g *snapshot.Graph) holders {
	index := holders{}
	var add func(prefix string, nodes []*snapshot.Holder)
	add = func(prefix string, nodes []*snapshot.Holder) {
		for _, h := range nodes {
			index[prefix+h.String()] = h
			add(prefix+h.String()+" > ", h.Children)
		}
	}
	add("", g.Holders)
	return index
}

// ending returns the largest holder whose path ends as given.
func (index holders) ending(t *testing.T, suffix string) *snapshot.Holder {
	t.Helper()
	var found *snapshot.Holder
	for path, h := range index {
		if (path == suffix || strings.HasSuffix(path, " > "+suffix)) && (found == nil || h.Bytes > found.Bytes) {
			found = h
		}
	}
	if found == nil {
		t.Errorf("no path ends with %q", suffix)
		return &snapshot.Holder{}
	}
	return found
}

func wantNear(t *testing.T, what string, got, want int64, share float64) {
	t.Helper()
	if float64(max(got-want, want-got)) > share*float64(want) {
		t.Errorf("%s = %d, want %d within %.0f%%", what, got, want, share*100)
	}
}
