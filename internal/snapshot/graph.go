package snapshot

import (
	"cmp"
	"slices"
	"time"
)

// A Graph summarises a heap's object graph. The objects are gone: what is left
// is paths, sizes, counts and shapes, bounded in size.
type Graph struct {
	// AllocatedBytes counts garbage too; ReachableBytes does not. TypedBytes is
	// the part of ReachableBytes whose type is known.
	AllocatedBytes int64 `json:"allocated_bytes"`
	ReachableBytes int64 `json:"reachable_bytes"`
	TypedBytes     int64 `json:"typed_bytes"`
	// Objects counts the reachable objects.
	Objects int64 `json:"objects"`
	// Coverage is the share of the heap that was read, from 0 to 1. Garbage that
	// was read and found unreachable is no gap.
	Coverage float64 `json:"coverage"`
	// Approximate is set when the process ran while it was being read, or the
	// input was cut short.
	Approximate bool `json:"approximate,omitempty"`
	// Pause is how long the process was stopped.
	Pause time.Duration `json:"pause_ns,omitempty"`
	// CutoffBytes is the size under which a holder may have been summed into a
	// [StepOther] node. An absent holder is unknown up to this size, not zero.
	CutoffBytes int64 `json:"cutoff_bytes,omitempty"`

	// Fields is what growth is judged by, in the order of its keys. It has every collection.
	Fields []*FieldUsage `json:"fields"`
	// PollTimes are when the lengths in [FieldUsage.Polled] were read, since the graph before.
	PollTimes []time.Time `json:"poll_times,omitempty"`
	// Holders are the roots of the tree of shortest paths, largest first. Every
	// reachable object counts under exactly one node.
	Holders []*Holder `json:"holders"`
	// Dominators is the dominator tree with siblings of one type merged,
	// largest first.
	Dominators []*Dominator `json:"dominators,omitempty"`
	// NoDominators is set when Dominators and the histogram's retained sizes were
	// left out to save time, as in the middle of a series of large heaps.
	NoDominators bool `json:"no_dominators,omitempty"`
	// Histogram lists memory by type, largest first.
	Histogram []TypeUsage `json:"histogram,omitempty"`
	// Types describes by name the types that Holders mention, and the types of
	// their fields.
	Types map[string]Type `json:"types,omitempty"`
	// Modules are those that a Go program was built from.
	Modules []Module `json:"modules,omitempty"`
	// Starts has the go statement that started most of a [StepGoroutine]'s goroutines, by its Name.
	Starts map[string]Stack `json:"starts,omitempty"`
	// Defers has, in the same way, the defer statement that most of them have run in a loop.
	Defers map[string]Stack `json:"defers,omitempty"`

	// Focus has the collections that were to be looked at closely.
	Focus []Focus `json:"focus,omitempty"`
	// Mechanisms has an entry for each [Focus] whose code was read.
	Mechanisms []Mechanism `json:"mechanisms,omitempty"`
	// Schedules has an entry for each of those that has a remover.
	Schedules []Schedule `json:"schedules,omitempty"`
	// Sleepers are the larger groups of goroutines that are blocked, with what will wake them. Like
	// Mechanisms and Schedules, they are read only for a snapshot that was given a [Focus].
	Sleepers []Sleepers `json:"sleepers,omitempty"`
}

// A Module is a Go module at one version.
type Module struct {
	Path    string `json:"path"`
	Version string `json:"version,omitempty"`
}

// A Step is one hop of a path, with indexes and keys erased. Steps never name
// the insides of the language's own containers.
type Step struct {
	Kind StepKind `json:"kind"`
	// Owner is the struct or class of a field ("leveldb.Batch"), or the function
	// of a local or captured variable.
	Owner string `json:"owner,omitempty"`
	// Name is the field, variable, global ("main.cache") or goroutine function.
	// A variable whose name was stripped has none.
	Name string `json:"name,omitempty"`
}

// StepKind says what a [Step] goes through.
type StepKind string

// The kinds of step. The first four start a path.
const (
	StepGlobal    StepKind = "global"    // a global variable or static field
	StepGoroutine StepKind = "goroutine" // the goroutines or threads that run one function
	StepRuntime   StepKind = "runtime"   // timers, finalizers and other bookkeeping
	StepWeak      StepKind = "weak"      // what the collector may free: abandoned pools, weak and soft references
	StepLocal     StepKind = "local"
	StepCapture   StepKind = "capture" // a closure's variable, or a method value's receiver
	StepField     StepKind = "field"
	StepElement   StepKind = "element" // the elements or values of a collection
	StepKey       StepKind = "key"     // the keys of a map or the members of a set
	StepUnknown   StepKind = "unknown" // a pointer in an object of unknown type
	StepOther     StepKind = "other"   // the sum of the siblings under the cut-off
)

