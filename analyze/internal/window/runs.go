package window

import (
	"fmt"
	"slices"

	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/restart"
	"github.com/leakhunt/leakhunt/internal/snapshot/stackkey"
)

// A processRun is the snapshots from one process: from up to, not including, to.
type processRun struct{ from, to int }

func (r processRun) size() int { return r.to - r.from }

// InOrder sorts by time. If any snapshot has none, the given order stands.
func InOrder(snapshots []*snapshot.Snapshot) []*snapshot.Snapshot {
	ordered := slices.DeleteFunc(slices.Clone(snapshots), func(s *snapshot.Snapshot) bool { return s == nil })
	if slices.ContainsFunc(ordered, func(s *snapshot.Snapshot) bool { return s.Time.IsZero() }) {
		return ordered
	}
	slices.SortStableFunc(ordered, func(a, b *snapshot.Snapshot) int { return a.Time.Compare(b.Time) })
	// One snapshot given twice is not two that agree.
	return slices.CompactFunc(ordered, func(a, b *snapshot.Snapshot) bool {
		return a.Time.Equal(b.Time) && a.Memory == b.Memory && totalsOf(a) == totalsOf(b)
	})
}

func totalsOf(s *snapshot.Snapshot) [3]int64 {
	sampled, _ := HeapBytes(s, Profiles)
	reachable, _ := HeapBytes(s, Graphs)
	return [...]int64{sampled, reachable, snapshot.CountGoroutines(s.Goroutines)}
}

// Choose splits the snapshots at restarts, and returns the window over the run to judge: the latest
// that is long enough to show a trend, or else the longest.
func Choose(all []*snapshot.Snapshot) *Window {
	c := Choice{All: all, Keys: &stackkey.Cache{}}
	noting := func(code, format string, args ...any) *Window {
		c.Notes = []snapshot.Note{{Code: code, Message: fmt.Sprintf(format, args...)}}
		return c.onBasis(chooseBasis(c.Run()))
	}
	runs, reason := []processRun{{0, 1}}, ""
	for i := 1; i < len(all); i++ {
		if isDelta(all[i]) || isDelta(all[i-1]) {
			c.run = processRun{len(all) - 1, len(all)}
			return noting("delta-series", "A delta profile cannot be compared with another profile, so only the last input "+
				"was judged. Take profiles without ?seconds=.")
		}
		if why := restart.Reason(all[i-1], all[i], c.Keys); why != "" {
			runs, reason = append(runs, processRun{i, i}), why
		}
		runs[len(runs)-1].to = i + 1
	}
	for _, r := range runs {
		if r.size() >= min(c.run.size(), EnoughSnapshots) {
			c.run = r
		}
	}
	switch {
	case len(runs) == 1:
		return c.onBasis(chooseBasis(all))
	case len(runs) > 2 && c.run.size() < EnoughSnapshots:
		format := "The process restarted %d times in %d snapshots (%s), and no run has enough of them to judge " +
			"its growth. Give a shorter --interval."
		if c.Mixed = true; all[0].Graph == nil { // a URL gives no graph
			format = "The process changed %d times in %d snapshots (%s): it keeps restarting, or a " +
				"load balancer alternates between replicas. Capture from one replica's own address."
		}
		return noting("restart", format, len(runs)-1, len(all), reason)
	case c.run.size() == 1:
		c.Mixed = true
		return noting("restart", "The snapshots come from different processes (%s), so their difference is not "+
			"growth. Take both from one run.", reason)
	}
	return noting("restart", "The process restarted (%s). Only snapshots %d to %d, from one run, were judged.", reason, c.run.from+1, c.run.to)
}

func isDelta(s *snapshot.Snapshot) bool { return s.Heap != nil && s.Heap.Delta }
