package trace

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/goheap"
	"github.com/leakhunt/leakhunt/internal/read/goheap/live"
	"github.com/leakhunt/leakhunt/internal/read/goheap/locate"
	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/read/trace/perf"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// As in testdata/shop.
const adds = 20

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

// A shop is a running program of testdata that takes orders.
type shop struct {
	process *proc.Process
	reader  *goheap.Reader
	orders  io.Writer
	replies *bufio.Reader
}

func openShop(t *testing.T, name string, buildFlags ...string) *shop {
	t.Helper()
	if testing.Short() {
		t.Skip("starts another program")
	}
	path := filepath.Join(t.TempDir(), name)
	args := slices.Concat([]string{"build", "-buildvcs=false", "-o", path}, buildFlags, []string{"./testdata/" + name})
	if out, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	cmd := exec.Command(path)
	cmd.Env = append(os.Environ(), "GOMAXPROCS=2", "GOGC=off")
	orders, err := cmd.StdinPipe() // it ends with us, whatever happens
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	s := &shop{orders: orders, replies: bufio.NewReader(out)}
	_, err = s.replies.ReadString('\n')
	must(t, err)
	s.process, err = proc.Open(cmd.Process.Pid)
	must(t, err)
	t.Cleanup(func() { _ = s.process.Close() })
	image, err := live.Image(s.process)
	must(t, err)
	s.reader, err = goheap.NewReader(image)
	must(t, err)
	return s
}

func (s *shop) order(t *testing.T, name string) {
	t.Helper()
	fmt.Fprintln(s.orders, name)
	_, err := s.replies.ReadString('\n')
	must(t, err)
}

func (s *shop) find(t *testing.T, path ...snapshot.Step) []locate.Found {
	t.Helper()
	heap, err := s.reader.Read(t.Context(), goheap.Options{MaxPause: time.Minute, Focus: []snapshot.Focus{{Path: path}}})
	must(t, err)
	return heap.Found()
}

func (s *shop) newTracer(t *testing.T) *Tracer {
	tracer := New(s.process, s.reader.Binary())
	t.Cleanup(tracer.Close)
	return tracer
}

func field(owner, name string) snapshot.Step {
	return snapshot.Step{Kind: snapshot.StepField, Owner: "main." + owner, Name: name}
}

// await waits until the tracer's state is as wanted.
func await(t *testing.T, tracer *Tracer, isReady func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(tick / 4) {
		tracer.mu.Lock()
		ready, failure := isReady(), tracer.failure
		tracer.mu.Unlock()
		if errors.Is(failure, perf.ErrNotPermitted) || errors.Is(failure, perf.ErrUnsupported) {
			t.Skip(failure)
		}
		if must(t, failure); ready {
			return
		}
	}
	t.Fatal("the tracer never got there")
}

// catchUp waits until the first watch has counted all that has happened so far.
func catchUp(t *testing.T, tracer *Tracer) {
	t.Helper()
	now, w := perf.Now(), &tracer.watches[0]
	await(t, tracer, func() bool { return len(w.words) == 0 || w.session.isOpen() && w.since > now })
}

func (s *shop) traceOrder(t *testing.T, tracer *Tracer, name string) snapshot.Trace {
	t.Helper()
	catchUp(t, tracer)
	s.order(t, name)
	catchUp(t, tracer)
	traces, err := tracer.Collect(nil)
	if must(t, err); len(traces) != 1 {
		t.Fatalf("got %d traces, want 1", len(traces))
	}
	return traces[0]
}

// summary gives each stack as "COUNT FUNCTION < CALLER ...", down to main.main.
func summary(stacks []snapshot.TracedStack) string {
	var lines []string
	for _, s := range stacks {
		var names []string
		for _, f := range s.Stack {
			if f.Function == "main.main" {
				break
			}
			names = append(names, f.Function[strings.LastIndex(f.Function, ".")+1:])
		}
		lines = append(lines, fmt.Sprint(s.Count, " ", strings.Join(names, " < ")))
	}
	return strings.Join(lines, "; ")
}

func wantTrace(t *testing.T, got snapshot.Trace, added, removed string) {
	t.Helper()
	if summary(got.Added) != added || summary(got.Removed) != removed || got.Undecided != 0 || got.CutOff || added != "" && got.Duration <= 0 {
		t.Errorf("added %q and removed %q in %+v, want %q and %q", summary(got.Added), summary(got.Removed), got, added, removed)
	}
}

