package spans

import (
	"slices"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
)

// A Survey sums the spans.
type Survey struct {
	// AllocatedBytes counts the slots in use. The others count whole spans: all
	// that hold objects, those whose objects may have pointers, and those of stacks.
	AllocatedBytes, SpanBytes, PointerBytes, StackBytes uint64
	Objects, Slots, PointerSlots                        uint64
	Spans, DamagedSpans, Goroutines                     uint64
	// Arenas are those that hold a span.
	Arenas mem.RangeSet
}

// Sum surveys a list of spans in any state.
func Sum(spans []Span) Survey {
	var sum Survey
	var arenas []uint64
	last := ^uint64(0) // neighbours in the list mostly share an arena
	for i := range spans {
		s := &spans[i]
		switch s.State {
		case Free:
			continue
		case Damaged:
			sum.DamagedSpans++
			continue
		case Stacks:
			sum.StackBytes += s.Bytes()
		case InUse:
			sum.AllocatedBytes += uint64(s.Allocated) * s.SlotBytes
			sum.SpanBytes += s.Bytes()
			sum.Objects += uint64(s.Allocated)
			sum.Slots += uint64(s.Slots)
			if !s.Noscan {
				sum.PointerBytes += s.Bytes()
				sum.PointerSlots += uint64(s.Slots)
			}
		}
		sum.Spans++
		for a := s.Start / ArenaBytes; a*ArenaBytes < s.Start+s.Bytes(); a++ {
			if a == last {
				continue
			}
			last = a
			if at, found := slices.BinarySearch(arenas, a); !found {
				arenas = slices.Insert(arenas, at, a)
			}
		}
	}
	for _, a := range arenas {
		sum.Arenas = sum.Arenas.Extend(addrspace.Range{Start: a * ArenaBytes, End: (a + 1) * ArenaBytes})
	}
	return sum
}
