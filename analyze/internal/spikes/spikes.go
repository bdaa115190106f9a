// Package spikes decides which of the recorded rises were spikes: those that went away again, or that
// ended the process. A rise that stayed is growth, and is left to the other stages.
package spikes

import (
	"cmp"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/restart"
)

const (
	// A heap is raised while it has a third of a rise, as the recorder has it too.
	raisedParts = 3
	// What is still there after longestTop has stayed, whatever frees it later. The recorder waits as long.
	longestTop = 5 * time.Minute
)

// A Spike is a rise with what the snapshots around it add.
type Spike struct {
	snapshot.Rise
	// Sites are what it allocated, largest first.
	Sites []snapshot.Site
	// Holder is empty, and Goroutines zero, unless a snapshot was taken in time.
	Holder     string
	Goroutines int64
	Memory     Memory
	Evidence   []string
	Advice     string
	// Target is the process that had it.
	Target snapshot.Target

	// before and after are the nearest snapshots with a current heap outside it, and top the one with
	// the most inside it. Without one, before is empty, and the others are nil.
	before, top, after *snapshot.Snapshot
	inside             []*snapshot.Snapshot
	// limits are the latest that were known of the process.
	limits snapshot.Memory
}

// Find returns the spikes, largest first, and the snapshots with all that a spike has touched left out.
func Find(all []*snapshot.Snapshot) (found []Spike, calm []*snapshot.Snapshot) {
	touched := map[*snapshot.Snapshot]bool{}
	for _, rise := range risesOf(all) {
		s := place(rise, all)
		if !s.isSpike() {
			continue
		}
		s.explain()
		if found = append(found, s); !s.isTrend() {
			for _, inside := range s.inside {
				touched[inside] = true
			}
		}
	}
	slices.SortStableFunc(found, func(a, b Spike) int { return cmp.Compare(b.PeakBytes, a.PeakBytes) })
	calm = slices.Clone(all)
	for i, s := range all {
		if touched[s] {
			calm[i] = withoutSizes(s)
		}
	}
	isFatal := slices.ContainsFunc(found, func(s Spike) bool { return s.Fatal })
	// Where spike after spike leaves too little, they are the process's usual state, and the trend must cope.
	left := countHeaps(calm)
	if isUsual := len(found) > 1 && !isFatal && left < min(window.EnoughSnapshots, countHeaps(all)-left); left == 0 || isUsual {
		return found, all
	}
	return found, calm
}

// risesOf returns the latest list. A running capture has one in each snapshot.
func risesOf(all []*snapshot.Snapshot) []snapshot.Rise {
	for _, s := range slices.Backward(all) {
		if len(s.Rises) > 0 {
			return s.Rises
		}
	}
	return nil
}

func withoutSizes(s *snapshot.Snapshot) *snapshot.Snapshot {
	bare := *s
	bare.Graph, bare.Heap, bare.Classes, bare.Goroutines, bare.Gauges = nil, nil, nil, nil, nil
	bare.Memory.RSSBytes, bare.Memory.AnonRSSBytes = 0, 0
	return &bare
}

// liveBytes returns the heap, unless the snapshot has only a profile that may be two collections old.
func liveBytes(s *snapshot.Snapshot) (int64, bool) {
	switch {
	case s.Graph != nil:
		return s.Graph.ReachableBytes, true
	case s.Heap != nil && s.Heap.AfterGC:
		return s.Heap.InUseBytes(), true
	}
	return 0, false
}

func countHeaps(snapshots []*snapshot.Snapshot) int {
	return len(lists.Filter(snapshots, func(s *snapshot.Snapshot) bool { return s.Graph != nil || s.Heap != nil && !s.Light }))
}

// gainOf returns how much more is live in a snapshot than before the rise, at least. Where no snapshot
// shows the heap before, it may have been all of RSS.
func (s *Spike) gainOf(at *snapshot.Snapshot) int64 {
	now, _ := liveBytes(at)
	if before, isKnown := liveBytes(s.before); isKnown {
		return now - before
	}
	return now - s.FromBytes
}

