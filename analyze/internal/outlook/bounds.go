package outlook

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	// A queue whose capacity keeps it under this size counts as bounded. A larger one is treated as
	// having no limit: its capacity only delays the moment when a slow consumer shows.
	harmlessQueueBytes = 16 << 20
	// A timer that is due later than this is taken for a timeout that should have been stopped, and
	// not for an expiry. Being a little under an hour, it catches a one-hour timeout that was set a
	// few minutes ago.
	forgottenTimer = 55 * time.Minute
)

// A flaw is why a comparison is no sure bound. The order matters: from stepsOver on, the comparison
// may still turn out to be one.
type flaw int

const (
	sound flaw = iota
	// meansNone is a limit that is set to zero or to the largest number, to have none.
	meansNone
	// passed is a limit that the size is already beyond.
	passed
	// stands is a limit on a size that does not rise with the collection.
	stands
	// stepsOver is a test for equality, of a size that can jump past the limit.
	stepsOver
	// bypassed is a test that some of the code that adds does not make.
	bypassed
	// undercharges is a limit on a count of bytes that misses most of the growth.
	undercharges
	// inCode is a comparison with a constant, which may be something other than a limit.
	inCode
)

// flawOf tests one of the limits.
func (f Facts) flawOf(l Limit) flaw {
	// Where the code can also test for equality, it is not known which test is in use.
	canStepOver := func(other Limit) bool {
		return other.Exact && other.Size.Name == l.Size.Name && other.Max.Name == l.Max.Name && !other.counts()
	}
	// A test with > lets one more in. While members leave, each shard or adder may be one over.
	slack := int64(1)
	if f.sawRemovals() {
		slack += l.Max.Value / 100
	}
	switch {
	case l.MeansNone():
		return meansNone
	// A constant that only some adders test is taken to limit a part, such as one node of a tree.
	case l.Size.Value-slack > l.Max.Value, l.Partial && l.Max.Kind == snapshot.QuantityConstant:
		return passed
	case l.PerSecond <= 0:
		return stands
	case slices.ContainsFunc(f.limits(), canStepOver):
		return stepsOver
	case l.Partial:
		return bypassed
	case l.Undercharges:
		return undercharges
	case l.Max.Kind == snapshot.QuantityConstant:
		return inCode
	}
	return sound
}

// counts reports whether the size goes up by one for each member, or by less.
func (l Limit) counts() bool { return !l.Share && l.PerMember < 1.5 }

func (l Limit) reachedIn() time.Duration {
	return seconds(float64(l.Max.Value-l.Size.Value) / l.PerSecond)
}

func (l Limit) sizeName() string {
	if l.Size.Kind == snapshot.QuantityLength {
		return "its length"
	}
	return cmp.Or(l.Size.Name, "a counter")
}

// maxName writes the limit, as "lru.Cache.MaxEntries (200,000)".
func (l Limit) maxName() string {
	switch {
	case l.Share:
		return cmp.Or(l.Max.Name, "a number")
	case l.Max.Name == "":
		return units.Count(l.Max.Value)
	}
	return l.Max.Name + " (" + units.Count(l.Max.Value) + ")"
}

// level writes the size.
func (l Limit) level() string {
	if l.Share {
		return fmt.Sprintf("%.4g%% of that limit", 100*float64(l.Size.Value)/snapshot.ShareParts)
	}
	return units.Count(l.Size.Value)
}

// limit fits if the code compares a size that rises with the collection against a setting above it.
func limit(f Facts) Answer {
	usable := slices.DeleteFunc(slices.Clone(f.limits()), func(l Limit) bool { return f.flawOf(l) != sound })
	if len(usable) == 0 {
		return Answer{}
	}
	l := slices.MinFunc(usable, func(a, b Limit) int { return cmp.Compare(a.reachedIn(), b.reachedIn()) })
	b := Stop{Bound: Bound{By: ByBytes, Field: l.Max.Name}, In: l.reachedIn(), Firm: true}
	if l.counts() && f.Structure.Collection.Shape != snapshot.ShapeBytes {
		b.By = ByCount
	}
	effect := "removes members"
	if l.Effect == snapshot.LimitRefuses {
		effect = "adds no more"
	}
	return bounded(f, b, fmt.Sprintf("the code %s once %s reaches %s, and it is now at %s", effect, l.sizeName(), l.maxName(), l.level()))
}

