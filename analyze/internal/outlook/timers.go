package outlook

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	// A timer that is due later than this is taken for a timeout that should have been stopped, and
	// not for an expiry. Being a little under an hour, it catches a one-hour timeout that was set a
	// few minutes ago.
	forgottenTimer = 55 * time.Minute
	// Members that stay for longer than this outlast the usual time between two deployments.
	distantExpiry = 48 * time.Hour
	// A janitor can reach an adder too, but ticks more slowly than briskTick.
	briskTick = 500 * time.Millisecond
)

const ruleJanitor, ruleMemberTimers = "janitor", "members' timers"

// sweepStops has a sweep that left nothing behind, whoever ran it: the length fell by over half, to
// about its first value, and has not since passed its peak.
func (f Facts) sweepStops() []Stop {
	members := f.members()
	for i := 1; i < len(members); i++ {
		if 2*members[i] < members[i-1] && members[i] <= members[0]+members[i-1]/10 && members.Last() <= members[i-1] {
			s := Stop{rule: "sweep", Standing: Seen, Bound: Bound{By: ByTime}}
			s.text = fmt.Sprintf("it was seen to fall from %s members to %s", units.Count(members[i-1]), units.Count(members[i]))
			if janitor, ok := lists.First(f.Sweepers(), Sweeper.isJanitor); ok {
				s.Field, s.In, s.text = janitor.Remover, janitor.Alarm.LastDue, s.text+"; "+janitor.describe()
			}
			return []Stop{s}
		}
	}
	return nil
}

// timerStops has the timers that lead to a remover or that wake its goroutines, the soonest first.
// Those that are not expected to work are as likely as release, the program's other ways to let go.
func (f Facts) timerStops(release Standing) []Stop {
	var stops []Stop
	if b := f.Blocked; b != nil && b.End != nil && b.End.LastDue < forgottenTimer && float64(b.Untimed+b.Ticking+b.Waiting) <= (1-keepsPace)*float64(b.Ending) {
		stops = append(stops, Stop{rule: "deadlines", Standing: Expected, Bound: Bound{By: ByTime}, In: firstDue(b.End),
			text: "each waits for a timer or a deadline; the newest is due in " + units.Duration(b.End.LastDue)})
	}
	timed := lists.Filter(f.Sweepers(), func(s Sweeper) bool { return s.Alarm != nil })
	slices.SortStableFunc(timed, func(a, b Sweeper) int { return cmp.Compare(a.Alarm.Due, b.Alarm.Due) })
	// Members that each have a timer of their own stay until that fires, whatever else ticks.
	if own, ok := lists.First(timed, func(s Sweeper) bool { return s.PerMember && s.Alarm.Period == 0 && !s.Loops }); ok {
		timed = []Sweeper{own}
	}
	for _, sweeper := range timed {
		if s := f.timerStop(sweeper); s.text != "" {
			stops = append(stops, s)
		}
	}
	if p := f.Plan; p != nil && p.Expiry != nil && !p.Renewed && len(stops) == 0 {
		stops = append(stops, Stop{rule: ruleJanitor, Standing: Possible, In: p.Expiry.Due, event: "the first member's time to come",
			text: "its members each carry a time, the first in " + units.Duration(p.Expiry.Due) + ", but no janitor was found to act on it"})
	}
	for i, s := range stops {
		if s.Standing == Possible {
			stops[i].Standing = release
		}
	}
	return stops
}

