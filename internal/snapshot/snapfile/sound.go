package snapfile

import (
	"maps"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile/internal/bounds"
)

// The checks here are for what was read from a file, so that later stages need none.

func all[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}

func hasNilFrame(s snapshot.Stack) bool { return slices.Contains(s, nil) }

func plausible(sizes ...int64) bool {
	return all(sizes, func(n int64) bool { return n >= 0 && n <= bounds.MaxTotal })
}

func soundGraph(g *snapshot.Graph) bool {
	fitsPolls := func(f *snapshot.FieldUsage) bool { return soundField(f, len(g.PollTimes)) && soundPast(f.Past) }
	statements := slices.AppendSeq(slices.Collect(maps.Values(g.Starts)), maps.Values(g.Defers))
	return plausible(g.AllocatedBytes, g.ReachableBytes, g.TypedBytes, g.Objects) && !slices.ContainsFunc(statements, hasNilFrame) &&
		all(g.Dominators, soundDominator) && all(g.Holders, soundHolder) && all(g.Fields, fitsPolls)
}

func soundHolder(h *snapshot.Holder) bool {
	return h != nil && plausible(h.Refs, h.Objects, h.ShallowBytes, h.Bytes, h.RetainedBytes, h.NativeBytes, h.StackBytes) &&
		all(h.Sites, func(s snapshot.Site) bool { return !hasNilFrame(s.Stack) }) && all(h.Children, soundHolder)
}

func soundDominator(n *snapshot.Dominator) bool {
	return n != nil && plausible(n.Objects, n.ShallowBytes, n.RetainedBytes) && all(n.Children, soundDominator)
}

func soundCode(g *snapshot.Graph) bool {
	fitsCode := func(s snapshot.Schedule) bool { return soundSchedule(s, g.Mechanisms) }
	return all(g.Focus, soundFocus) && all(g.Mechanisms, soundMechanism) && all(g.Schedules, fitsCode) && all(g.Sleepers, soundSleepers)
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

// soundPast checks what a file says of a field's members. p may be nil.
func soundPast(p *snapshot.Past) bool {
	if p == nil {
		return true
	}
	const mostSteps, longestStep = 256, 100 * 24 * time.Hour // so that their product cannot overflow
	soundDates := func(d snapshot.Dates) bool {
		return d.Step > 0 && d.Step <= longestStep && len(d.Members) > 0 && len(d.Members) <= mostSteps && plausible(d.Members...)
	}
	return plausible(p.Stuck) && (p.Finished == nil || plausible(p.Finished.Members)) && all(p.Dates, soundDates) &&
		all(p.Waste, func(w snapshot.Waste) bool { return plausible(w.Bytes) })
}
