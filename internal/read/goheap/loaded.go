package goheap

import (
	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/gocode/calls"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/read/goheap/profiles"
)

// Reading code takes time, and what has under leastLoadedBytes needs no explaining.
const leastLoadedBytes = 16 << 20

// markLoaded sets AtStart in the samples that the main goroutine made on its way to where it now is.
func (r *Reader) markLoaded(set *objects.Set, profiler *profiles.Profiler, samples []heapgraph.Sample) {
	const mainID = 1
	var mainBytes int64
	for i, sample := range samples {
		if _, returns := profiler.OnMain(i); returns != nil {
			mainBytes += sample.Bytes
		}
	}
	if mainBytes < leastLoadedBytes {
		return
	}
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
	for i := range samples {
		site, returns := profiler.OnMain(i)
		if _, known := isOver[site]; !known {
			isOver[site] = returns != nil && len(now) > 1 && code.IsOver(returns, now)
		}
		samples[i].AtStart = isOver[site]
	}
}