// timerStop has no text if the sweeper says nothing about the growth.
func (f Facts) timerStop(w Sweeper) Stop {
	s := Stop{rule: ruleJanitor, Standing: Possible, Bound: Bound{By: ByTime, Field: w.Remover}, In: w.Alarm.Due}
	expiry := f.Plan.Expiry
	switch {
	case w.PutOff:
		s.text = "the timer of " + w.Function + " is put off again and again"
	case w.PerMember && w.Alarm.Period == 0 && !w.Loops && w.Alarm.LastDue < forgottenTimer:
		s.rule, s.Standing, s.In = ruleMemberTimers, Expected, firstDue(w.Alarm)
		s.text = fmt.Sprintf("each member has a timer that leads to %s; the newest is due in %s", w.Remover, units.Duration(w.Alarm.LastDue))
	case w.PerMember:
		s.rule, s.text = ruleMemberTimers, "each member has a timer, but the newest is "+units.Duration(w.Alarm.LastDue)+" away"
	case w.Multiplies:
		s.rule, s.text = ruleMemberTimers, "only some members have a timer that removes them"
	case f.Plan.Renewed && !f.sawRemovals():
		s.text = "its members have a time to expire, but even the oldest one's is renewed again and again"
	case expiry != nil && expiry.Due > distantExpiry:
		s.rule, s.In, s.text = ruleMemberTimers, expiry.Due, "each member has a time to expire, but the first is "+units.Duration(expiry.Due)+" away"
	// If the sweeper also adds, a member's time that is far off is more likely a job's next run than an expiry.
	case expiry != nil && !w.isWorker() && (!w.Adds || expiry.Due < forgottenTimer):
		s.Standing, s.In = Expected, max(w.Alarm.Due, firstDue(expiry))
		if period := w.Alarm.Period; period > 0 {
			s.In = w.Alarm.Due + (s.In-w.Alarm.Due+period-1)/period*period
		}
		s.text = fmt.Sprintf("%s, and each member has a time to expire, the first in %s", w.describe(), units.Duration(expiry.Due))
	case !w.Adds && f.justBeganToShrink():
		s.Standing, s.In, s.text = Expected, max(w.Alarm.Due, f.Window/4), w.describe()+", and has only just begun to remove"
	case f.isYetToRun(w):
		s.Standing, s.In, s.text = Expected, w.Alarm.LastDue, w.describe()+", and is next due in "+units.Duration(w.Alarm.Due)
	case w.Adds:
	case f.sawRemovals():
		s.event, s.text = "the next run of "+w.Function, w.describe()+", and has left the growth standing"
	default: // it may be waiting for them to age
		s.event, s.text = "the next run of "+w.Function, w.describe()+", and has removed nothing so far"
	}
	return s
}

// firstDue returns when growth should end: when the first member's timer fires. If timers are
// firing already and it still grows, members arrive faster than they used to, and it ends when the
// newest one's fires.
func firstDue(a *snapshot.Alarm) time.Duration {
	if a.Due < time.Second {
		return a.LastDue
	}
	return a.Due
}

// isYetToRun reports whether a janitor has not had its turn. It must have had that before the window,
// in vain, if the size took over an hour and over two of its periods to gather.
func (f Facts) isYetToRun(s Sweeper) bool {
	hadItsTurns := s.Runs > 0 || f.gathered() > max(window.Long, 2*max(s.Alarm.Period, s.Alarm.Due))
	return !hadItsTurns && (!s.Adds || briskTick <= s.Alarm.Due && s.Alarm.Due < forgottenTimer)
}

// justBeganToShrink reports whether the first removal came in the last quarter of the
// trace, too late for the curve to show whether it keeps up.
func (f Facts) justBeganToShrink() bool {
	return f.Watch != nil && f.Watch.Removed > 0 && 4*f.Watch.Quiet >= 3*f.Watch.Traced && f.gathered() < window.Long
}

// isJanitor reports whether a sweeper has one timer for the whole collection, which is not forever
// being reset.
func (s Sweeper) isJanitor() bool { return s.Alarm != nil && !s.Multiplies && !s.PutOff }

// isWorker reports whether a sweeper is really the loop that does the adding, and reaches a remover
// only as any adder may.
func (s Sweeper) isWorker() bool {
	return s.Adds && s.Runs > 0 && s.Alarm != nil && s.Alarm.Period < briskTick
}

// isStuck tells a remover that cannot go on from one that waits for work, as any that
// is woken through a channel does.
func (s Sweeper) isStuck() bool {
	return s.Unmoved && (s.State == snapshot.StateLock || s.State == snapshot.StateSend || s.Late && s.State != snapshot.StateOther)
}

func (s Sweeper) describe() string {
	text := s.Function
	if s.Remover != s.Function {
		text += ", which calls " + s.Remover + ","
	}
	if s.Alarm.Period > 0 {
		return text + " runs every " + units.Duration(s.Alarm.Period)
	}
	return text + " runs on a timer"
}
