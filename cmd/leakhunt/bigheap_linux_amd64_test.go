package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/capture"
)

type bigHeap struct {
	pid     int
	address string
}

// eachBigHeap runs testdata/bigheap, stripped and not, built with the local
// toolchain and with those in LEAKHUNT_TOOLCHAINS.
func eachBigHeap(t *testing.T, test func(*testing.T, bigHeap)) {
	if testing.Short() {
		t.Skip("starts another program")
	}
	for _, toolchain := range append([]string{"local"}, strings.Fields(os.Getenv("LEAKHUNT_TOOLCHAINS"))...) {
		for name, ldflags := range map[string]string{"with DWARF": "", "stripped": "-s -w"} {
			t.Run(toolchain+" "+name, func(t *testing.T) {
				program := filepath.Join(t.TempDir(), "bigheap")
				build := exec.Command("go", "build", "-ldflags="+ldflags, "-o", program, ".")
				build.Dir, build.Env = "../../testdata/bigheap", append(os.Environ(), "GOTOOLCHAIN="+toolchain)
				if output, err := build.CombinedOutput(); err != nil {
					t.Fatalf("%v:\n%s", err, output)
				}
				cmd := exec.CommandContext(t.Context(), program, "-objects", "500000")
				stdout, err := cmd.StdoutPipe()
				if err := cmp.Or(err, cmd.Start()); err != nil {
					t.Fatal(err)
				}
				t.Cleanup(func() { _ = cmd.Wait() })
				var b bigHeap
				if _, err := fmt.Fscanf(stdout, "READY %d %s\n", &b.pid, &b.address); err != nil {
					t.Fatal(err)
				}
				test(t, b)
			})
		}
	}
}

func (b bigHeap) get(t *testing.T, path string) string {
	response, err := http.Get("http://" + b.address + path)
	if err != nil {
		t.Error(err)
		return ""
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Errorf("%s: %s, %v", path, response.Status, err)
	}
	return string(text)
}

func TestABigHeap(t *testing.T) {
	eachBigHeap(t, func(t *testing.T, b bigHeap) {
		var heapAlloc float64
		if _, err := fmt.Sscanf(b.get(t, "/mem"), "HeapAlloc=%g", &heapAlloc); err != nil {
			t.Fatal(err)
		}
		snapshots, err := capture.Run(t.Context(), capture.Options{
			PID: b.pid, Count: 4, Interval: 300 * time.Millisecond, MaxPause: time.Minute,
			Progress: func(p capture.Progress) {
				if p.Taken != "" {
					for _, kind := range []string{"listeners", "chan", "wal"} {
						b.get(t, "/grow?n=20000&kind="+kind)
					}
				}
			},
		})
		if err != nil || snapshots[0].Graph == nil {
			t.Fatalf("no graph: %v", err)
		}

		g := snapshots[0].Graph
		gap, typed := float64(g.ReachableBytes)/heapAlloc-1, float64(g.TypedBytes)/float64(g.ReachableBytes)
		t.Logf("reachable %+.3f%% of HeapAlloc, %.2f%% typed", 100*gap, 100*typed)
		if math.Abs(gap) > 0.01 || typed < 0.97 {
			t.Error("want it within 1%, and 97% typed")
		}

		var got []string
		for _, s := range analyze.Analyze(snapshots, analyze.Options{}).Suspects {
			got = append(got, fmt.Sprint(s.Kind, " ", s.Holder))
		}
		slices.Sort(got)
		want := []string{"retained-listener main.Bus.listeners", "unbounded-channel main.Pipeline.backlog", "uncommitted-bytes main.WAL.uncommitted"}
		if !slices.Equal(got, want) {
			t.Errorf("three leaks from one allocating function gave %q", got)
		}
	})
}
