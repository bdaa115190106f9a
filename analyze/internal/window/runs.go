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
	return [...]int64{sampled, reachable, Goroutines(s)}
}

// Choose splits the snapshots at restarts, and returns the run to judge: the latest
// that is long enough to show a trend, or else the longest. It is not usable when
// the pieces are too short to trust.
func Choose(all []*snapshot.Snapshot) (w *Window, usable bool, notes []snapshot.Note) {
	keys := &stackkey.Cache{}
	note := func(code, format string, args ...any) []snapshot.Note {
		return []snapshot.Note{{Code: code, Message: fmt.Sprintf(format, args...)}}
	}
	runs, reason := []processRun{{0, 1}}, ""
	for i := 1; i < len(all); i++ {
		if isDelta(all[i]) || isDelta(all[i-1]) {
			return over(all, processRun{len(all) - 1, len(all)}, keys), true, note("delta-series", "A delta profile cannot be "+
				"compared with another profile, so only the last input was judged. Take profiles without ?seconds=.")
		}
		if why := restart.Reason(all[i-1], all[i], keys); why != "" {
			runs, reason = append(runs, processRun{i, i}), why
		}
		runs[len(runs)-1].to = i + 1
	}
	var chosen processRun
	for _, r := range runs {
		if r.size() >= min(chosen.size(), EnoughSnapshots) {
			chosen = r
		}
	}
	w = over(all, chosen, keys)
	switch {
	case len(runs) == 1:
		return w, true, nil
	case len(runs) > 2 && chosen.size() < EnoughSnapshots:
		return w, false, note("restart", "The process changed %d times in %d snapshots (%s): it keeps restarting, or a "+
			"load balancer alternates between replicas. Capture from one replica's own address.", len(runs)-1, len(all), reason)
	case chosen.size() == 1:
		return w, false, note("restart", "The snapshots come from different processes (%s), so their difference is not "+
			"growth. Take both from one run.", reason)
	}
	return w, true, note("restart", "The process restarted (%s). Only snapshots %d to %d, from one run, were judged.",
		reason, chosen.from+1, chosen.to)
}

func isDelta(s *snapshot.Snapshot) bool { return s.Heap != nil && s.Heap.Delta }
