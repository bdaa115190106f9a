package capture

import (
	"bufio"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// twoHeaps holds 48 MiB on the Go heap and 32 MiB outside it, all resident. It has
// also used and freed whole arenas, which are not native memory.
const twoHeaps = `package main

import ("os"; "runtime"; "syscall"; "time")

var managed []byte

func main() {
	managed = make([]byte, 48<<20)
	native, _ := syscall.Mmap(-1, 0, 32<<20, 3, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	for i := 0; i < len(managed); i += 4096 {
		managed[i], native[i%len(native)] = 1, 1
	}
	freed := make([]byte, 160<<20)
	for i := 0; i < len(freed); i += 4096 {
		freed[i] = 1
	}
	runtime.GC()
	os.Stdout.WriteString("\n")
	time.Sleep(time.Hour)
}
`

// grapherOf starts a program, and waits for its first line.
func grapherOf(t *testing.T, args ...string) (*grapher, *proc.Program) {
	t.Helper()
	output, writer, err := os.Pipe()
	mustSucceed(t, err)
	defer output.Close()
	program, err := proc.Start(proc.Command{Args: args, Stdout: writer})
	mustSucceed(t, err)
	mustSucceed(t, writer.Close())
	t.Cleanup(func() { program.Stop(0) })
	_, err = bufio.NewReader(output).ReadString('\n')
	mustSucceed(t, err)
	process, err := proc.Open(program.PID())
	mustSucceed(t, err)
	t.Cleanup(func() { process.Close() })
	return newGrapher(process, time.Minute), program
}

// graphMappings counts on the flag that keeps a graph's arrays out of core files. They lie
// outside Go's heap, where no collection frees them.
func graphMappings(t *testing.T) int {
	t.Helper()
	mappings, err := os.ReadFile("/proc/self/smaps")
	mustSucceed(t, err)
	return strings.Count(string(mappings), " dd ")
}

var deaf = reporter{step: func(string) {}, needs: func(int64) {}}

func wantNoGraph(t *testing.T, g *grapher, phrases ...string) *snapshot.Snapshot {
	t.Helper()
	s, err := g.read(t.Context(), Detail{}, deaf)
	if err == nil || isPassing(err) || slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(err.Error(), p) }) {
		t.Errorf("got %v, want a lasting failure with %q", err, phrases)
	}
	return s
}

func TestTheGrapherReadsAProcessWhileThereIsRoomAndItLives(t *testing.T) {
	if testing.Short() {
		t.Skip("starts another program")
	}
	dir := t.TempDir()
	mustSucceed(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte(twoHeaps), 0o600))
	build := exec.Command("go", "build", "-o", "two-heaps", "main.go")
	build.Dir = dir
	mustSucceed(t, build.Run())
	g, program := grapherOf(t, filepath.Join(dir, "two-heaps"))

	served, mappedBefore := &snapshot.Heap{}, graphMappings(t)
	s := &snapshot.Snapshot{Heap: served, Memory: snapshot.Memory{StackBytes: 7}}
	read, err := g.read(t.Context(), Detail{}, deaf)
	mustSucceed(t, err)
	mergeGraph(s, read)
	if s.Graph == nil || s.Graph.ReachableBytes>>20 != 48 || s.Graph.Approximate || s.Time.IsZero() || len(s.Goroutines) == 0 {
		t.Fatalf("got %+v", s)
	}
	if s.Heap != served || s.Memory.StackBytes != 7 {
		t.Error("what the endpoint served was replaced")
	}
	if native := s.Memory.AnonOutsideHeapBytes >> 20; native < 32 || native >= 48 {
		t.Errorf("%d MiB outside the heap, want 32 and the runtime's own", native)
	}

	if left := graphMappings(t) - mappedBefore; left > 0 {
		t.Errorf("the graph left %d mappings of its arrays", left)
	}
	if limit := debug.SetMemoryLimit(-1); limit != ownLimitBytes() {
		t.Errorf("the graph left a memory limit of %d bytes", limit)
	}

	wantTheBoundKept(t, g)

	g.maxObjects = 10
	wantNoGraph(t, g, "too many objects", "--raise-limits")

	g.availableBytes = func() (int64, error) { return 1 << 20, nil }
	if s := wantNoGraph(t, g, "1.0 MiB free", "debug container", "gcore"); s.Memory.AnonOutsideHeapBytes == 0 {
		t.Error("native memory went unmeasured")
	}

	g.availableBytes = proc.AvailableBytes
	program.Stop(0)
	wantNoGraph(t, g, "has exited")
}

func TestAProgramInAnotherLanguageGetsANote(t *testing.T) {
	g, _ := grapherOf(t, "sh", "-c", "echo; sleep 600; true")
	wantNoGraph(t, g, "not a Go program")
	mustFail(t, Options{PID: g.process.Info().PID}, "not a Go program", "pprof URL")
}

func TestANeighbourMergedWithTheHeapIsNotPartOfIt(t *testing.T) {
	const arena = 64 << 20
	got := wholeHeap([]addrspace.Range{{Start: arena, End: 2 * arena}}, []addrspace.Mapping{{Start: arena - 4096, End: 2 * arena}, {Start: 2 * arena, End: 3 * arena}})
	if !slices.Equal(got, []addrspace.Range{{Start: arena, End: 2 * arena}}) {
		t.Errorf("got %x", got)
	}
}

// wantTheBoundKept bounds a grapher of a small heap at just what it needs, and at what it already uses.
func wantTheBoundKept(t *testing.T, g *grapher) {
	t.Helper()
	boundAbove := func(roomBytes int64) {
		g.freeing.Wait()
		debug.FreeOSMemory()
		g.bound = memoryBound(readOwnMemory().rssBytes + boundMarginBytes + roomBytes)
	}
	boundAbove(g.reader.GradualBytes() - 4<<20)
	s, err := g.read(t.Context(), Detail{}, deaf)
	mustSucceed(t, err)
	if !hasNote(s, "lean-graph") || !s.Graph.NoDominators || s.Graph.ReachableBytes>>20 != 48 {
		t.Errorf("got the notes %v and %d bytes, want a whole graph without dominators", s.Notes, s.Graph.ReachableBytes)
	}
	boundAbove(-boundMarginBytes)
	wantNoGraph(t, g, "--max-memory", "needs up to")
	if err := g.bound.checkBetweenGraphs(); err == nil {
		t.Error("snapshots may go on at the bound")
	}
	watched, stop := newBudget(g.bound).watch(t.Context())
	<-watched.Done()
	if stop(); !errors.Is(context.Cause(watched), errNearBound) {
		t.Errorf("a graph at the bound ended with %v", context.Cause(watched))
	}
	g.bound, g.noRoom = 0, nil
	new(budget).lift()
}