// fullIn returns how soon the room is used up, or zero if that is not known.
func (f Facts) fullIn() time.Duration {
	if f.Room.Used.Rise() <= 0 {
		return 0
	}
	return seconds(f.Window.Seconds() * float64(f.Room.Capacity-f.Room.Used.Last()) / float64(f.Room.Used.Rise()))
}

func (f Facts) hasRoom(kind RoomKind) bool { return f.Room != nil && f.Room.Kind == kind }

// isUnread reports whether a channel's code was read, and no goroutine was found or seen to receive from it.
// Its capacity then stops nothing: once it is full, its senders pile up instead.
func (f Facts) isUnread() bool {
	c := f.Structure.Collection
	mayBeRead := f.Code == nil || f.sawRemovals() || f.Plan != nil && (f.Plan.Partial || f.Plan.AdderRemoves || len(f.Plan.Sweepers) > 0)
	return c != nil && c.Shape == snapshot.ShapeChannel && !mayBeRead
}

func fixedCapacity(f Facts) Answer {
	b := Stop{Bound: Bound{By: ByCapacity}, Firm: true}
	switch {
	case f.hasRoom(Array): // its length is not known, so neither is the size that it will have
		return bounded(f, Stop{Bound: Bound{By: ByCapacity}}, "it is an array of fixed length, and stops growing when that is full")
	case f.hasRoom(Queue) && !f.isUnread():
		fullBytes := float64(f.Bytes.Last()) * float64(f.Room.Capacity) / float64(max(f.Room.Used.Last(), 1))
		b.Firm = !slices.ContainsFunc(f.sweepers(), Sweeper.isStuck) // else its senders will pile up next
		if b.In, b.BytesThen = f.fullIn(), int64(fullBytes); fullBytes < harmlessQueueBytes {
			return bounded(f, b, "it has room for only "+units.Count(f.Room.Capacity))
		}
	}
	return Answer{}
}

func boundedNeighbour(f Facts) Answer {
	if f.Beside == nil {
		return Answer{}
	}
	return bounded(f, f.Beside.Stop, "it has a member for each of "+f.Beside.Holder+", which is bounded, and loses them with it")
}

func reservedCapacity(f Facts) Answer {
	if !f.hasRoom(Reserved) {
		return Answer{}
	}
	// An append outgrows any room, unless something is set to empty it.
	isEmptied := f.Plan.Evicts() || slices.ContainsFunc(f.sweepers(), Sweeper.isJanitor)
	b := Stop{Bound: Bound{By: ByCapacity}, In: f.fullIn(), Firm: f.Room.HoldsAll && isEmptied}
	if f.Room.HoldsAll {
		return bounded(f, b, "its room was set aside beforehand, and it takes no more memory as it fills")
	}
	return bounded(f, b, "room for "+units.Count(f.Room.Capacity)+" members was set aside beforehand")
}

