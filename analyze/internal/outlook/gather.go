package outlook

import (
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A reading is a fact from one snapshot, with that snapshot's time and the collection's length then.
type reading[T any] struct {
	fact    T
	seconds float64
	members int64
}

// readingsOf lists a fact for each snapshot whose graph has it.
func readingsOf[T any](w *window.Window, members trend.Series, pick func(*snapshot.Graph) (T, bool)) []reading[T] {
	var readings []reading[T]
	for i, s := range w.Snapshots {
		if fact, ok := pick(s.Graph); ok {
			readings = append(readings, reading[T]{fact, w.Seconds[i], members[i]})
		}
	}
	return readings
}

// narrow follows one item of a fact's list through the readings that have it.
func narrow[T, U any](readings []reading[T], pick func(T) (U, bool)) []reading[U] {
	var out []reading[U]
	for _, s := range readings {
		if item, ok := pick(s.fact); ok {
			out = append(out, reading[U]{item, s.seconds, s.members})
		}
	}
	return out
}

// pace returns how fast a figure rose, for each second and for each new member.
func pace[T any](readings []reading[T], figure func(T) int64) (perSecond, perMember float64) {
	a, b := readings[0], readings[len(readings)-1]
	if b.members <= a.members {
		return 0, 0
	}
	rise := float64(figure(b.fact) - figure(a.fact))
	return rise / (b.seconds - a.seconds), rise / float64(b.members-a.members)
}

// A count goes one for one with the members if it is at least this share of theirs. Both are read
// from the same copy of the heap, so they differ only by sampling.
const keepsPace = 0.9

// Gather sets Code, Plan and Watch from the snapshots that had one collection in focus.
func (s *Signs) Gather(w *window.Window, members trend.Series, focus snapshot.Focus) {
	isIt := focus.IsSame
	s.Code = codeOf(w, members, readingsOf(w, members, func(g *snapshot.Graph) (snapshot.Mechanism, bool) {
		return lists.First(g.Mechanisms, func(m snapshot.Mechanism) bool { return isIt(m.Focus) })
	}))
	s.Plan = planOf(w, readingsOf(w, members, func(g *snapshot.Graph) (snapshot.Schedule, bool) {
		return lists.First(g.Schedules, func(s snapshot.Schedule) bool { return isIt(s.Focus) })
	}))
	s.Watch = watchOf(w.TracesOf(focus))
	s.GraphsInFocus = len(readingsOf(w, members, func(g *snapshot.Graph) (snapshot.Focus, bool) { return lists.First(g.Focus, isIt) }))
}

func codeOf(w *window.Window, members trend.Series, readings []reading[snapshot.Mechanism]) *Code {
	if len(readings) == 0 {
		return nil
	}
	m := readings[len(readings)-1].fact
	code := &Code{HasAdder: len(m.Adders) > 0}
	if len(m.Removers) > 0 && len(m.Removers[0]) > 0 {
		code.Remover = symbol.Short(m.Removers[0][0].Function)
	}
	for _, last := range m.Limits {
		limit := Limit{Limit: last}
		history := narrow(readings, func(m snapshot.Mechanism) (snapshot.Limit, bool) {
			return lists.First(m.Limits, func(l snapshot.Limit) bool { return sameLimit(l, last) })
		})
		limit.PerSecond, limit.PerMember = pace(history, func(l snapshot.Limit) int64 { return l.Size.Value })
		if last.Size.Kind == snapshot.QuantityLength && w.Size() > 1 {
			limit.PerSecond, limit.PerMember = float64(members.Rise())/w.Seconds[w.Size()-1], 1
		}
		// A Max that changes is no setting, but another measurement, such as a capacity or a clock.
		if history[0].fact.Max.Value == last.Max.Value && (last.Max.Value > 0 || last.Max.Name != "") {
			code.Limits = append(code.Limits, limit)
		}
	}
	return code
}

func sameLimit(a, b snapshot.Limit) bool {
	samePlace := len(a.Stack) == 0 || len(b.Stack) == 0 || *a.Stack[0] == *b.Stack[0]
	return samePlace && a.Size.Name == b.Size.Name && a.Max.Name == b.Max.Name && a.Max.Kind == b.Max.Kind && a.Exact == b.Exact && a.Share == b.Share
}

func planOf(w *window.Window, readings []reading[snapshot.Schedule]) *Plan {
	if len(readings) == 0 || !w.Timed {
		return nil
	}
	last := readings[len(readings)-1].fact
	p := &Plan{AdderRemoves: last.AdderRemoves, Partial: last.Partial, Stopped: last.Stopped}
	// A janitor that is running when a snapshot is taken can be missed, so the snapshot before counts
	// too.
	const recent = 2
	for _, s := range slices.Backward(readings[max(0, len(readings)-recent):]) {
		for _, seen := range s.fact.Sweepers {
			if !slices.ContainsFunc(p.Sweepers, func(known Sweeper) bool { return sameSweeper(known.Sweeper, seen) }) {
				p.Sweepers = append(p.Sweepers, follow(w, readings, seen))
			}
		}
	}
	expiring := narrow(readings, func(s snapshot.Schedule) (snapshot.Schedule, bool) { return s, s.Expiry != nil })
	if n := len(expiring); n > 0 && n > len(readings)-recent {
		// Nearly all members must have a time still to come. Otherwise expired ones are piling up.
		if latest := expiring[n-1]; float64(latest.fact.Expiring) >= keepsPace*float64(latest.members) {
			p.Expiry, p.Renewed = latest.fact.Expiry, isRenewed(expiring[0], latest)
		}
	}
	return p
}

// isRenewed reports whether the earliest time to expire was postponed between two readings, by over a
// third of the time between them.
func isRenewed(early, late reading[snapshot.Schedule]) bool {
	const roundingSeconds = 2 // each time is read to a whole second
	elapsed := late.seconds - early.seconds
	moved := elapsed - (early.fact.Expiry.Due - late.fact.Expiry.Due).Seconds()
	// This holds only if it was not due in between: then it would be another member's time.
	return early.fact.Expiry.Due.Seconds() > elapsed+2*roundingSeconds && moved > max(roundingSeconds, elapsed/3)
}

func sameSweeper(a, b snapshot.Sweeper) bool {
	return a.Function == b.Function && (a.Alarm == nil) == (b.Alarm == nil)
}

// follow describes a sweeper as of the window's end.
func follow(w *window.Window, all []reading[snapshot.Schedule], latest snapshot.Sweeper) Sweeper {
	readings := narrow(all, func(s snapshot.Schedule) (snapshot.Sweeper, bool) {
		return lists.First(s.Sweepers, func(other snapshot.Sweeper) bool { return sameSweeper(other, latest) })
	})
	s := Sweeper{Sweeper: latest}
	_, perMember := pace(readings, func(s snapshot.Sweeper) int64 { return s.Count })
	// Sweepers that gain more than this for each new member belong to single members, and not to
	// the collection.
	const few = 0.01
	last := readings[len(readings)-1]
	s.PerMember = perMember >= keepsPace || len(readings) == 1 && float64(latest.Count) >= keepsPace*float64(last.members)
	s.Multiplies = s.PerMember || perMember > few
	if latest.Alarm == nil {
		const leastReadings = 3
		s.Unmoved = len(readings) >= leastReadings && len(readings) == len(all) &&
			!slices.ContainsFunc(readings, func(other reading[snapshot.Sweeper]) bool { return other.fact.State != latest.State })
		return s
	}
	for _, at := range readings {
		s.LongestWait = max(s.LongestWait, at.fact.Alarm.Period, at.fact.Alarm.LastDue)
	}
	dueAt := func(at reading[snapshot.Sweeper]) float64 { return at.seconds + at.fact.Alarm.Due.Seconds() }
	for i, at := range readings[1:] {
		const slackSeconds = 0.5 // allows for the time that taking a snapshot takes
		if before := dueAt(readings[i]); before <= at.seconds {
			s.Runs++
		} else if dueAt(at) > before+slackSeconds && !s.Multiplies {
			s.PutOff = i > 0 && dueAt(readings[i]) > dueAt(readings[i-1])+slackSeconds || s.PutOff
		}
	}
	if period := latest.Alarm.Period.Seconds(); period > 0 {
		s.Runs = max(s.Runs, int(dueAt(last)/period)) // its ticks since the window began
	}
	alarm := *latest.Alarm
	ago := window.DurationOf(w.Seconds[w.Size()-1] - last.seconds)
	alarm.Due, alarm.LastDue, s.Alarm = max(alarm.Due-ago, 0), max(alarm.LastDue-ago, 0), &alarm
	return s
}

func watchOf(traces []snapshot.Trace) *Watch {
	countOf := func(s snapshot.TracedStack) int64 { return s.Count }
	var watch Watch
	for _, t := range traces {
		watch.Traced, watch.Undecided = watch.Traced+t.Duration, watch.Undecided || t.Undecided > 0
		watch.Added, watch.Removed = watch.Added+lists.Sum(t.Added, countOf), watch.Removed+lists.Sum(t.Removed, countOf)
		if watch.Removed == 0 {
			watch.Quiet = watch.Traced
		} else if len(t.Removed) > 0 && len(t.Removed[0].Stack) > 0 {
			watch.Remover = symbol.Short(t.Removed[0].Stack[0].Function)
		}
	}
	if watch.Traced == 0 {
		return nil
	}
	return &watch
}

// BlockedOf returns what would wake the goroutines that were started with a function, as
// of the latest reading. It is nil if there was none, or if most of them are at work.
func BlockedOf(w *window.Window, function string, count trend.Series) *Blocked {
	readings := readingsOf(w, count, func(g *snapshot.Graph) ([]snapshot.Sleepers, bool) { return g.Sleepers, g.Sleepers != nil })
	if len(readings) == 0 {
		return nil
	}
	var b Blocked
	last := readings[len(readings)-1]
	for _, s := range last.fact {
		switch {
		case s.Function != function, s.State == snapshot.StateIO: // the network has deadlines of its own
		case s.Alarm == nil && (s.State == snapshot.StateSend || s.Loops && s.State != snapshot.StateSleep && s.State != snapshot.StateLock):
			b.Untimed += s.Count
		case s.Alarm != nil && s.Loops && s.Alarm.Period > 0:
			b.Ticking += s.Count
		case s.Alarm == nil || s.Loops:
			b.Waiting += s.Count
		default:
			if b.Ending += s.Count; b.End == nil || s.Alarm.LastDue > b.End.LastDue {
				b.End = s.Alarm
			}
		}
	}
	if float64(b.Untimed+b.Ticking+b.Waiting+b.Ending) < keepsPace*float64(last.members) {
		return nil
	}
	return &b
}
