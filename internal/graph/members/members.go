// Package members examines a sample of a large collection's members, in any language: when they
// arrived, and whether they repeat their strings. It passes on counts, and no value.
package members

import (
	"time"

	"github.com/leakhunt/leakhunt/internal/graph/contents"
	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	// A member's time and its names lie near its top. Reading memberValues takes about 20 µs.
	memberValues = 96
	// One slot in trialStride is read first. Most piles show nothing there, and are left at that.
	trialStride = 8
	// Fewer members than leastSample say too little of the rest.
	leastSample = 12
	// A report leaves out waste under a tenth of its holder, and the trial may find only half.
	leastRepeatedShare = 0.05
)

// Examiner returns a [heapgraph.Graph.Examine] for a heap that was taken at about the time now.
func Examiner(heap *contents.Heap, now time.Time) func(heapgraph.Pile) {
	var walker contents.Walker
	read := func(pile heapgraph.Pile, stride, depth int) *sample {
		s := newSample(now)
		var last heapgraph.Slot
		lastIndex := -1
		for i := 0; i < len(pile.Slots); i += stride {
			slot := pile.Slots[i]
			member, index, ok := heap.MemberAt(slot, pile.Row.Shape.Element)
			if !ok || slot.Object == last.Object && index == lastIndex {
				continue
			}
			last, lastIndex = slot, index
			s.members++
			walker.Walk(member, contents.Bounds{Values: memberValues, Depth: depth, Owns: pile.Holds}, s.add)
		}
		return s
	}
	return func(pile heapgraph.Pile) {
		trial := read(pile, trialStride, 0)
		repeated := float64(trial.duplicateBytes()) * float64(pile.Row.Shape.Length) / float64(max(trial.members, 1))
		depth := 0
		if repeated < leastRepeatedShare*float64(pile.Row.Bytes) {
			if depth = trial.datesDepth(); depth == 0 {
				return
			}
		}
		s := read(pile, 1, depth)
		if s.members < leastSample {
			return
		}
		scale := float64(pile.Row.Shape.Length) / float64(s.members)
		for _, c := range s.dated() {
			dates := Count(c.seconds, scale)
			dates.Field, dates.OwnClock = c.field, c.ownClock
			pile.Row.EnsurePast().Dates = append(pile.Row.EnsurePast().Dates, dates)
		}
		if bytes := int64(scale * float64(s.duplicateBytes())); bytes >= heapgraph.LeastWasteBytes {
			pile.Row.EnsurePast().AddWaste(snapshot.WasteDuplicate, min(bytes, pile.Row.Bytes))
		}
	}
}

// A sample gathers what the members of one pile show.
type sample struct {
	now     time.Time
	members int
	columns []*column
	texts   map[textKey][]heapgraph.ObjectID
}

func newSample(now time.Time) *sample {
	return &sample{now: now, texts: map[textKey][]heapgraph.ObjectID{}}
}

func (s *sample) add(part contents.Part) {
	if part.Kind == contents.String {
		s.addText(part.Value)
	} else if seconds, ok := contents.UnixSeconds(part.Number, s.now); ok {
		s.addTime(part, seconds)
	}
}
