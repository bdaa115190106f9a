package analyze

// This file says how much work a process did. Without load, a leak does not show.

import (
	"fmt"
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	// A sleeping Go process allocates nothing, and leakhunt's pauses cost it a few hundredths of a percent
	// of a core. One request a second allocates more than this.
	idleBytesPerSecond, idleCores = 1 << 10, 0.01
)

// wasStopped reports whether the process stood still for a third of the snapshots. A tracer stops one
// for a moment now and then.
func wasStopped(w *window.Window) bool {
	stopped := slices.DeleteFunc(slices.Clone(w.Run()), func(s *snapshot.Snapshot) bool { return !s.Stopped })
	return 3*len(stopped) >= len(w.Run())
}

// usedCores returns the CPU that the process used, or -1.
func usedCores(w *window.Window) float64 {
	first, last := w.Snapshots[0].CPUTime, w.Last().CPUTime
	if first == 0 || last < first || w.Duration() == 0 {
		return -1
	}
	return float64(last-first) / float64(w.Duration())
}

func isIdle(w *window.Window) bool {
	allocated, cores := seenAllocation(w), usedCores(w)
	return 0 <= allocated && allocated < idleBytesPerSecond && 0 <= cores && cores < idleCores
}

// activityCaveats is what a clearance must add about the process's load and its children.
func activityCaveats(w *window.Window) (text string) {
	if isIdle(w) {
		text = "; it was idle, so a leak under load would not show"
	}
	switch n := len(w.Run()[len(w.Run())-1].Children); {
	case n == 1:
		text += "; 1 other process was judged by its RSS alone"
	case n > 1:
		text += fmt.Sprintf("; %d other processes were judged by their RSS alone", n)
	}
	return text
}
