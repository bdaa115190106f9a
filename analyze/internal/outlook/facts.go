// Package outlook says whether something that grows will stop by itself. It lists each possible [Stop]
// with its [Standing], from typed facts alone, and the outlook follows from the best of them.
//
// A sweeper is any goroutine or timer whose code can reach a remover. A janitor is a sweeper that
// runs on a timer for the whole collection. A reading is one snapshot's examination of a collection
// that was in focus.
package outlook

import (
	"cmp"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// Facts are what is known about the future of one candidate. A zero field means that
// nothing was seen.
type Facts struct {
	Growth
	// Structure is what named its kind.
	Structure kinds.Facts
	Signs
}

// Growth is a candidate's curve, and the process's age.
type Growth struct {
	Bytes trend.Series
	// BytesPerSecond is zero without times.
	BytesPerSecond float64
	// Window is how long it was watched, and Age how long the process has run.
	Window, Age time.Duration
	// Sampled is set if it was seen in profiles alone.
	Sampled bool
	// Sure is set if it grows beyond doubt, and Proved where the structure or the runtime shows the fault.
	Sure, Proved bool
}

// Signs are the facts that only an outlook needs.
type Signs struct {
	Room *Room
	// Code, Plan and Watch come from the snapshots that had its collection in focus: from the
	// executable, from the timers and goroutines, and from traces.
	Code  *Code
	Plan  *Plan
	Watch *Watch
	// GraphsInFocus counts those snapshots, whether or not they could read anything.
	GraphsInFocus int
	// Blocked describes its goroutines, if it is a group of them.
	Blocked *Blocked
	// Freed is what its allocation sites have given back since the process began.
	Freed *Freed
	// Beside is another holder whose bound is this one's too.
	Beside *Neighbour
}

// Room is capacity that was allocated beforehand, and that the members are filling.
type Room struct {
	Kind RoomKind
	// Used and Capacity count slots or bytes. Capacity is zero if it is not known.
	Used     trend.Series
	Capacity int64
	// HoldsAll is set if the members have no memory of their own outside it.
	HoldsAll bool
}

// A RoomKind is how firm a capacity is.
type RoomKind int

// The kinds of room.
const (
	// Spare is the rest of a buffer. Growing by append may have left it, and would outgrow it.
	Spare RoomKind = iota
	// Reserved is more spare capacity than append ever leaves, so it was chosen on purpose.
	Reserved
	// Queue is the capacity of a channel or a blocking queue.
	Queue
	// Array is an array of fixed length.
	Array
	// Owners are a fixed number of objects, in each of which a field is set once.
	Owners
)

// Code is what the executable can do to a collection.
type Code struct {
	// Remover is the likeliest, or empty if none was found.
	Remover  string
	HasAdder bool
	Limits   []Limit
}

// A Limit is a comparison in the code, with how its size has moved.
type Limit struct {
	snapshot.Limit
	// PerSecond is how fast Size rises, and PerMember by how much for each new member.
	PerSecond, PerMember float64
}

// A Plan lists the timers and goroutines that can remove from a collection, over the whole window.
// AdderRemoves, Partial and Stopped are those of the latest [snapshot.Schedule].
type Plan struct {
	Sweepers              []Sweeper
	AdderRemoves, Partial bool
	Stopped               string
	// Expiry is set if the members that arrive each carry a time to expire.
	Expiry *snapshot.Alarm
	// Renewed is set if even the earliest of those times keeps being postponed.
	Renewed bool
}

// SharesSweeper reports whether one timer leads to the removers of two collections.
// Either plan may be nil.
func (p *Plan) SharesSweeper(other *Plan) bool {
	return p != nil && other != nil && slices.ContainsFunc(p.Sweepers, func(a Sweeper) bool {
		return a.isJanitor() && !a.isWorker() && slices.ContainsFunc(other.Sweepers, func(b Sweeper) bool { return sameSweeper(a.Sweeper, b.Sweeper) })
	})
}

// Evicts reports whether whatever adds can also remove. The plan may be nil.
func (p *Plan) Evicts() bool {
	return p != nil && (p.AdderRemoves || slices.ContainsFunc(p.Sweepers, func(s Sweeper) bool { return s.Adds }))
}

// A Sweeper is followed through the snapshots that have it.
type Sweeper struct {
	snapshot.Sweeper
	// Runs counts the times that it fell due in the window.
	Runs int
	// LongestWait is the furthest off that its alarm was in any reading, or its period.
	LongestWait time.Duration
	// PerMember is set if there is one for each member that arrives, and Multiplies if
	// their number grows at all.
	PerMember, Multiplies bool
	// PutOff is set if its timer keeps being reset before it fires, as an idle timeout is.
	PutOff bool
	// Unmoved is set if it was in the same state in every reading, and there were several.
	Unmoved bool
}

// A Watch sums up the traces of one collection: how many members came and went.
type Watch struct {
	// Traced is the total time of the traces.
	Traced         time.Duration
	Added, Removed int64
	// Remover is the function that was last seen to remove most.
	Remover string
	// Quiet is the part of Traced before the first removal.
	Quiet time.Duration
	// Undecided is set if some changes may have been removals.
	Undecided bool
}

// Blocked counts a group's goroutines by what would wake them.
type Blocked struct {
	// Untimed wait to send, or for work in a loop, and Ticking go round a loop with a ticker.
	Untimed, Ticking int64
	// Waiting may be let go at any time: they wait for an event, or to try again.
	Waiting int64
	// Ending wait for a timer once.
	Ending int64
	// End is when the timers of the Ending ones are due.
	End *snapshot.Alarm
}

// Freed compares a site's allocations with what it still holds.
type Freed struct{ AllocatedBytes, InUseBytes int64 }

// A Neighbour is a bounded holder that gains a member for each of this one's.
type Neighbour struct {
	Holder string
	// IsSame is set if the two are parts of one holder.
	IsSame bool
	Stop   Stop
}

// Shrinks reports whether members leave the collection, or a janitor is there to take them.
func (f Facts) Shrinks() bool {
	return f.sawRemovals() || slices.ContainsFunc(f.Sweepers(), func(s Sweeper) bool { return s.isJanitor() && !s.Adds })
}

// members returns the collection's length, or nil.
func (f Facts) members() trend.Series {
	if f.Structure.Collection == nil {
		return nil
	}
	return f.Structure.Collection.Members
}

// sawRemovals reports whether members were seen to leave, by a trace or between snapshots.
func (f Facts) sawRemovals() bool {
	members := f.members()
	return !slices.IsSorted(members) || f.Watch != nil && f.Watch.Removed > 0 || members != nil && f.Structure.Collection.Drains
}

// Sweepers is empty without a plan.
func (s Signs) Sweepers() []Sweeper { return cmp.Or(s.Plan, &Plan{}).Sweepers }

// Limits is empty if the code was not read.
func (s Signs) Limits() []Limit { return cmp.Or(s.Code, &Code{}).Limits }
