// Package contents opens the objects of a heap graph of any language: their fields, and
// a collection's members. A [Source] supplies what they hold. Without one there are only
// names and pointers.
//
// No value may reach a [snapshot.Snapshot], which is all that is ever saved.
package contents

import (
	"context"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A Visitor is shown each heap that a reader has summarised, before the reader lets it go.
// The zero Visitor asks for nothing.
type Visitor struct {
	// WantsValues asks for a [Heap.Source].
	WantsValues bool
	// Visit must keep no part of the heap.
	Visit func(context.Context, *snapshot.Snapshot, *Heap) error
}

// A Heap is a graph with the means to look into its objects. It is not safe for concurrent use.
type Heap struct {
	Graph *heapgraph.Graph
	// Address reports false for what lies outside the heap.
	Address func(heapgraph.ObjectID) (uint64, bool)
	// Moving is set if the collector moves objects, so that an address does not last.
	Moving bool
	// Source is nil unless values were asked for.
	Source Source
	// Caveat is a sentence on how far the values can be trusted, if one is needed.
	Caveat string
}

// A Source reads one language's objects. Its methods report false for an object
// that it cannot read, which is then shown by its edges.
type Source interface {
	// Object returns what an object holds.
	Object(heapgraph.ObjectID) (Value, bool)
	// Members returns the members that lie within the object itself, as in an array of structs.
	Members(heapgraph.ObjectID) (iter.Seq[Value], bool)
	// MemberAt returns the one of those at a slot, with its index. It reports false for an empty slot.
	MemberAt(heapgraph.Slot) (member Value, index int, ok bool)
}

// NoObject is the Object of a value that leads to none.
const NoObject = ^heapgraph.ObjectID(0)

// MaxTextBytes is how much of a string is read: a long URL fits.
const MaxTextBytes = 512

// A Value is a field, an element or an object.
type Value struct {
	// Name is a field's, or "[3]" for an element.
	Name, Type string
	Kind       Kind
	// Text is raw, and must pass [Printable] on its way out. Cut is set if there was more.
	Text string
	Cut  bool
	// Secret is set by [MarkSecrets].
	Secret bool
	// Number is an integer's value, or a time's seconds since 1970. OwnClock is set for a time that
	// the process took from its own clock.
	Number   int64
	OwnClock bool
	// Object is the one that the value is, or points at.
	Object heapgraph.ObjectID
	// Global is set for a pointer to a global, which belongs to no one member.
	Global bool
	// Parts yields fields or members, reading them only then. It is nil for a value without any.
	Parts iter.Seq[Value]
	// Identity recognises a member in a later snapshot. It is zero if nothing does.
	Identity uint64
}

// Kind says what a value's Text and Parts are.
type Kind uint8

// The kinds.
const (
	Plain  Kind = iota // Text is a number, "nil" or the like
	String             // Text is a string, or bytes that are text
	Peer               // Text is the other end of a connection, whose fields are the Parts
	Record             // Parts are fields
	List               // Parts are members; Text may give their number
	Entry              // Parts are the key and the value of a map's member
)

// Scalar returns a plain value.
func Scalar(text string) Value { return Value{Text: text, Object: NoObject} }

// Named returns the value under a name.
func (v Value) Named(name string) Value {
	v.Name = name
	return v
}

// Shown returns Text as it may be printed, with a string in quotes.
func (v Value) Shown() string {
	text := Printable(v.Text)
	if v.Kind == String {
		text = `"` + text + `"`
	}
	if v.Cut {
		text += "..."
	}
	return text
}

// Printable escapes, as Go's source would, whatever a terminal might obey or hide.
func Printable(text string) string {
	quoted := strconv.Quote(text)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

// Index returns the name of an element.
func Index(i int) string { return "[" + strconv.Itoa(i) + "]" }

// IsZero reports whether a value without parts is what a new field would hold.
func (v Value) IsZero() bool {
	return v.Text == "" || v.Kind == Plain && slices.Contains([]string{"0", "false", "nil", "null", "0001-01-01T00:00:00Z"}, v.Text)
}
