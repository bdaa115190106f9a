package past

import (
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/trend"
)

const (
	// Over leastGap the load can change by more than it does within a short capture.
	leastGap = window.Lasting
	// A gap is gapFactor times the usual interval. With more than mostLooks, the trend between them can be judged as any other.
	gapFactor, mostLooks = 10, 5
)

// looksOf returns where each of a few short captures, far apart, starts in the window. It is nil for any other window.
func looksOf(w *window.Window) []int {
	if !w.Timed || w.Size() < trend.ShapePoints {
		return nil
	}
	intervals := make([]float64, w.Size()-1)
	for i := range intervals {
		intervals[i] = w.Seconds[i+1] - w.Seconds[i]
	}
	least := max(leastGap.Seconds(), gapFactor*slices.Sorted(slices.Values(intervals))[(len(intervals)-1)/2])
	starts := []int{0}
	for i, interval := range intervals {
		if interval >= least {
			starts = append(starts, i+1)
		}
	}
	if len(starts) == 1 || len(starts) > mostLooks {
		return nil
	}
	return starts
}

// MaySwing reports whether a candidate's rise between looks may be one swing of the load. The snapshots
// of one look all see the same load, so they agree with each other and prove no more than one would.
func MaySwing(w *window.Window, c *candidate.Candidate, found Finding) bool {
	starts := looksOf(w)
	if starts == nil || found.Weight >= Likely || found.onlyGathers {
		return false
	}
	series := c.Members
	if series == nil {
		series = c.Bytes
	}
	inEveryLook, inEveryGap := true, len(starts) > 2
	for i, start := range starts {
		look := series[start:append(starts, w.Size())[i+1]]
		inEveryLook = inEveryLook && look.Rise() > 0 && slices.IsSorted(look) && len(look) >= trend.ShapePoints
		if i > 0 { // a leak that follows the load is slower at night, but brings a quarter of its share
			share := (w.Seconds[start] - w.Seconds[start-1]) / w.Duration().Seconds()
			inEveryGap = inEveryGap && 4*float64(series[start]-series[start-1]) >= share*float64(series.Rise())
		}
	}
	return !inEveryLook && !inEveryGap
}

// onlyGathers reports whether members cannot leave, or whether those of the first half of the window are still there.
func (f facts) onlyGathers() bool {
	if f.hasNoRemover() || f.births == nil {
		return f.hasNoRemover()
	}
	first := f.history[0].Members()
	return f.births.countBy(f.births.now.Add(-f.w.Duration()/2)) >= first+(f.row.Members()-first)/4
}