// spareCapacity is a buffer that has taken no memory in the window. Whether it is emptied
// or enlarged shows only when it is full.
func spareCapacity(f Facts) Answer {
	if !f.hasRoom(Spare) {
		return Answer{}
	}
	return bounded(f, Stop{Bound: Bound{By: ByCapacity}, In: f.fullIn()}, "it has taken no new memory, and will be emptied or enlarged when it is full")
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

func timerForEachMember(f Facts) Answer {
	s, ok := first(f.sweepers(), func(s Sweeper) bool {
		return s.PerMember && s.Alarm != nil && s.Alarm.Period == 0 && s.Alarm.LastDue < forgottenTimer && !s.Loops
	})
	if !ok {
		return Answer{}
	}
	return bounded(f, Stop{Bound: Bound{By: ByTime, Field: s.Remover}, In: firstDue(s.Alarm)},
		fmt.Sprintf("each member has a timer that leads to %s; the newest is due in %s", s.Remover, units.Duration(s.Alarm.LastDue)))
}

// isJanitor reports whether a sweeper has one timer for the whole collection, which is not forever
// being reset.
func (s Sweeper) isJanitor() bool { return s.Alarm != nil && !s.Multiplies && !s.PutOff }

// A janitor can reach an adder too, but ticks more slowly than briskTick.
const briskTick = 500 * time.Millisecond

// isWorker reports whether a sweeper is really the loop that does the adding, and reaches a remover
// only as any adder may.
func (s Sweeper) isWorker() bool {
	return s.Adds && s.Runs > 0 && s.Alarm != nil && s.Alarm.Period < briskTick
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

// scheduledRemover fits if a janitor should stop the growth: the members have not expired yet, or
// it has not run yet, has only just begun to remove, or emptied the collection when it ran.
func scheduledRemover(f Facts) Answer {
	janitors := slices.DeleteFunc(slices.Clone(f.sweepers()), func(s Sweeper) bool { return !s.isJanitor() })
	if len(janitors) == 0 || f.Plan.Renewed && !f.sawRemovals() {
		return Answer{}
	}
	slices.SortStableFunc(janitors, func(a, b Sweeper) int { return cmp.Compare(a.Alarm.Due, b.Alarm.Due) })
	// If the sweeper also adds, a member's time that is far off is more likely a job's next run
	// than an expiry.
	expires := func(s Sweeper) bool {
		return f.Plan.Expiry != nil && !s.isWorker() && (!s.Adds || f.Plan.Expiry.Due < forgottenTimer)
	}
	if s, ok := first(janitors, expires); ok {
		in := max(s.Alarm.Due, firstDue(f.Plan.Expiry))
		if period := s.Alarm.Period; period > 0 {
			in = s.Alarm.Due + (in-s.Alarm.Due+period-1)/period*period
		}
		return bounded(f, Stop{Bound: Bound{By: ByTime, Field: s.Remover}, In: in},
			fmt.Sprintf("%s, and each member has a time to expire, the first in %s", s.describe(), units.Duration(f.Plan.Expiry.Due)))
	}
	if s, ok := first(janitors, func(s Sweeper) bool { return !s.Adds }); ok && f.justBeganToShrink() {
		return bounded(f, Stop{Bound: Bound{By: ByTime, Field: s.Remover}, In: max(s.Alarm.Due, f.Window/4)}, s.describe()+", and has only just begun to remove")
	}
	// A janitor that did not run in the window must have run before it, in vain, if the size took
	// over an hour and over two of its periods to gather.
	hadItsTurns := func(s Sweeper) bool { return f.gathered() > max(longWindow, 2*max(s.Alarm.Period, s.Alarm.Due)) }
	s, ok := first(janitors, func(s Sweeper) bool {
		return s.Runs == 0 && !hadItsTurns(s) && (!s.Adds || briskTick <= s.Alarm.Due && s.Alarm.Due < forgottenTimer) || f.wasEmptied()
	})
	if !ok {
		return Answer{}
	}
	return bounded(f, Stop{Bound: Bound{By: ByTime, Field: s.Remover}, In: s.Alarm.LastDue},
		fmt.Sprintf("%s, and is next due in %s", s.describe(), units.Duration(s.Alarm.Due)))
}

// justBeganToShrink reports whether the first removal came in the last quarter of the
// trace, too late for the curve to show whether it keeps up.
func (f Facts) justBeganToShrink() bool {
	return f.Watch != nil && f.Watch.Removed > 0 && 4*f.Watch.Quiet >= 3*f.Watch.Traced && f.gathered() < longWindow
}

// wasEmptied reports whether a sweep left nothing behind: the length fell by over half, to about
// its first value, and has not since passed its peak.
func (f Facts) wasEmptied() bool {
	members := f.members()
	for i := 1; i < len(members); i++ {
		if 2*members[i] < members[i-1] && members[i] <= members[0]+members[i-1]/10 && members.Last() <= members[i-1] {
			return true
		}
	}
	return false
}

// endingGoroutines fits if nearly all the goroutines wait once for a timer, and so should end when
// it fires.
func endingGoroutines(f Facts) Answer {
	b := f.Blocked
	if b == nil || b.End == nil || b.End.LastDue >= forgottenTimer || float64(b.Untimed+b.Ticking+b.Waiting) > (1-keepsPace)*float64(b.Ending) {
		return Answer{}
	}
	return bounded(f, Stop{Bound: Bound{By: ByTime}, In: firstDue(b.End)},
		"each waits for a timer or a deadline; the newest is due in "+units.Duration(b.End.LastDue))
}
