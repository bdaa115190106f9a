// Package kinds names the kind of a leak. The rules go by typed facts alone, and the
// first that fits gives the answer.
package kinds

import (
	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// Facts are what the stages found out about one candidate. The rules show their strings and test
// them for being empty, but never take them apart. A zero field means that nothing was seen.
type Facts struct {
	Language names.Language
	// Held is set when a heap graph named the holder, and Root if the runtime is that holder.
	Held bool
	Root snapshot.Root
	// Scattered is set when a heap graph grew, but no holder in it gained enough to be judged.
	Scattered bool
	// Instances counts the timers, or other references, at such a root.
	Instances trend.Series
	// Native is set when most of the growth lies outside the heap.
	Native bool
	// PerThread is set for the values of a thread-local variable, and Loaders where class loaders multiply.
	PerThread, Loaders bool
	Collection         *Collection
	Room               *Room
	Chain              *Chain
	Owner              Owner
	Goroutines         *Goroutines
	Mechanism          Mechanism
	// Descriptors is set if what grows is their number. The candidate's bytes are then all zeros.
	Descriptors *Descriptors
	// Resource is set if it is something that the standard library keeps for its caller.
	Resource *Resource
	// Hint is the kind that a name or a gauge suggests.
	Hint Hint
}

// A Collection is a container that gains members.
type Collection struct {
	Shape snapshot.ShapeKind
	// Type is for display, as "map from int to string" or "list of Task".
	Type    string
	Members trend.Series
	// Capacity is zero where none is set. Unlimited is set where it is set to no limit.
	Capacity  int64
	Unlimited bool
	// Drains is set when members leave at the front while others join at the back.
	Drains bool
	// Chained is set for a linked list of arrays whose owner reads and writes it.
	Chained bool
	// Indexed is set for a list with a map of the same length beside it.
	Indexed bool
	Role    MemberRole
	// Unread is set if these are listeners' queues, or listeners that have some, which nobody reads.
	Unread *Unread
	// Closer is the members' type, if that has a Close method.
	Closer string
}

// Room describes collections that gain capacity and no members to fill it, or a pool whose objects get larger.
type Room struct {
	Shape          snapshot.ShapeKind
	Count, Members int64
}

// A Chain is values of which each wraps the one before, or a goroutine's deferred calls.
type Chain struct {
	Links trend.Series
	// Type is that of the links, unless they are funcs or deferred calls.
	Type     string
	Deferred bool
	// Maker is the stack that makes the links, if that is known.
	Maker snapshot.Stack
}

// Unread counts queues that nobody reads, and what waits in them.
type Unread struct {
	Queues, Items trend.Series
	// Registry is the collection that has their listeners, if that is known and is not the holder.
	Registry string
}

// A MemberRole is what a collection's members are for.
type MemberRole int

// The roles, from the least like a listener to the most.
const (
	Data MemberRole = iota
	// Record has a func, channel or small interface among other things.
	Record
	// Wrapper is a record with little else.
	Wrapper
	// Interface is a small interface with a method that does more than describe a value.
	Interface
	Channel
	Func
)

// Owner describes the types around a collection by what they can do.
type Owner struct {
	// Consumer says in words what shows that something should take members out.
	Consumer string
	// Commit and Flush name the method that would release what is gathered.
	Commit, Flush string
	// Registry is set when the names of the field, its members or its owner's methods suggest
	// listeners, and Lookup when the collection is there to be read by key.
	Registry, Lookup bool
	// Context is set for the children of a context.
	Context bool
}

// A Mechanism is what the code that changes a holder shows.
type Mechanism struct {
	// Consumer is the function that was seen to take members one by one, on another goroutine.
	Consumer string
	// Registers is set when the name of the adder, or of a near caller, suggests that it registers
	// a listener.
	Registers bool
	// ByCommit is set when members are added under the owner's own commit or flush, as a store's are.
	ByCommit bool
	// Writer is the method of a writer through which members are added, in the holder's own package.
	Writer string
	// Batch is the function of a write batch or transaction that touches new native memory.
	Batch string
	// Opens is set if the holder is the standard library's own record of a resource.
	Opens *Resource
}

// Goroutines describes a growing group of them.
type Goroutines struct {
	// Function is the short name of the one that they were started with.
	Function string
	State    snapshot.State
	// Senders counts those that wait to send on one and the same channel.
	Senders int64
	// Connections is set when each stands for a network connection, and Accepted if
	// the peer opened it.
	Connections, Accepted bool
	// Handler is the application's function in which accepted ones wait, if they do. ClientsStay is then
	// set if their clients are known to be still connected.
	Handler     string
	ClientsStay bool
	// InLibrary is set if they wait in a dependency, with none of the user's code on their stacks.
	InLibrary bool
	// Owner is the type whose method they run, if each has one of its own.
	Owner string
}

// A Hint is a kind that a name suggests, with that name.
type Hint struct {
	Kind Kind
	// Source says which name, in words that follow "judged by" in the report.
	Source string
}

// Span writes a count that may have changed: "12 -> 214".
func Span(s trend.Series) string {
	if s.Rise() == 0 {
		return units.Count(s.Last())
	}
	return units.Count(s.First()) + " -> " + units.Count(s.Last())
}

// SpanBytes is Span for a size.
func SpanBytes(s trend.Series) string {
	if s.Rise() == 0 {
		return units.Bytes(s.Last())
	}
	return units.Span(s.First(), s.Last())
}

// count writes the length: "12 -> 214 entries".
func (c *Collection) count(noun string) string {
	if c.Shape == snapshot.ShapeBytes || c.Shape == snapshot.ShapeHandle {
		return SpanBytes(c.Members)
	}
	return Span(c.Members) + " " + noun
}
