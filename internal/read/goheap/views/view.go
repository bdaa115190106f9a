package views

import (
	"reflect"

	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
)

// A View is a way to read an object: what each of its pointers leads to, and by
// which steps. Which words are pointers at all is for the collector's own bits
// to say, so a wrong view can misname memory but never lose it.
type View struct {
	ID ID
	// Name is the class's. An object whose view has none is untyped.
	Name string
	// Type is the type of the object, or if Repeat is set of its elements.
	Type *gobin.Type
	Size uint64
	// Shift is the word at which Type starts, if only a part of the object is known.
	Shift uint64
	// Repeat is set for an array of any length. Size is then that of one element.
	Repeat      bool
	HasPointers bool
	// Trusted views are not checked against the object's size and pointer bits.
	Trusted bool
	// Vague views know an object's role but not its type, and yield to any that does.
	Vague bool
	// generic views have stand-ins for type arguments, and yield to the real ones.
	generic bool
	// outlining is set while [Catalog.Outline] fills the view in.
	outlining bool
	// Record is set for a named struct that is not a standard container.
	Record, Closure bool
	// Collection is set for the header of a map or a channel.
	Collection reflect.Kind
	// Owner is set for the runtime's bookkeeping, such as timers. It names the
	// root that the object counts under.
	Owner string

	// Rest labels the pointers that have no slot.
	Rest heapgraph.LabelID
	// Fill makes the slots, by word, and the gauges. See Ready.
	Fill   func(*View)
	Slots  []*Slot
	Gauges []Gauge
	// Bits are the first 64 pointer bits.
	Bits uint64
}

// An ID identifies a view. It is all that the walk stores for an object.
type ID = heapgraph.ClassID

// An object's state is the ID of its view, or Unreached.
const (
	Unreached ID = 0
	// Tentative is set beside an id for as long as a better view may turn up.
	Tentative ID = 1 << 31
)

// IsSure reports whether an object has a view that is not tentative.
func IsSure(state ID) bool { return state != Unreached && state&Tentative == 0 }

// Ready fills the view in. That takes memory in proportion to its size, so it
// waits until an object of that size is at hand.
func (v *View) Ready() *View {
	if fill := v.Fill; fill != nil {
		v.Fill = nil
		fill(v)
	}
	return v
}

// SlotAt returns the slot for a word of an object, or nil. The view must be ready.
func (v *View) SlotAt(word uint64) *Slot {
	switch word, n := word-v.Shift, uint64(len(v.Slots)); {
	case word < n:
		return v.Slots[word]
	case !v.Repeat || n == 0:
		return nil
	case n&(n-1) == 0: // spares a division
		return v.Slots[word&(n-1)]
	default:
		return v.Slots[word%n]
	}
}

// A Slot is one pointer of a view.
type Slot struct {
	Kind  SlotKind
	Label heapgraph.LabelID
	// Target is the view of what it points at, and Extent how many bytes of it.
	Target *View
	Extent uint64
	// other is the target in the second case of a kind that has two.
	other *View
	// Type is an interface's type.
	Type *gobin.Type
	// Reserves is set for a slice that spans a whole mapping, used or not.
	Reserves bool
	// lastType and lastSlot cache Unbox's answer, since an interface mostly
	// holds the type that it held last.
	lastType uint64
	lastSlot *Slot
}

// A SlotKind says how to find the view of what a pointer leads to.
type SlotKind uint8

// The kinds of slot.
const (
	SlotUnknown   SlotKind = iota
	SlotPointer            // also a map or a channel
	SlotSlice              // its length and capacity follow
	SlotString             // its length follows
	SlotAny                // a type comes before it
	SlotInterface          // a method table comes before it
	SlotFunc
	SlotReflect   // the pointer of a reflect.Value
	SlotDirectory // a map's tables, or else its only group
	SlotTrie      // a node of a sync.Map: an entry, or else a branch
)

// Either returns the first or the second target of a slot that has two.
func Either(first bool, s *Slot) *View {
	if first {
		return s.Target
	}
	return s.other
}

// AddsNothing reports whether v cannot improve on an object's state old, so
// that there is no need to check whether it fits.
func (v *View) AddsNothing(old ID, all []*View) bool {
	switch {
	case old == Unreached:
		return false
	case old == v.ID || v.Size == 0:
		return true
	case old&Tentative != 0:
		return old == v.ID|Tentative && v.Vague
	case all[old].generic && !v.generic && !v.Vague && v.Size == all[old].Size && v.Repeat == all[old].Repeat:
		return false
	default: // a struct's first field has its address, and may have its size class
		return v.Repeat || v.Trusted || all[old].Trusted || v.Size <= all[old].Size
	}
}

// Outranks orders tentative views: the one that explains more wins.
func (v *View) Outranks(old *View) bool {
	if v.Size != old.Size {
		return v.Size > old.Size
	}
	return old.Vague && !v.Vague
}

// IsTimer reports whether the view is of a timer, which gets a root of its own while it runs.
func (v *View) IsTimer() bool { return v.Owner == RootTimers }

// IsNotable reports whether objects with this view may have something to measure or to root.
func (v *View) IsNotable() bool {
	return len(v.Gauges) > 0 || v.Fill != nil && v.Trusted || v.IsTimer()
}