// standingBytes returns how much of the top's heap may be from before the rise.
func (s *Spike) standingBytes() int64 {
	now, _ := liveBytes(s.top)
	return now - s.gainOf(s.top)
}

// place finds the snapshots around a rise. One that shows the heap back at its level ends the rise,
// which the recorder may not see until the next collection.
func place(rise snapshot.Rise, all []*snapshot.Snapshot) Spike {
	s := Spike{Rise: rise, before: &snapshot.Snapshot{}}
	heapBytes := rise.Bytes()
	if s.isInHeap() {
		heapBytes = rise.Heap.UnusualBytes
	}
	var previous *snapshot.Snapshot
	for _, at := range all {
		if rise.PID != 0 && at.Target.PID != rise.PID || rise.Fatal && at.Time.After(rise.EndTime) {
			continue
		}
		if at.Time.After(rise.Time) && previous != nil && restart.Between(previous, at) {
			if rise.PID == 0 && !rise.Fatal {
				s.EndTime = time.Time{} // a URL's RSS falls at a restart too
			}
			return s
		}
		previous = at
		now, isCurrent := liveBytes(at)
		before, _ := liveBytes(s.before)
		isBack, isRaised := now-before <= heapBytes/raisedParts, s.gainOf(at) > heapBytes/raisedParts
		isOver := !s.EndTime.IsZero() && at.Time.After(s.EndTime)
		s.Target, s.limits = at.Target, at.Memory
		switch {
		case !at.Time.After(rise.Time):
			if isCurrent {
				s.before = at
			}
		case isCurrent && isBack && at.Time.After(rise.TopTime) && !rise.Fatal && !s.isOutsideHeap():
			if s.after = at; !isOver {
				s.EndTime = at.Time
			}
			return s
		case !isOver:
			if s.inside = append(s.inside, at); isCurrent && isRaised && (s.top == nil || s.gainOf(at) > s.gainOf(s.top)) {
				s.top = at
			}
		case isCurrent:
			return s
		}
	}
	return s
}

// isInHeap reports whether the stacks that were recorded account for the rise.
func (s *Spike) isInHeap() bool { return s.Heap != nil && s.Heap.UnusualBytes > s.Bytes()/raisedParts }

func (s *Spike) isOutsideHeap() bool {
	return s.Heap != nil && !s.isInHeap() && s.Heap.TotalBytes < s.Bytes()/2
}

// isTrend reports whether it killed so slowly that the snapshots can judge it as growth.
func (s *Spike) isTrend() bool { return s.Fatal && countHeaps(s.inside) >= window.EnoughSnapshots }

// isBeyondSwing reports whether it is more than a heap that doubles between collections.
func (s *Spike) isBeyondSwing() bool { return float64(s.PeakBytes) > 2.5*float64(s.FromBytes) }

func (s *Spike) isSpike() bool {
	switch {
	case s.Fatal:
		return s.OutOfMemory || !s.isTrend()
	case s.EndTime.IsZero(), s.EndTime.Sub(s.TopTime) > longestTop:
		return false
	case s.top != nil && s.after != nil:
		return true
	case s.isInHeap():
		return s.Heap.Calmed // or it is the garbage of a load that goes on
	case s.Heap != nil:
		return s.isOutsideHeap()
	case names.LanguageOf(s.Target).Managed: // its RSS follows the collector's choices, and our dumps
		return false
	}
	return s.isBeyondSwing() && (s.after == nil || s.hasFallen() || s.hasSwollenHeap())
}

func (s *Spike) hasFallen() bool { return s.after.Memory.RSSBytes-s.FromBytes < s.Bytes()/raisedParts }

// hasSwollenHeap tells a heap that is now empty again from native memory that has stayed.
func (s *Spike) hasSwollenHeap() bool {
	return !s.before.Time.IsZero() && s.after.Memory.HeapSysBytes-s.before.Memory.HeapSysBytes > s.Bytes()/2
}

// Climb returns how long it took to rise.
func (s *Spike) Climb() time.Duration { return max(s.TopTime.Sub(s.Time), time.Millisecond) }

// Duration is how long it lasted at most.
func (s *Spike) Duration() time.Duration { return max(s.EndTime.Sub(s.Time), s.Climb()) }
