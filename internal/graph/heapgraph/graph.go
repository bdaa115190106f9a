// Package heapgraph reduces an object graph of any language to a
// [snapshot.Graph]: a table of fields, dominators, retained sizes and a tree of holder paths.
//
// A reader fills in a [Graph] and calls [Summarize]. Everything that is kept
// for each object or edge is a flat array of integers.
package heapgraph

import "github.com/leakhunt/leakhunt/internal/snapshot"

// An ObjectID indexes Graph.Class, Size and FirstEdge.
type ObjectID uint32

// A ClassID indexes Graph.Classes.
type ClassID uint32

// A LabelID indexes Graph.Labels.
type LabelID uint32

// A FormID indexes Graph.Forms.
type FormID uint32

// Inside is the label without steps: an edge within a container, whose target
// counts at the same holder as its source. Labels[Inside] is the zero Label.
const Inside LabelID = 0

// Huge stands in Graph.Size for 4 GiB or more.
const Huge = 1<<32 - 1

// A Graph is a heap in compressed sparse row form. It may hold garbage.
type Graph struct {
	Class []ClassID
	// Size is in bytes. An object that does not fit has the size Huge here, and
	// its real one in HugeSize. Without Size, each object has that of its class.
	Size     []uint32
	HugeSize map[ObjectID]int64
	// Object o's edges are FirstEdge[o] up to FirstEdge[o+1].
	FirstEdge []uint32
	EdgeTo    []ObjectID
	EdgeLabel []LabelID

	Classes []Class
	Labels  []Label
	Forms   []Form
	Roots   []Root

	Collections []Collection
	Waits       []Wait
	// Counters are the collections whose length can be read again without a graph.
	Counters []Counter
	// Samples are the objects whose allocation stack is known.
	Samples []Sample
	// IsFromStart, if set, reports whether one of them was made as the program started, by code that will not run again.
	IsFromStart func(sample int) bool
	// Streams are the sockets and files, open or closed.
	Streams []Stream
	Pins    []Pin
	// Examine, if set, is shown the largest collections, and may add to their rows' Past.
	Examine func(Pile)
	// Describe looks up a type by the name that classes, steps, forms and fields
	// use. It may be nil.
	Describe func(name string) (snapshot.Type, bool)
	// Target tells the program's own types from those of its libraries.
	Target snapshot.Target
	// Identify returns a non-zero hash that stays the same for as long as the
	// object lives, to tell whether a chain's ends move. It may be nil.
	Identify func(ObjectID) uint32

	// job is set in the copy of this struct that one summary works on.
	job job
}

// A Class is a type of object.
type Class struct {
	// Name has no leading "*". A closure's is its function's name.
	Name  string
	Space Space
	// Untyped is set when Name only describes the object ("untyped 48 B").
	Untyped bool
	// Record is set for a named struct or class. A field that leads from one
	// record to another of its class is a link of a chain.
	Record bool
	// Bytes is the size of each object, in a graph without Size. Classes that
	// differ in nothing else count as one type.
	Bytes int64
}

// Space is where an object lies.
type Space uint8

// Only objects in SpaceHeap count as heap.
const (
	SpaceHeap   Space = iota
	SpaceStack        // a goroutine's stack, or with size 0 a variable on it
	SpaceStatic       // a global variable; its size is ignored
	SpaceNative       // off-heap memory that a slice or buffer points at
)

// A Label is the way from the start of an object to one of its pointers: more
// than one step where structs or arrays lie inline.
type Label struct {
	Steps []snapshot.Step
	// Last marks an edge that keeps its target alive but makes a poor holder:
	// the runtime's bookkeeping, a weak reference. Paths take it only to reach
	// what nothing else reaches.
	Last bool
	// Weak marks a Last edge that does not keep its target alive. It is taken only
	// after all that the other Last edges lead to.
	Weak bool
	// Restart makes the steps a path of their own, like a root's: what the edge
	// claims does not count under its source.
	Restart bool
}

// A Root is an object that is alive by itself. Globals, stacks and their
// variables are objects too, outside the heap.
type Root struct {
	Object ObjectID
	// Label starts with a global, goroutine or runtime step. A goroutine has one
	// root with that step alone, its stack; its variables add further steps.
	Label LabelID
	// Rank orders the search for paths: all roots of one rank are searched
	// together and to the end before any of a higher rank.
	Rank uint32
	// Uncounted keeps the root out of its holder's Refs. It is for a second word
	// of one variable or frame, and for a register that happens to be in use.
	Uncounted bool
}

// A Form is what collections of one type have in common.
type Form struct {
	Kind               snapshot.ShapeKind
	Key, Element       string
	Unlimited, Limited bool
	// SlotBytes is what a map's table takes for each member that it has room for, if that is known.
	SlotBytes int64
}

// A Collection measures one slice, map, channel or library container. It is
// counted at the holder that Label leads to from the object In; with the label
// Inside, the collection is that object. Readers may leave out small strings
// and byte slices. See [snapshot.Shape] for the figures.
type Collection struct {
	In               ObjectID
	Label            LabelID
	Form             FormID
	Consumed         uint32
	Front, Back      uint32
	Length, Capacity int64
}

// A Counter is the word in which a collection keeps its length.
type Counter struct {
	// Collection indexes Graph.Collections.
	Collection int
	Address    uint64
	Length     int64
	// Field is set by [Summarize] to the row that the collection counts in, if there is one.
	Field *snapshot.FieldUsage
}

// A Wait is the goroutines of one function that are blocked on a channel.
type Wait struct {
	Channel ObjectID
	snapshot.Waiters
}

// A Sample is an object with its allocation stack.
type Sample struct {
	Object ObjectID
	// Samples with equal stacks share one slice.
	Stack snapshot.Stack
	// Bytes and Objects are the estimates that this sample stands for.
	Bytes, Objects int64
	// Reachable is set by [Summarize].
	Reachable bool
}
