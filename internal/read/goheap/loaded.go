package goheap

import (
	"github.com/leakhunt/leakhunt/internal/base/memo"
	"github.com/leakhunt/leakhunt/internal/read/gocode/calls"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
)

// startTest returns a test for the samples that the main goroutine made on its way to where it now is.
// That reads code only when it is called, and needs no copy.
func (r *Reader) startTest(heap *Heap, set *objects.Set) func(sample int) bool {
	const mainID = 1
	r.unwinder.Begin(set.Copy)
	defer r.unwinder.End()
	var now []uint64
	for i := range set.Stacks {
		if g := &set.Stacks[i]; g.ID == mainID {
			for _, frame := range r.unwinder.Calls(g) {
				now = append(now, frame.PC)
			}
		}
	}
	code, isOver := calls.New(r.binary), map[int]bool{}
	return func(sample int) bool {
		site, returns := heap.profiler.OnMain(sample)
		return returns != nil && len(now) > 1 && memo.Get(isOver, site, func() (is bool) {
			heap.focus.try("the code that made the largest collections", func() error {
				is = code.IsOver(returns, now)
				return nil
			})
			return is
		})
	}
}
