package snapfile

import (
	"slices"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// The checks here are for what was read from a file, so that later stages need none.

func all[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}

func hasNilFrame(s snapshot.Stack) bool { return slices.Contains(s, nil) }

func plausible(sizes ...int64) bool {
	return all(sizes, func(n int64) bool { return n >= 0 && n <= maxTotal })
}

func soundDominators(nodes []*snapshot.Dominator) bool {
	return all(nodes, func(n *snapshot.Dominator) bool {
		return n != nil && plausible(n.Objects, n.ShallowBytes, n.RetainedBytes) && soundDominators(n.Children)
	})
}

func soundFocus(f snapshot.Focus) bool { return f.Holder >= 0 && f.Holder < len(f.Path) }

func soundMechanism(m snapshot.Mechanism) bool {
	return soundFocus(m.Focus) && !slices.ContainsFunc(m.Adders, hasNilFrame) &&
		all(m.Removers, func(s snapshot.Stack) bool { return len(s) > 0 && !hasNilFrame(s) }) &&
		all(m.Limits, func(l snapshot.Limit) bool { return !hasNilFrame(l.Stack) })
}

// soundSchedule needs one of the graph's mechanisms to have the removers that s is about.
func soundSchedule(s snapshot.Schedule, mechanisms []snapshot.Mechanism) bool {
	isItsCode := func(m snapshot.Mechanism) bool {
		return m.Focus.Holder == s.Focus.Holder && slices.Equal(m.Focus.Path, s.Focus.Path)
	}
	return slices.ContainsFunc(mechanisms, isItsCode) && plausible(s.Expiring) && soundAlarm(s.Expiry) &&
		all(s.Sweepers, func(s snapshot.Sweeper) bool { return soundSleepers(s.Sleepers) })
}

func soundSleepers(s snapshot.Sleepers) bool { return plausible(s.Count) && soundAlarm(s.Alarm) }

func soundAlarm(a *snapshot.Alarm) bool { return a == nil || min(a.Due, a.LastDue, a.Period) >= 0 }

func soundTrace(t snapshot.Trace) bool {
	soundStack := func(s snapshot.TracedStack) bool { return !hasNilFrame(s.Stack) && plausible(s.Count, s.Bytes) }
	return t.Duration >= 0 && plausible(t.Watched, t.Instances, t.Undecided) &&
		(t.Focus == nil || soundFocus(*t.Focus)) && all(t.Added, soundStack) && all(t.Removed, soundStack)
}

func soundField(f *snapshot.FieldUsage, polls int) bool {
	if f == nil || f.Polled != nil && len(f.Polled) != polls {
		return false
	}
	return plausible(f.Polled...) && plausible(f.Instances, f.Refs, f.Bytes, f.Own.HeapBytes, f.Own.NativeBytes, f.Own.StackBytes)
}

// SoundRises reports whether rises that came from outside are fit to be judged.
func SoundRises(rises []snapshot.Rise) bool {
	soundSite := func(s snapshot.Site) bool { return plausible(s.Bytes) && !hasNilFrame(s.Stack) }
	return all(rises, func(r snapshot.Rise) bool {
		h := r.Heap
		return plausible(r.FromBytes, r.Bytes()) &&
			(h == nil || plausible(h.TotalBytes, h.UnusualBytes, h.SurvivedBytes, h.AllocatedBytes) && all(h.Sites, soundSite))
	})
}
