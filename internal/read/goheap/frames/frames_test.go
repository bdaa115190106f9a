//go:build linux && (amd64 || arm64)

package frames_test

import (
	"testing"

	"github.com/leakhunt/leakhunt/internal/read/goheap/frames"
	"github.com/leakhunt/leakhunt/internal/read/goheap/steptest"
)

//go:noinline
func park(held *[64]int, gate chan int) { held[0] = <-gate }

var held *[64]int

func TestAParkedGoroutineHasItsNameFramesAndLivePointers(t *testing.T) {
	gate := make(chan int)
	defer close(gate)
	held = new([64]int)
	go park(held, gate)
	steptest.AwaitParked("frames_test.park")
	set := steptest.Set(t)
	unwinder := frames.NewUnwinder(set.Views)
	unwinder.Begin(set.Copy)
	for i := range set.Stacks {
		g := &set.Stacks[i]
		trace := unwinder.Trace(g)
		for _, f := range trace.Calls {
			for _, v := range f.Variables {
				isHeld := g.Word(f.SP+v.Offset) == steptest.Addr(held)
				if isHeld && g.Name == "frames_test.park" && f.Name == g.Name && len(trace.Frames) == len(trace.Calls) {
					return
				}
			}
		}
	}
	t.Error("no goroutine holds the array in a frame of park")
}
