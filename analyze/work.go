package analyze

// This file says how much work a process did. Without load, a leak does not show.

import (
	"fmt"
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/analyze/internal/sites"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/restart"
)

const (
	// A sleeping Go process allocates nothing, and leakhunt's pauses cost it a few hundredths of a percent
	// of a core. One request a second allocates more than this.
	idleBytesPerSecond, idleCores = 1 << 10, 0.01
	// Work is known only to within this factor: a fix changes what a request costs.
	workError = 2.0
	// Under this share of the work, nothing says that the code that leaked ran at all.
	leastWorkShare = 0.05
	// Growing a slice by a quarter at a time allocates five times what it keeps.
	leakCost = 5
	// With fewer samples of what was allocated, chance moves their sum by over a fifth.
	leastWorkSamples = 25
)

// wasStopped reports whether the process stood still for a third of the snapshots. A tracer stops one
// for a moment now and then.
func wasStopped(w *window.Window) bool {
	stopped := lists.Filter(w.Run(), func(s *snapshot.Snapshot) bool { return s.Stopped })
	return 3*len(stopped) >= len(w.Run())
}

// usedCores returns the CPU that the process used, or -1.
func usedCores(w *window.Window) float64 {
	first, last := w.Snapshots[0].CPUTime, w.Last().CPUTime
	if first == 0 || last < first || w.Duration() == 0 || w.Language.Managed { // A JVM's goes into its dumps.
		return -1
	}
	return float64(last-first) / float64(w.Duration())
}

func isIdle(w *window.Window) bool {
	cores := usedCores(w)
	if sampled := sampledAllocation(w); sampled >= 0 {
		return sampled < idleBytesPerSecond && cores < idleCores
	}
	allocated := seenAllocation(w)
	return 0 <= allocated && allocated < idleBytesPerSecond && 0 <= cores && cores < idleCores
}

// workShare returns how much work this run did in a second, as a share of the earlier run's. It is 1
// if they are alike, or if it is not known. What the old leak itself allocated is no work.
func (j *judgement) workShare(earlier *judgement, old *ranked) float64 {
	if j.w == nil || earlier.w == nil || j.w.Duration() == 0 || earlier.w.Duration() == 0 {
		return 1
	}
	share := -1.0
	ownBytes := leakCost * float64(old.GrowthBytesPerSecond)
	enoughBytes := float64(leastWorkSamples*sites.PeriodBytes(earlier.w)) / earlier.w.Duration().Seconds()
	for _, measure := range []struct {
		of         func(*window.Window) float64
		own, least float64
	}{{sampledAllocation, ownBytes, enoughBytes}, {countedAllocation, ownBytes, 0}, {usedCores, 0, 0}} {
		if before, now := measure.of(earlier.w), measure.of(j.w); share < 0 && now >= 0 && before-measure.own > measure.least {
			// It may or may not have cost that much, and may still do.
			share = min(max(1, now/before), now/(before-measure.own))
		}
	}
	if before, now := seenAllocation(earlier.w)-ownBytes, seenAllocation(j.w); 0 <= now && now < leastWorkShare*before {
		return now / before // The CPU time of a process that does nearly nothing is mostly the runtime's.
	}
	if share < 0 || 1/workError < share && share < workError {
		return 1
	}
	return share
}

func describeShare(share float64) string {
	switch {
	case share < 0.01:
		return "next to no work"
	case share < 1:
		return fmt.Sprintf("about %.0f%% of the first's work", 100*share)
	}
	return fmt.Sprintf("about %.0f times the first's work", share)
}

// sampledAllocation returns the bytes allocated in a second by the profiles, apart from taking them, or -1.
func sampledAllocation(w *window.Window) float64 {
	first, last := w.Snapshots[0].Heap, w.Last().Heap
	if w.Basis != window.Profiles || w.Duration() == 0 || !restart.Cumulative(first) || !restart.Cumulative(last) || !last.AfterGC {
		return -1
	}
	allocated := func(h *snapshot.Heap) (bytes int64) {
		for _, site := range h.Sites {
			if isOwnWork(site.Stack) {
				bytes += site.AllocatedBytes
			}
		}
		return bytes
	}
	return float64(allocated(last)-allocated(first)) / w.Duration().Seconds()
}

// isOwnWork leaves out what the standard library does by itself, and for leakhunt's requests.
func isOwnWork(stack snapshot.Stack) bool {
	return slices.ContainsFunc(stack, names.IsForeign) && !slices.ContainsFunc(stack, names.InProfiler)
}

// countedAllocation returns the bytes allocated in a second by the runtime's count, or -1.
func countedAllocation(w *window.Window) float64 {
	total := w.Memory(func(m snapshot.Memory) int64 { return m.TotalAllocBytes })
	if total == nil || w.Duration() == 0 {
		return -1
	}
	return float64(total.Rise()) / w.Duration().Seconds()
}

// seenAllocation returns a lower bound on the bytes allocated in a second, from how the heap with
// its garbage changed between graphs. It is -1 without graphs, for a JVM, which collects before
// each dump, and where countedAllocation has the exact figure.
func seenAllocation(w *window.Window) float64 {
	if w.Basis != window.Graphs || w.Language.Managed || w.Duration() == 0 || countedAllocation(w) >= 0 {
		return -1
	}
	var bytes int64
	for i, s := range w.Snapshots[1:] {
		gain := s.Graph.AllocatedBytes - w.Snapshots[i].Graph.AllocatedBytes
		bytes += max(gain, -gain)
	}
	return float64(bytes) / w.Duration().Seconds()
}

// activityCaveats is what a clearance must add about the process's load and its children.
func activityCaveats(w *window.Window) (text string) {
	if isIdle(w) {
		text = "; it seemed idle, so a leak under load would not show"
	}
	switch n := len(w.Run()[len(w.Run())-1].Children); {
	case n == 1:
		text += "; 1 other process was judged by its RSS alone"
	case n > 1:
		text += fmt.Sprintf("; %d other processes were judged by their RSS alone", n)
	}
	return text
}
