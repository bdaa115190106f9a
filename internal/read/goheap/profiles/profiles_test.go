//go:build linux && (amd64 || arm64)

package profiles_test

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/goheap/frames"
	"github.com/leakhunt/leakhunt/internal/read/goheap/profiles"
	"github.com/leakhunt/leakhunt/internal/read/goheap/steptest"
	"github.com/leakhunt/leakhunt/internal/read/goheap/walk"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

//go:noinline
func park(gate chan int) { <-gate }

var kept []byte

// allocate makes an object that is too large to escape sampling.
//
//go:noinline
func allocate() { kept = make([]byte, 32<<20) }

func TestStacksGiveGoroutinesWaitsAndAllocationSites(t *testing.T) {
	gate := make(chan int)
	defer close(gate)
	go park(gate)
	steptest.AwaitParked("profiles_test.park")
	allocate()
	set := steptest.Set(t)
	p := profiles.New(set.Copy)
	samples := p.Samples()
	walk.Run(t.Context(), set, frames.NewUnwinder(set.Views), &walk.Names{}, p.CountGoroutine)

	has := func(stack snapshot.Stack, function string) bool {
		return slices.ContainsFunc(stack, func(f *snapshot.Frame) bool { return strings.HasSuffix(f.Function, function) })
	}
	isParked := func(g snapshot.GoroutineGroup) bool {
		return has(g.Stack, "_test.park") && g.State == snapshot.StateReceive
	}
	if !slices.ContainsFunc(p.GoroutineGroups(), isParked) {
		t.Error("the parked goroutine is in no group")
	}
	receives := func(w heapgraph.Wait) bool {
		return w.Waiters == snapshot.Waiters{Function: "profiles_test.park", Count: 1}
	}
	if !slices.ContainsFunc(p.Waits(set.Stacks), receives) {
		t.Error("the parked goroutine waits on no channel")
	}
	if !slices.ContainsFunc(samples, func(s heapgraph.Sample) bool { return has(s.Stack, "_test.allocate") && s.Bytes == 32<<20 }) {
		t.Error("the large object has no sample")
	}
}

// deferInLoop reports the line of its first defer statement. The second is not in a loop.
//
//go:noinline
func deferInLoop(gate chan int, lines chan<- int) {
	for range cap(lines) {
		_, _, line, _ := runtime.Caller(0)
		defer func() { _ = line }()
		lines <- line + 1
	}
	defer func() { _ = gate }()
	<-gate
}

func TestADeferInALoopIsFoundBehindLaterOnes(t *testing.T) {
	gate, lines := make(chan int), make(chan int, 3)
	defer close(gate)
	go deferInLoop(gate, lines)
	steptest.AwaitParked("profiles_test.deferInLoop")
	set := steptest.Set(t)
	p := profiles.New(set.Copy)
	walk.Run(t.Context(), set, frames.NewUnwinder(set.Views), &walk.Names{}, p.CountGoroutine)
	if got, want := p.Defers()["profiles_test.deferInLoop"], <-lines; len(got) != 1 || got[0].Line != want {
		t.Errorf("want line %d, got %+v", want, got)
	}
}
