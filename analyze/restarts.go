package analyze

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/profile"
)

// A run is the snapshots from one process: from up to, not including, to.
type run struct{ from, to int }

func (r run) size() int { return r.to - r.from }

// A start time from /proc is rounded to clock ticks and to the boot time's
// second, so two readings of one process can differ by this much.
const startTimeSlack = 2 * time.Second

// inOrder sorts by time. If any snapshot has none, the given order stands.
func inOrder(snapshots []*profile.Snapshot) []*profile.Snapshot {
	ordered := slices.DeleteFunc(slices.Clone(snapshots), func(s *profile.Snapshot) bool { return s == nil })
	if !slices.ContainsFunc(ordered, func(s *profile.Snapshot) bool { return s.Time.IsZero() }) {
		slices.SortStableFunc(ordered, func(a, b *profile.Snapshot) int { return a.Time.Compare(b.Time) })
		// One snapshot given twice is not two that agree.
		ordered = slices.CompactFunc(ordered, func(a, b *profile.Snapshot) bool {
			return a.Time.Equal(b.Time) && reflect.DeepEqual(pointOf(a), pointOf(b))
		})
	}
	return ordered
}

// chooseRun splits the series at restarts and picks the run to judge: the
// latest that is long enough to show a trend, or else the longest. It is not
// usable when the pieces are too short to trust.
func chooseRun(all []*profile.Snapshot, keys *stackKeys) (chosen run, usable bool, notes []Note) {
	runs, reason := []run{{0, 1}}, ""
	for i := 1; i < len(all); i++ {
		if isDelta(all[i]) || isDelta(all[i-1]) {
			last := run{len(all) - 1, len(all)}
			return last, true, []Note{{Code: "delta-series", Message: "A delta profile cannot be compared with another profile, so only the last input was judged. Take profiles without ?seconds=."}}
		}
		if why := restarted(all[i-1], all[i], keys); why != "" {
			runs, reason = append(runs, run{i, i}), why
		}
		runs[len(runs)-1].to = i + 1
	}
	for _, r := range runs {
		if r.size() >= min(chosen.size(), steadyPoints) {
			chosen = r
		}
	}
	switch {
	case len(runs) == 1:
		return chosen, true, nil
	case len(runs) > 2 && chosen.size() < steadyPoints:
		return chosen, false, []Note{{Code: "restart", Message: fmt.Sprintf(
			"The process changed %d times in %d snapshots (%s): it keeps restarting, or a load balancer alternates between replicas. Capture from one replica's own address.",
			len(runs)-1, len(all), reason)}}
	case chosen.size() == 1:
		return chosen, false, []Note{{Code: "restart", Message: fmt.Sprintf(
			"The snapshots come from different processes (%s), so their difference is not growth. Take both from one run.", reason)}}
	}
	return chosen, true, []Note{{Code: "restart", Message: fmt.Sprintf(
		"The process restarted (%s). Only snapshots %d to %d, from one run, were judged.", reason, chosen.from+1, chosen.to)}}
}

func isDelta(s *profile.Snapshot) bool { return s.Heap != nil && s.Heap.Delta }

// restarted says why b cannot come from a's process, or nothing.
func restarted(a, b *profile.Snapshot, keys *stackKeys) string {
	ta, tb := a.Target, b.Target
	switch {
	case differ(ta.Program, tb.Program):
		return fmt.Sprintf("the program was %s, then %s", ta.Program, tb.Program)
	case differ(ta.BuildID, tb.BuildID):
		return "the build changed"
	case differ(ta.PID, tb.PID):
		return fmt.Sprintf("pid %d became %d", ta.PID, tb.PID)
	case !ta.StartTime.IsZero() && !tb.StartTime.IsZero() && tb.StartTime.Sub(ta.StartTime).Abs() > startTimeSlack:
		return "the start time changed"
	case b.Memory.TotalAllocBytes > 0 && b.Memory.TotalAllocBytes < a.Memory.TotalAllocBytes,
		// A profile that was read from memory lacks the records of freed objects.
		a.Graph == nil && b.Graph == nil && allocationsFell(a.Heap, b.Heap, keys):
		return "the total ever allocated fell"
	case a.Graph == nil && b.Graph == nil && strangers(a.Heap, b.Heap, keys):
		return "they have no allocation stack in common"
	}
	return ""
}

func differ[T comparable](a, b T) bool {
	var unknown T
	return a != unknown && b != unknown && a != b
}

// strangers reports whether two profiles share no stack. What a process allocates
// as it starts is in all of its profiles, once they have more than a few samples.
func strangers(a, b *profile.Heap, keys *stackKeys) bool {
	const leastStacks = 10
	if a == nil || b == nil || min(len(a.Sites), len(b.Sites)) < leastStacks {
		return false
	}
	probes := keys.of(a)
	known := make(map[stackKey]bool)
	// Nearly always one of the first few is found, which spares a table of all.
	for _, size := range []int{leastStacks, len(probes)} {
		for _, key := range probes[:size] {
			known[key] = true
		}
		if slices.ContainsFunc(keys.of(b), func(key stackKey) bool { return known[key] }) {
			return false
		}
	}
	return true
}

// allocationsFell reports whether counts that only rise within one process
// went down. Between processes they fall for most stacks; a tenth is asked for.
func allocationsFell(a, b *profile.Heap, keys *stackKeys) bool {
	if !cumulative(a) || !cumulative(b) {
		return false
	}
	now := make(map[stackKey]int64, len(b.Sites))
	for i, key := range keys.of(b) {
		now[key] += b.Sites[i].AllocatedBytes
	}
	fell, common := 0, 0
	for i, key := range keys.of(a) {
		if later, ok := now[key]; ok {
			common++
			if later < a.Sites[i].AllocatedBytes {
				fell++
			}
		}
	}
	return fell > 0 && 10*fell >= common
}

// cumulative reports whether a profile counts allocations since the process
// began. Continuous profilers send only those since their last upload.
func cumulative(h *profile.Heap) bool {
	return h != nil && h.Duration == 0 &&
		!slices.ContainsFunc(h.Sites, func(s profile.Site) bool { return s.AllocatedBytes < s.Bytes })
}
