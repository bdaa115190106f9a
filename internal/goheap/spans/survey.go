package spans

import (
	"slices"

	"github.com/leakhunt/leakhunt/internal/goheap/mem"
)

// A Survey sums the spans.
type Survey struct {
	AllocatedBytes, PointerBytes, StackBytes uint64
	Objects, Slots, PointerSlots             uint64
	Spans, DamagedSpans, Goroutines          uint64
	Arenas                                   mem.RangeSet
}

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
		sum.Arenas = sum.Arenas.Extend(mem.Range{Start: a * ArenaBytes, End: (a + 1) * ArenaBytes})
	}
	return sum
}
