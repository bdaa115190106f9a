// Package infer says what an object is when no declared type does. It checks a view
// against an object, recognises maps, channels and closures by their contents, and
// searches the executable's type descriptors for the only one that fits.
package infer

import (
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/read/goheap/spans"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
)

// A Judge says what an object could be. It changes nothing in the set.
type Judge struct {
	*objects.Set
	// stateOf returns a heap object's state while the walk is under way.
	stateOf func(*spans.Span, uint32) views.ID
	shapes  map[shapeKey]*shape
}

// NewJudge returns a judge that learns the state of heap objects from stateOf.
func NewJudge(all *objects.Set, stateOf func(s *spans.Span, slot uint32) views.ID) *Judge {
	return &Judge{Set: all, stateOf: stateOf, shapes: map[shapeKey]*shape{}}
}

// A fit is how well a view explains an object.
type fit uint8

const (
	fitNone  fit = iota
	fitPart      // a field, an element or a part of the object
	fitWhole     // the allocator would have made just this object for it
)

// fit checks a view against the object in a slot, for a pointer that covers
// extent bytes.
func (j *Judge) fit(s *spans.Span, slot uint32, pointer uint64, v *views.View, extent uint64) fit {
	offset, room := pointer-s.Object(slot), s.Room()
	if v.Size == 0 || offset >= room || v.Size > room-offset || extent > room-offset {
		return fitNone
	}
	if v.Trusted {
		if offset == 0 || v.Repeat && offset%v.Size == 0 {
			return fitWhole
		}
		return fitNone
	}
	if s.Noscan && v.HasPointers || v.Repeat && !s.Noscan && !v.HasPointers {
		return fitNone
	}
	whole := s.Fills(offset+extent) && s.Noscan != v.HasPointers
	if v.Repeat {
		whole = whole && offset%v.Size == 0
	} else if !s.Noscan || s.SlotBytes != spans.TinyBytes {
		whole = whole && offset == 0
	}
	if v.HasPointers && !j.bitsAgreeInHeap(s, slot, offset, v, extent) {
		return fitNone
	}
	if !whole {
		return fitPart
	}
	if s.Bitmap == 0 && !s.Noscan { // the type in the allocator's header decides
		if h := j.HeaderOf(s, slot); h == nil || h.Type.Size%v.Size != 0 || !v.Repeat && h.Type.Size != v.Size {
			return fitPart
		}
	}
	return fitWhole
}

func (j *Judge) bitsAgreeInHeap(s *spans.Span, slot uint32, offset uint64, v *views.View, extent uint64) bool {
	var have uint64
	if s.Bitmap != 0 {
		have = mem.BitsAt(s.PointerBits(), (uint64(slot)*s.SlotBytes+offset)/mem.WordSize)
	} else {
		o := j.Open(s, slot)
		have = o.Bits(offset / mem.WordSize)
	}
	return offset%mem.WordSize == 0 && (have^j.Views.Outline(v).Bits)&mem.LowBits(max(extent, v.Size)/mem.WordSize) == 0
}

// Improve returns an object's new state once a pointer with the view v is found
// to lead to it, and whether the object must be scanned with that state.
func (j *Judge) Improve(r objects.Ref, old views.ID, all []*views.View, pointer uint64, v *views.View,
	extent uint64) (views.ID, bool) {
	f := j.fit(r.Span, r.Slot, pointer, v, extent)
	if f != fitNone && !v.Trusted {
		v.Ready()
	}
	if f == fitWhole && !v.Vague {
		return v.ID, true
	}
	if !views.IsSure(old) {
		if hint := j.hint(r.Span, pointer-r.Span.Object(r.Slot), v, f); old == views.Unreached ||
			hint.Outranks(all[old&^views.Tentative]) {
			return hint.ID | views.Tentative, true
		}
	}
	return old, false
}

// hint returns the view of an object that v does not fully explain. A pointer
// into an object never names the whole, unless it is into an array.
func (j *Judge) hint(s *spans.Span, offset uint64, v *views.View, f fit) *views.View {
	switch {
	case f == fitNone:
		return j.Views.Untyped
	case f == fitWhole, v.Repeat && offset%v.Size == 0:
		return v
	case s.Noscan || !v.HasPointers || v.Repeat:
		return j.Views.Untyped
	default:
		return j.Views.PartOf(v, offset)
	}
}