// String returns the step as paths show it.
func (s Step) String() string {
	switch s.Kind {
	case StepElement:
		return "[]"
	case StepKey:
		return "[key]"
	case StepUnknown:
		return "?"
	case StepOther:
		return "(other)"
	default:
		if s.Owner == "" || s.Name == "" {
			return s.Owner + s.Name
		}
		return s.Owner + "." + s.Name
	}
}

// Compare orders steps.
func (s Step) Compare(other Step) int {
	switch {
	case s.Kind != other.Kind:
		return cmp.Compare(s.Kind, other.Kind)
	case s.Owner != other.Owner:
		return cmp.Compare(s.Owner, other.Owner)
	}
	return cmp.Compare(s.Name, other.Name)
}

// IsMember reports whether the step leads to a collection's elements or keys.
func (s Step) IsMember() bool { return s.Kind == StepElement || s.Kind == StepKey }

// IsVariable reports whether the step is a field or a global: a place that lasts.
func (s Step) IsVariable() bool { return s.Kind == StepField || s.Kind == StepGlobal }

// A Root is what a path starts from, where the runtime keeps it.
type Root int

// The roots.
const (
	RootNone Root = iota
	RootTimers
	RootFinalizers  // and cleanups
	RootBookkeeping // nothing there is the user's to change
	RootReused      // it is as large as its use once was, and grows only with something else
	RootCollectable // the collector may free it
	RootUnseen      // something holds it, and the dump does not show what
)

// runtimeRoots has the names that the heap readers give to the runtime's roots.
var runtimeRoots = map[string]Root{
	"runtime timers": RootTimers, "finalizers": RootFinalizers, "cleanups": RootFinalizers, "runtime": RootBookkeeping,
	"goroutine records, kept for reuse": RootReused, "references that the dump leaves out": RootUnseen,
}

// Root says which of the runtime's roots a step is.
func (s Step) Root() Root {
	switch s.Kind {
	case StepWeak:
		return RootCollectable
	case StepRuntime:
		return runtimeRoots[s.Name]
	default:
		return RootNone
	}
}

// A Holder stands for all the references that share one path, and for the
// objects that were first reached through them. Siblings differ in their Step.
type Holder struct {
	Step
	// Type is the type with the most bytes among the objects pointed at, without
	// a leading "*". For a closure it is the function's name.
	Type string `json:"type,omitempty"`
	// Refs counts the instances of this field, element or goroutine. It is 1 for
	// a field of a singleton, however much that field holds.
	Refs int64 `json:"refs"`
	// Objects and ShallowBytes count this node alone, with a container's insides
	// and every link of a chain.
	Objects      int64 `json:"objects,omitempty"`
	ShallowBytes int64 `json:"shallow_bytes,omitempty"`
	// Bytes counts the heap of this node and all below it.
	Bytes int64 `json:"bytes"`
	// RetainedBytes is the part of Bytes that cutting these references alone
	// would free.
	RetainedBytes int64 `json:"retained_bytes,omitempty"`
	// NativeBytes (off-heap memory that is pointed at) and StackBytes also count
	// this node and all below it. They are not part of Bytes.
	NativeBytes int64 `json:"native_bytes,omitempty"`
	StackBytes  int64 `json:"stack_bytes,omitempty"`
	// Recursive is set when deeper repeats of this step were folded into it, as
	// in a tree.
	Recursive bool `json:"recursive,omitempty"`
	// StepsInside is set for a field of a general-purpose container. It counts the steps from the
	// field that has the container, which is [FieldKey.In].
	StepsInside int `json:"steps_inside,omitempty"`
	// Shape is set when the objects are collections.
	Shape *Shape `json:"shape,omitempty"`
	// CoHolders are the other paths that point at this node's objects, most
	// references first.
	CoHolders []CoHolder `json:"co_holders,omitempty"`
	// Sites are the largest allocation stacks of this node's own objects.
	Sites    []Site    `json:"sites,omitempty"`
	Children []*Holder `json:"children,omitempty"`
}

// Is reports whether the objects are collections of one of the kinds.
func (h *Holder) Is(kinds ...ShapeKind) bool {
	return h.Shape != nil && slices.Contains(kinds, h.Shape.Kind)
}

// A CoHolder is a second owner of a holder's objects.
type CoHolder struct {
	// Step is the last field or global of the other path or, for a path that
	// starts on a stack and fans out there, the goroutine.
	Step
	Refs int64 `json:"refs"`
}

