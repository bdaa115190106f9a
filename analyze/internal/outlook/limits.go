package outlook

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const ruleLimit = "limit"

// limitStops has a stop for each comparison in the code that adds, the soonest first.
func (f Facts) limitStops() []Stop {
	var stops []Stop
	for _, l := range f.Limits() {
		s := f.limitStop(l)
		if l.Max.Name == "" || len(l.Stack) == 0 {
			s.advice = ""
		}
		if s.Standing == Possible && f.Window >= window.Long {
			s.Standing = Refuted
		}
		// Code is full of small constants that have been passed. And where a limit is no cure, its lack is no cause.
		if s.Standing > Refuted || l.Max.Name != "" && kinds.Classify(f.Structure).TakesLimit() {
			stops = append(stops, s)
		}
	}
	slices.SortStableFunc(stops, func(a, b Stop) int { return cmp.Compare(a.In, b.In) })
	return stops
}

func (f Facts) limitStop(l Limit) Stop {
	size, most, place := l.sizeName(), l.maxName(), ""
	if len(l.Stack) > 0 {
		place = names.Position(l.Stack[0])
	}
	s := Stop{rule: ruleLimit, text: "the code compares " + size + " with " + most}
	switch {
	case l.MeansNone():
		s.text += ", which is no limit"
		if l.PerSecond > 0 || l.Share {
			s.advice = fmt.Sprintf("Set %s: it is the limit that %s tests, and as it stands it limits nothing.", l.Max.Name, place)
		}
		return s
	case f.hasPassed(l):
		s.text += ", but is past it, at " + l.level()
		return s
	case l.PerSecond <= 0:
		s.text += ", but that stays at " + l.level() + " while the collection grows"
		return s
	}
	s.Standing, s.In, s.event = Possible, window.DurationOf(float64(l.Max.Value-l.Size.Value)/l.PerSecond), size+" to reach "+most
	// Where the code can also test for equality, it is not known which test is in use.
	canStepOver := func(other Limit) bool {
		return other.Exact && other.Size.Name == l.Size.Name && other.Max.Name == l.Max.Name && !other.counts()
	}
	switch {
	case slices.ContainsFunc(f.Limits(), canStepOver):
		s.text += ", but may test for equality, and step over it"
		s.advice = fmt.Sprintf("See that %s tests whether %s has reached %s, and not whether it equals it.", place, size, l.Max.Name)
	case l.Partial:
		s.text += ", but some of the code that adds does not"
	case l.Undercharges:
		s.text += ", but that counts only a small part of what grows"
		s.advice = fmt.Sprintf("Count each member's real size in %s, which %s compares with %s.", size, place, l.Max.Name)
	case l.Max.Kind == snapshot.QuantityConstant:
		s.text += ", which may be a limit"
	default:
		s.Standing, s.Bound = Read, Bound{By: ByBytes, Field: l.Max.Name}
		if l.counts() && f.Structure.Collection.Shape != snapshot.ShapeBytes {
			s.By = ByCount
		}
		effect := "removes members"
		if l.Effect == snapshot.LimitRefuses {
			effect = "adds no more"
		}
		s.text = fmt.Sprintf("the code %s once %s reaches %s, and it is now at %s", effect, size, most, l.level())
	}
	return s
}

func (f Facts) hasPassed(l Limit) bool {
	// A test with > lets one more in. While members leave, each shard or adder may be one over.
	slack := int64(1)
	if f.sawRemovals() {
		slack += l.Max.Value / 100
	}
	// A constant that only some adders test is taken to limit a part, such as one node of a tree.
	return l.Size.Value-slack > l.Max.Value || l.Partial && l.Max.Kind == snapshot.QuantityConstant
}

// counts reports whether the size goes up by one for each member, or by less.
func (l Limit) counts() bool { return !l.Share && l.PerMember < 1.5 }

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

// A queue whose capacity keeps it under this size counts as bounded. A larger one is treated as
// having no limit: its capacity only delays the moment when a slow consumer shows.
const harmlessQueueBytes = 16 << 20

// roomStops has the capacity that the members are filling, if that could stop them.
func (f Facts) roomStops() []Stop {
	if f.Room == nil {
		return nil
	}
	s := Stop{rule: "capacity", Standing: Expected, Bound: Bound{By: ByCapacity}, In: f.fullIn()}
	isStuck := slices.ContainsFunc(f.Sweepers(), Sweeper.isStuck)
	switch f.Room.Kind {
	case Array: // its length is not known, so neither is the size that it will have
		s.In, s.text = 0, "it is an array of fixed length, and stops growing when that is full"
	case Owners:
		s.text = fmt.Sprintf("it is set in %s of %s objects, and their number does not grow", units.Count(f.Room.Used.Last()), units.Count(f.Room.Capacity))
		s.lower = "clear it in the objects that are not in use"
	case Queue:
		s.BytesThen = int64(float64(f.Bytes.Last()) * float64(f.Room.Capacity) / float64(max(f.Room.Used.Last(), 1)))
		if s.text = "it has room for only " + units.Count(f.Room.Capacity); f.isUnread() || s.BytesThen >= harmlessQueueBytes {
			return nil
		}
		if !isStuck { // else its senders will pile up next
			s.Standing = Read
		}
	case Reserved:
		s.text = "room for " + units.Count(f.Room.Capacity) + " members was set aside beforehand"
		if f.Room.HoldsAll {
			s.text = "its room was set aside beforehand, and it takes no more memory as it fills"
		}
		// An append outgrows any room, unless something is set to empty it.
		if f.Room.HoldsAll && (f.Plan.Evicts() || slices.ContainsFunc(f.Sweepers(), Sweeper.isJanitor)) {
			s.Standing = Read
		}
	case Spare: // whether it is emptied or enlarged shows only when it is full
		if s.text = "it has taken no new memory, and will be emptied or enlarged when it is full"; isStuck || f.lasted() >= window.Long {
			return nil
		}
	}
	return []Stop{s}
}

// fullIn returns how soon the room is used up, or zero if that is not known.
func (f Facts) fullIn() time.Duration {
	if f.Room.Used.Rise() <= 0 {
		return 0
	}
	return window.DurationOf(f.Window.Seconds() * float64(f.Room.Capacity-f.Room.Used.Last()) / float64(f.Room.Used.Rise()))
}

// isUnread reports whether a channel's code was read, and no goroutine was found or seen to receive from it.
// Its capacity then stops nothing: once it is full, its senders pile up instead.
func (f Facts) isUnread() bool {
	c := f.Structure.Collection
	mayBeRead := f.Code == nil || f.sawRemovals() || f.Plan != nil && (f.Plan.Partial || f.Plan.AdderRemoves || len(f.Plan.Sweepers) > 0)
	return c != nil && c.Shape == snapshot.ShapeChannel && !mayBeRead
}

func (f Facts) neighbourStops() []Stop {
	if f.Beside == nil {
		return nil
	}
	s := f.Beside.Stop
	if !f.Beside.IsSame {
		s.rule, s.text = "neighbour", "it has a member for each of "+f.Beside.Holder+", which is bounded, and loses them with it"
	}
	return []Stop{s}
}
