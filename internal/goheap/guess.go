package goheap

import (
	"reflect"

	"github.com/leakhunt/leakhunt/internal/goheap/gobin"
)

// partAt returns the field or element that holds a byte of t, and the byte's
// offset within that.
func partAt(t *gobin.Type, offset uint64) (*gobin.Type, uint64) {
	if t.Kind == reflect.Array && t.Elem() != nil && t.Elem().Size > 0 {
		return t.Elem(), offset % t.Elem().Size
	}
	for _, f := range t.Fields() {
		if offset-f.Offset < f.Type.Size {
			return f.Type, offset - f.Offset
		}
	}
	return nil, 0
}

// neighbour returns the word that lies delta words from word i of an object. A
// variable's node may be narrower than the variable.
func (w *walker) neighbour(o *object, i uint64, delta int) uint64 {
	i += uint64(delta)
	if o.node == nil {
		return word(o.data, i)
	}
	addr := o.node.addr + i*wordSize
	if o.node.owner != nil {
		return o.node.owner.word(addr)
	}
	if s := w.segmentAt(addr); s != nil {
		return gobin.Word(s.data, addr-s.Start)
	}
	return 0
}

// guess follows a pointer of unknown type. The words around it may show that it
// belongs to an interface or a slice.
func (w *walker) guess(o *object, i, pointer uint64) {
	if before := w.neighbour(o, i, -1); w.binary.Image.Contains(before) && (i == 0 || o.bits(i-1)&1 == 0) {
		t := w.binary.StaticType(before)
		if t == nil {
			_, t = w.binary.Itab(before)
		}
		if s := w.boxed(t); s.kind != slotUnknown {
			w.follow(o, i, pointer, s)
			return
		}
	}
	length, capacity := w.neighbour(o, i, 1), w.neighbour(o, i, 2)
	s, slot := w.heap.find(pointer)
	if s == nil {
		if !w.pointOutside(o.node, pointer, w.untyped, 0) && o.node != nil && looksNative(length, capacity) && w.mapped.holds(pointer, capacity) {
			w.addNative(o.node, pointer, length)
		}
		return
	}
	v, extent := w.untyped, uint64(0)
	// Guessing at a leaf is quicker than waiting for its state, unless it takes a peek.
	if s.noscan && o.node == nil || !isSure(w.stateOf(s, slot)) {
		v, extent = w.guessArray(s, slot, pointer, length, capacity)
		if v == w.untyped && o.node != nil && s.noscan && w.memory.misses < maxPeeks {
			v = w.recognisePlain(s, slot)
		}
	}
	w.point(o.node, pointer, v, extent)
}

// looksNative reports whether two words could be the length and capacity of
// off-heap memory that is worth a holder.
func looksNative(length, capacity uint64) bool {
	const minBytes = 4096
	return length >= minBytes && length <= capacity
}

// guessArray returns the view of an object if the words after a pointer into it
// measure it as a slice's or a string's would.
func (w *walker) guessArray(s *span, slot uint32, pointer, length, capacity uint64) (*view, uint64) {
	offset := pointer - s.object(slot)
	if offset >= s.room() || length > s.room() {
		return w.untyped, 0
	}
	isSlice := length <= capacity && capacity > 0 && capacity <= s.room()-offset
	if s.noscan {
		if isSlice && s.fills(offset+capacity) {
			return w.bytes, capacity
		} else if length > 0 && s.fills(offset+length) {
			return w.text, 0 // no extent, to keep it tentative
		}
		return w.untyped, 0
	}
	if pool := w.poolLocals; pool.owner != "" && offset == 0 && s.bitmap != 0 {
		extent := length * pool.size
		// A Get that finds nothing zeroes the length, though other cores' caches are not empty.
		if length == 0 && s.room() >= 2*pool.size {
			extent = s.room() / pool.size * pool.size
		}
		if w.fit(s, slot, pointer, pool, extent) == fitWhole {
			return pool, extent
		}
	}
	if h := w.headerOf(s, slot); isSlice && h != nil && s.fills(offset+capacity*h.typ.Size) {
		return w.arrayOf(h.typ), capacity * h.typ.Size
	}
	if isSlice && s.bitmap != 0 && offset == 0 && s.fills(s.room()/capacity&^(wordSize-1)*capacity) && w.repeats(s, slot, capacity) {
		return w.elements, 0
	}
	return w.untyped, 0
}

// repeats reports whether a small object's pointer bits could be those of count elements.
func (w *walker) repeats(s *span, slot uint32, count uint64) bool {
	o := w.open(s, slot)
	period, set := s.room()/wordSize/count, o.bits(0)
	return period > 0 && (set>>period^set)&lowBits(period*(count-1)) == 0
}

// recognise returns the view of a heap object that shows by itself what it is, or nil.
func (w *walker) recognise(r ref) *view {
	o := w.open(r.span, r.slot)
	if v := w.recogniseObject(&o); v != nil {
		return v
	}
	if h := w.headerOf(r.span, r.slot); h != nil {
		switch owner := w.mapsByGroup[h.typ]; {
		case owner != nil:
			return w.groupsView(w.mapOf(owner))
		case !known(h.typ):
			return nil
		case r.span.fills(h.typ.Size):
			return w.viewOf(h.typ)
		default:
			return w.arrayOf(h.typ)
		}
	}
	if r.span.fills(w.layout.channel.size) {
		return w.recogniseChannel(r.span.object(r.slot))
	}
	return nil
}

// recogniseObject knows closures and maps, which may also lie on a stack.
func (w *walker) recogniseObject(o *object) *view {
	if v := w.closureOf(word(o.data, 0)); v != nil && o.bits(0)&1 == 0 {
		return v
	}
	return w.recogniseMap(o)
}

// recognisePlain knows the channels and closures that have no pointers.
func (w *walker) recognisePlain(s *span, slot uint32) *view {
	if s.room() >= w.layout.channel.size {
		if v := w.recogniseChannel(s.object(slot)); v != nil {
			return v
		}
	}
	if v := w.closureOf(w.load(s.object(slot))); v != nil {
		return v
	}
	return w.untyped
}

func (w *walker) recogniseChannel(addr uint64) *view {
	l := &w.layout.channel
	elem := w.binary.StaticType(w.load(addr + l.elem.offset))
	if elem == nil || elem.Size != w.load(addr+l.elemBytes.offset)&lowBits(8*l.elemBytes.size) ||
		w.load(addr+l.length.offset) > w.load(addr+l.capacity.offset) {
		return nil
	}
	return w.channelOf(elem)
}