func TestAWatchSaysWhoAddsAndWhoRemoves(t *testing.T) {
	for name, flags := range map[string][]string{"plain": nil, "stripped": {"-ldflags=-s -w", "-buildmode=pie"}} {
		t.Run(name, func(t *testing.T) {
			s := openShop(t, "shop", flags...)
			for _, c := range []struct{ owner, field, added, removed string }{
				{"shop", "table", "20 insertInlined < add", "7 remove"},
				{"shop", "stack", "20 add", "7 pop < remove"},
				{"shop", "dropped", "20 add", "1 remove"}, // dropping it again changes nothing
				{"shop", "pipe", "20 add", "7 remove"},
				{"shop", "list", "20 insert < insertValue < PushBack < add", "7 remove < Remove < remove"},
				{"ring", "slots", "20 add", "7 remove"},
				{"sharedRing", "cells", "20 Add < add", "7 Add < remove"},
				{"chain", "first", "20 add", "7 remove"},
			} {
				t.Run(c.field, func(t *testing.T) {
					tracer := s.newTracer(t)
					tracer.Follow(s.find(t, field(c.owner, c.field)), false)
					wantTrace(t, s.traceOrder(t, tracer, c.field), c.added, c.removed)
				})
			}
		})
	}
}

func TestAWatchKeepsUpWithTheProgram(t *testing.T) {
	s := openShop(t, "shop")
	t.Run("of many collections, the one that grows is watched", func(t *testing.T) {
		tracer := s.newTracer(t)
		tracer.Follow(s.find(t, field("shelf", "goods")), false)
		s.order(t, "goods")
		tracer.Follow(s.find(t, field("shelf", "goods")), false)
		trace := s.traceOrder(t, tracer, "goods")
		if wantTrace(t, trace, "20 add", ""); trace.Watched != 1 || trace.Instances != 10 {
			t.Errorf("%d of %d were watched, want 1 of 10", trace.Watched, trace.Instances)
		}
	})
	t.Run("replacing a map removes, and the new one is found again", func(t *testing.T) {
		tracer := s.newTracer(t)
		tracer.Follow(s.find(t, field("shop", "replaced")), false)
		wantTrace(t, s.traceOrder(t, tracer, "replace"), "", "1 replace")
		tracer.Follow(s.find(t, field("shop", "replaced")), false)
		wantTrace(t, s.traceOrder(t, tracer, "replaced"), "20 add", "")
	})
	t.Run("new threads are covered", func(t *testing.T) {
		tracer := s.newTracer(t)
		tracer.Follow(s.find(t, field("shop", "threaded")), false)
		catchUp(t, tracer)
		s.order(t, "threads")
		wantTrace(t, s.traceOrder(t, tracer, "threaded"), "20 add", "")
	})
	t.Run("without a length word there is no trace", func(t *testing.T) {
		local := snapshot.Step{Kind: snapshot.StepLocal, Owner: "main.main", Name: "onStack"}
		for _, step := range []snapshot.Step{field("blindRing", "places"), local} {
			found := s.find(t, step)
			tracer := s.newTracer(t)
			if tracer.Follow(found, false); len(found[0].Instances) == 0 || tracer.running {
				t.Errorf("%v: found %+v, and tracing is %v", step, found[0].Instances, tracer.running)
			}
		}
	})
	t.Run("a spent allowance ends the watch, but a fall still shows", func(t *testing.T) {
		tracer := s.newTracer(t)
		w := &tracer.watches[0]
		w.hits = newAllowance(adds, 0)
		tracer.Follow(s.find(t, field("shop", "dropped")), false)
		catchUp(t, tracer)
		s.order(t, "fill")
		await(t, tracer, func() bool { return !w.session.isOpen() && w.trace.CutOff && w.words[0].known })
		_, err := tracer.Collect(nil)
		must(t, err)
		time.Sleep(time.Duration(rest))
		s.order(t, "dropped")
		await(t, tracer, func() bool { return w.trace.Undecided > 0 })
		if traces, _ := tracer.Collect(nil); len(traces) != 1 || traces[0].Duration != 0 || len(traces[0].Added) > 0 {
			t.Errorf("got %+v, want no time covered and only the fall", traces)
		}
	})
}

func TestOnlyNativePagesThatStayAreGivenAStack(t *testing.T) {
	if _, err := exec.LookPath("gcc"); err != nil {
		t.Skip("cgo needs gcc")
	}
	t.Setenv("CGO_ENABLED", "1")
	s := openShop(t, "cshop")
	tracer := s.newTracer(t)
	tracer.Follow(nil, true)
	await(t, tracer, func() bool { return tracer.faults.session.isOpen() })
	for known := false; !known; { // until a later call has shown the Go side
		s.order(t, "")
		now := perf.Now()
		await(t, tracer, func() bool {
			known = len(tracer.faults.callers.known) == 2
			return tracer.faults.since > now
		})
	}
	time.Sleep(time.Duration(settleTime))
	s.reader.Estimate()
	traces, err := tracer.Collect(s.reader.HeapRanges())
	if must(t, err); len(traces) != 1 {
		t.Fatalf("got %d traces, want 1", len(traces))
	}
	got := summary(traces[0].Added)
	if _, stack, _ := strings.Cut(summary(traces[0].Added[:min(1, len(traces[0].Added))]), " "); stack != "touch < keep_pages < _Cfunc_keep_pages < leak" ||
		strings.Contains(got, "touch < borrow") || strings.Contains(got, "fillGoHeap") {
		t.Errorf("got %q, want the pages that leak keeps", got)
	}
}