// A Shape sums the collections at one holder.
type Shape struct {
	Kind ShapeKind `json:"kind"`
	// Key and Element are declared types, without a leading "*".
	Key     string `json:"key,omitempty"`
	Element string `json:"element,omitempty"`
	// Count is the number of collections; Length and Capacity are sums.
	Count    int64 `json:"count"`
	Length   int64 `json:"length"`
	Capacity int64 `json:"capacity,omitempty"`
	// Longest is the length of the longest of several. See [Shape.LongestLength].
	Longest int64 `json:"longest,omitempty"`
	// Unlimited is set for a queue whose own capacity says that it has no bound.
	Unlimited bool `json:"unlimited,omitempty"`
	// Limited is set for a slice whose Capacity is the most that its owner allows.
	Limited bool `json:"limited,omitempty"`
	// Consumed counts slots before the first element: those that a slice has
	// moved past, or that a ring has emptied.
	Consumed int64 `json:"consumed,omitempty"`
	// Front and Back are hashes of where the first and last members lie, or zero.
	// Both change over time in a queue that is being read. Of several collections,
	// they describe the one with most members, or else always the same one.
	Front uint32 `json:"front,omitempty"`
	Back  uint32 `json:"back,omitempty"`
	// Waiters are the goroutines blocked on these channels.
	Waiters []Waiters `json:"waiters,omitempty"`
}

// LongestLength returns the length of the longest collection or, where that is not known, their mean.
func (s *Shape) LongestLength() int64 { return max(s.Longest, s.Length/max(s.Count, 1)) }

// AddWaiters counts more goroutines that wait.
func (s *Shape) AddWaiters(w Waiters) {
	i := slices.IndexFunc(s.Waiters, func(known Waiters) bool { return known.Function == w.Function && known.Sending == w.Sending })
	if i < 0 {
		s.Waiters = append(s.Waiters, w)
	} else {
		s.Waiters[i].Count += w.Count
	}
}

// ShapeKind is a collection's structure.
type ShapeKind string

// The kinds of shape.
const (
	ShapeSlice   ShapeKind = "slice"
	ShapeBytes   ShapeKind = "bytes" // Length counts bytes
	ShapeMap     ShapeKind = "map"
	ShapeChannel ShapeKind = "channel"
	ShapeQueue   ShapeKind = "queue"  // a library type that exists to feed a consumer
	ShapeList    ShapeKind = "list"   // a linked list, or any chain or tree of one type
	ShapePool    ShapeKind = "pool"   // keeps objects for reuse, and drops those that lie idle through two collections
	ShapeHandle  ShapeKind = "handle" // owns native memory; Length is its own count of bytes
)

// Waiters counts the goroutines of one function that wait on a channel.
type Waiters struct {
	// Function is the Name of their [StepGoroutine].
	Function string `json:"function"`
	Sending  bool   `json:"sending,omitempty"`
	Count    int64  `json:"count"`
}

// A Type describes what a type can do. It holds names only.
type Type struct {
	Role Role `json:"role,omitempty"`
	// Package is the import path, or a JVM package.
	Package string `json:"package,omitempty"`
	// Methods has both receivers' methods, or an interface's.
	Methods []string `json:"methods,omitempty"`
	Fields  []Field  `json:"fields,omitempty"`
}

// A Field is a member of a struct or class. Its Type has no leading "*".
type Field struct {
	Name string `json:"name"`
	Type string `json:"type,omitempty"`
}

// Role is what a value of a type is for.
type Role string

// The roles.
const (
	RoleData      Role = ""
	RoleFunc      Role = "func" // func types, closures, method values, lambdas
	RoleChannel   Role = "channel"
	RoleInterface Role = "interface" // with at least one method: `any` is data
	RoleMetadata  Role = "metadata"  // class objects
	RoleLoader    Role = "class-loader"
	RolePerThread Role = "per-thread" // a thread-local variable, or a thread's table of them
)

// A Dominator stands for the objects of one type whose immediate dominators
// are the objects of its parent.
type Dominator struct {
	Type          string       `json:"type"`
	Objects       int64        `json:"objects"`
	ShallowBytes  int64        `json:"shallow_bytes"`
	RetainedBytes int64        `json:"retained_bytes"`
	Children      []*Dominator `json:"children,omitempty"`
}

// TypeUsage is one row of the histogram.
type TypeUsage struct {
	Type         string `json:"type"`
	Objects      int64  `json:"objects"`
	ShallowBytes int64  `json:"shallow_bytes"`
	// RetainedBytes counts once whatever an object of this type dominates.
	RetainedBytes int64 `json:"retained_bytes"`
	// Paths are the main ways from the roots to these objects.
	Paths []TypePath `json:"paths,omitempty"`
}

// A TypePath counts one type's objects at the end of one path.
type TypePath struct {
	Steps        []Step `json:"steps"`
	Objects      int64  `json:"objects"`
	ShallowBytes int64  `json:"shallow_bytes"`
}

// HolderAt returns the node at the end of a path from the roots, or an empty one if there is none.
func HolderAt(roots []*Holder, path []Step) *Holder {
	at := &Holder{Children: roots}
	for _, step := range path {
		i := slices.IndexFunc(at.Children, func(h *Holder) bool { return h.Step == step })
		if i < 0 {
			return &Holder{}
		}
		at = at.Children[i]
	}
	return at
}
