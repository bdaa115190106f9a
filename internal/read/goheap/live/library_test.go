//go:build linux && (amd64 || arm64)

package live_test

import (
	"bufio"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/goheap"
	"github.com/leakhunt/leakhunt/internal/read/goheap/live"
	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

func TestMain(m *testing.M) {
	proc.Main()
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, args ...string) {
	t.Helper()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=1")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", args, err, out)
	}
}

// readerOf starts the host with some libraries.
func readerOf(t *testing.T, host string, libraries ...string) (*goheap.Reader, error) {
	t.Helper()
	cmd := exec.Command(host, libraries...)
	cmd.Env = append(os.Environ(), "GOMAXPROCS=1")
	_, err := cmd.StdinPipe() // it ends with us, whatever happens
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	_, err = bufio.NewReader(out).ReadString('\n')
	must(t, err)
	process, err := proc.Open(cmd.Process.Pid)
	must(t, err)
	t.Cleanup(func() { _ = process.Close() })
	image, err := live.Image(process)
	if err != nil {
		return nil, err
	}
	return goheap.NewReader(image)
}

func TestAGoLibraryInACProgram(t *testing.T) {
	if testing.Short() {
		t.Skip("starts another program")
	}
	if _, err := exec.LookPath("gcc"); err != nil {
		t.Skip("needs gcc")
	}
	dir := t.TempDir()
	host, library, twin := filepath.Join(dir, "host"), filepath.Join(dir, "one.so"), filepath.Join(dir, "two.so")
	run(t, "gcc", "-o", host, "testdata/host.c", "-ldl")
	run(t, "go", "-C", "testdata/library", "build", "-buildvcs=false", "-buildmode=c-shared", "-o", library, ".")
	run(t, "cp", library, twin)

	t.Run("is read after its main goroutine has been reused", func(t *testing.T) {
		reader, err := readerOf(t, host, library)
		must(t, err)
		s, err := reader.Snapshot(t.Context(), goheap.Options{MaxPause: time.Minute})
		must(t, err)
		const keptBytes = 100 * 16384
		i := slices.IndexFunc(s.Graph.Holders, func(h *snapshot.Holder) bool { return h.Name == "main.kept" })
		if i < 0 || s.Graph.Holders[i].Bytes < keptBytes || s.Graph.Holders[i].Bytes > keptBytes*1.01 {
			t.Errorf("main.kept does not hold its %d bytes; the largest holder is %+v", keptBytes, s.Graph.Holders[0])
		}
		if !slices.ContainsFunc(s.Goroutines, func(g snapshot.GoroutineGroup) bool { return g.Count == 100 }) {
			t.Errorf("the 100 waiting goroutines are not among %+v", s.Goroutines)
		}
		if s.Target.Module != "example.com/library" || s.Graph.Approximate {
			t.Errorf("target %+v, approximate %v", s.Target, s.Graph.Approximate)
		}
	})
	for want, libraries := range map[string][]string{"not a Go program": nil, "several Go libraries": {library, twin}} {
		t.Run(want, func(t *testing.T) {
			if _, err := readerOf(t, host, libraries...); !errors.Is(err, goheap.ErrUnsupported) || !strings.Contains(err.Error(), want) {
				t.Errorf("error = %v", err)
			}
		})
	}
}
