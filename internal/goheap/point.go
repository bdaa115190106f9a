package goheap

import "github.com/leakhunt/leakhunt/internal/goheap/gobin"

// A fit is how well a view explains an object.
type fit uint8

const (
	fitNone  fit = iota
	fitPart      // a field, an element or a stretch of the object
	fitWhole     // the allocator would have made just this object for it
)

// fit checks a view against the object in a slot, for a pointer that covers
// extent bytes.
func (w *walker) fit(s *span, slot uint32, pointer uint64, v *view, extent uint64) fit {
	offset, room := pointer-s.object(slot), s.room()
	if v.size == 0 || offset >= room || v.size > room-offset || extent > room-offset {
		return fitNone
	}
	if v.trusted {
		if offset == 0 || v.repeat && offset%v.size == 0 {
			return fitWhole
		}
		return fitNone
	}
	if s.noscan && v.hasPointers || v.repeat && !s.noscan && !v.hasPointers {
		return fitNone
	}
	whole := s.fills(offset+extent) && s.noscan != v.hasPointers
	if v.repeat {
		whole = whole && offset%v.size == 0
	} else if !s.noscan || s.slotBytes != tinyBytes {
		whole = whole && offset == 0
	}
	if v.hasPointers && !w.bitsAgree(s, slot, offset, v, extent) {
		return fitNone
	}
	if !whole {
		return fitPart
	}
	if s.bitmap == 0 && !s.noscan { // the header has the last word
		if h := w.headerOf(s, slot); h == nil || h.typ.Size%v.size != 0 || !v.repeat && h.typ.Size != v.size {
			return fitPart
		}
	}
	return fitWhole
}

func (w *walker) bitsAgree(s *span, slot uint32, offset uint64, v *view, extent uint64) bool {
	var have uint64
	if s.bitmap != 0 {
		have = bitsAt(s.data[s.bitmap:], (uint64(slot)*s.slotBytes+offset)/wordSize)
	} else {
		o := w.open(s, slot)
		have = o.bits(offset / wordSize)
	}
	return offset%wordSize == 0 && (have^v.ready().bits)&lowBits(max(extent, v.size)/wordSize) == 0
}

// point visits the target of a pointer, and gives it the view if that is the
// best so far. It reports whether the target is Go's memory.
func (w *walker) point(from *node, pointer uint64, v *view, extent uint64) bool {
	page := w.heap.pageAt(pointer)
	if page.isPlain() {
		w.addLeaf(leaf{pointer, extent, v.id})
		return true
	}
	s, slot := w.heap.findIn(page, pointer)
	if s == nil {
		return w.pointOutside(from, pointer, v, extent)
	}
	state := &w.state[s.first+slot]
	if v.addsNothing(*state, w.views) {
		return true
	}
	if better, ok := w.improve(ref{s, slot}, *state, w.views, pointer, v, extent); ok {
		if *state = better; better&tentative == 0 {
			w.typed = push(w.typed, ref{s, slot})
		} else {
			w.pending = push(w.pending, ref{s, slot})
		}
	}
	return true
}

// addsNothing reports whether an object's state stands, whether v fits or not.
func (v *view) addsNothing(old viewID, views []*view) bool {
	switch {
	case old == unreached:
		return false
	case old == v.id || v.size == 0:
		return true
	case old&tentative != 0:
		return old == v.id|tentative && v.vague
	case views[old].generic && !v.generic && !v.vague && v.size == views[old].size && v.repeat == views[old].repeat:
		return false
	default: // a struct's first field has its address, and may have its size class
		return v.repeat || v.trusted || views[old].trusted || v.size <= views[old].size
	}
}

// improve returns an object's state after a pointer with the view v, and
// whether it must be scanned for that.
func (w *walker) improve(r ref, old viewID, views []*view, pointer uint64, v *view, extent uint64) (viewID, bool) {
	f := w.fit(r.span, r.slot, pointer, v, extent)
	if f == fitWhole && !v.vague {
		return v.id, true
	}
	if !isSure(old) {
		if hint := w.hint(r.span, pointer-r.span.object(r.slot), v, f); old == unreached || hint.outranks(views[old&^tentative]) {
			return hint.id | tentative, true
		}
	}
	return old, false
}

// hint returns the view of an object that v does not fully explain. A pointer
// into an object never names the whole, unless it is into an array.
func (w *walker) hint(s *span, offset uint64, v *view, f fit) *view {
	switch {
	case f == fitNone:
		return w.untyped
	case f == fitWhole, v.repeat && offset%v.size == 0:
		return v
	case s.noscan || !v.hasPointers || v.repeat:
		return w.untyped
	default:
		return w.partOf(v, offset)
	}
}

// outranks orders tentative views: the one that explains more wins.
func (v *view) outranks(old *view) bool {
	if v.size != old.size {
		return v.size > old.size
	}
	return old.vague && !v.vague
}

// pointOutside visits a variable on the source's own stack, or a global.
func (w *walker) pointOutside(from *node, pointer uint64, v *view, extent uint64) bool {
	if n := from.stackObject(pointer); n != nil {
		if pointer == n.addr {
			w.typeNode(n, v, extent)
		}
		return true
	}
	for i := range w.globals {
		if w.globals[i].Contains(pointer) {
			w.claim(&w.globals[i], pointer, v, extent)
		}
	}
	return w.binary.Image.Contains(pointer) || w.heap.inArena(pointer)
}

// addNative notes memory outside Go's that a slice points at. A mapped file is
// the kernel's to evict, and is left out.
func (w *walker) addNative(from *node, start, size uint64) {
	if size > 0 && (from == nil || !from.runtime) && w.fileless.holds(start, size) {
		w.natives = append(w.natives, Range{Start: start, End: start + size})
	}
}

// contains reports whether a value of type inner lies at offset in t.
func contains(t *gobin.Type, offset uint64, inner *gobin.Type) bool {
	for depth := 0; t != nil && depth < gobin.MaxNesting; depth++ {
		if offset == 0 && t == inner {
			return true
		}
		t, offset = partAt(t, offset)
	}
	return false
}
