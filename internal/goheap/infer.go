package goheap

import (
	"reflect"
	"slices"

	"github.com/leakhunt/leakhunt/internal/goheap/gobin"
	"github.com/leakhunt/leakhunt/internal/symbol"
)

// Inference looks for the only descriptor that fits an object's size, pointer
// bits and pointees. Evidence is counted in points.
const (
	// pointsSize is for a pointee of the right size, or of the right kind.
	pointsSize = 1
	// pointsType is for a pointee that is known to have just the declared type.
	pointsType = 4
	// impossible outweighs all evidence.
	impossible = -1 << 20
	// maxInferDepth is how many pointers are followed from a candidate.
	maxInferDepth = 2
	// settledAfter is how many objects of one shape must go one way before the
	// rest are spared the search.
	settledAfter = 32
)

type shapeKey struct{ size, bits uint64 }

// A shape is what is known about the objects of one size and pointer bits.
type shape struct {
	candidates []*view
	// last is the latest answer, perhaps nil, and streak how often it came in a row.
	last   *view
	streak int
	// searches bounds the time that a heap of mixed lookalikes can take.
	searches int
}

const maxSearches = 1 << 12

// inferHeap tries the objects that are still untyped, referrers first.
func (w *walker) inferHeap() {
	for i := 0; i < len(w.unknown) && !w.cancelled(); i++ {
		r := w.unknown[i]
		state := &w.state[r.span.first+r.slot]
		if *state&tentative == 0 || r.span.bitmap == 0 {
			continue
		}
		var v *view
		switch hint := w.views[*state&^tentative]; {
		case hint == w.mapOf(nil):
			o := w.open(r.span, r.slot)
			v = w.inferMap(&o)
		case !hint.vague && !hint.repeat:
			v = w.inferStruct(r, hint)
		}
		if v != nil {
			*state = v.id
			w.typed = append(w.typed, r)
			w.settle()
		}
	}
	w.unknown = nil
}

func (w *walker) inferStruct(r ref, hint *view) *view {
	s, o := r.span, w.open(r.span, r.slot)
	key := shapeKey{s.slotBytes, o.bits(0)}
	sh := w.shapes[key]
	if sh == nil {
		sh = &shape{candidates: w.candidates(s.slotBytes-uint64(s.slack), s.slotBytes, key.bits)}
		w.shapes[key] = sh
	}
	score := func(v *view) int {
		if hint.typ != nil && !contains(v.typ, hint.shift*wordSize, hint.typ) {
			return impossible
		}
		points := w.match(v, &o, 0)
		if w.binary.Mentioned(v.typ) {
			points += pointsSize
		}
		return points
	}
	if sh.streak >= settledAfter || sh.searches >= maxSearches {
		if sh.last != nil && score(sh.last) > pointsSize {
			return sh.last
		}
		if sh.searches >= maxSearches {
			return nil
		}
	}
	sh.searches++
	v, _ := best(sh.candidates, score)
	if v != sh.last {
		sh.last, sh.streak = v, 0
	}
	sh.streak++
	return v
}

// candidates returns the structs within a range of sizes that have the given pointer bits.
func (w *walker) candidates(above, upTo, bits uint64) []*view {
	var views []*view
	for _, t := range w.binary.Structs(above, upTo) {
		if t.HasPointers && bitsAt(t.Mask(), 0) == bits && known(t) && !t.IsClosure() && w.mapsByGroup[t] == nil && !isSliceHeader(t) {
			views = append(views, w.viewOf(t))
		}
	}
	return views
}

// isSliceHeader reports whether t is the standard library's picture of a slice,
// which would fit any slice that has escaped.
func isSliceHeader(t *gobin.Type) bool {
	return t.Size == 3*wordSize && len(t.Fields()) == 3 && t.Fields()[0].Type.Kind == reflect.UnsafePointer &&
		t.Fields()[1].Type.Kind == reflect.Int && t.Fields()[2].Type.Kind == reflect.Int
}

// best returns the view that has more points than any other, if it has no fewer
// than none. Of a struct and one that starts with it, the first is true of both.
func best(views []*view, score func(*view) int) (winner *view, points int) {
	points = -1
	for _, v := range views {
		switch p := score(v); {
		case p < points:
		case p > points:
			winner, points = v, p
		case winner == nil || v.typ == nil:
			winner = nil
		case contains(winner.typ, 0, v.typ):
			winner = v
		case !contains(v.typ, 0, winner.typ):
			winner = nil
		}
	}
	return winner, points
}

// inferMap finds the type of a map whose only group is too small to have a header.
func (w *walker) inferMap(header *object) *view {
	addr, _ := w.firstGroup(header)
	s, slot := w.heap.find(addr)
	if s == nil || s.bitmap == 0 {
		return nil
	}
	o := w.open(s, slot)
	key := shapeKey{s.slotBytes + 1, o.bits(0)} // no struct has this size
	sh := w.shapes[key]
	if sh == nil {
		sh = &shape{}
		for _, t := range w.binary.Maps() {
			if g := t.Group(); s.fills(g.Size) && bitsAt(g.Mask(), 0) == key.bits && !w.mapOf(t).vague && !slices.Contains(sh.candidates, w.mapOf(t)) {
				sh.candidates = append(sh.candidates, w.mapOf(t))
			}
		}
		w.shapes[key] = sh
	}
	if sh.searches++; sh.searches > maxSearches {
		return nil
	}
	v, _ := best(sh.candidates, func(v *view) int { return w.match(w.groupsView(v), &o, 0) })
	return v
}

// match weighs the evidence that an object is what v says.
func (w *walker) match(v *view, o *object, depth int) int {
	const maxWords = 64
	points := 0
	for i, s := range v.ready().slots[:min(len(v.slots), maxWords)] {
		if s != nil {
			if points += w.matchSlot(s, o, uint64(i), depth); points < impossible/2 {
				return impossible
			}
		}
	}
	return points
}

func (w *walker) matchSlot(s *slot, o *object, i uint64, depth int) int {
	pointer, length := word(o.data, i), word(o.data, i+1)
	switch s.kind {
	case slotPointer:
		return w.matchTarget(pointer, s.target, s.extent, depth)
	case slotSlice:
		capacity := word(o.data, i+2)
		if length > capacity || capacity >= maxAddress || pointer == 0 && capacity != 0 {
			return impossible
		}
		return w.matchTarget(pointer, s.target, capacity*s.target.size, depth)
	case slotString:
		if length >= maxAddress || pointer == 0 && length != 0 || pointer != 0 && length == 0 && s.target == w.text && w.heap.spanAt(pointer) != nil {
			return impossible
		}
		return min(w.matchTarget(pointer, s.target, length*s.target.size, depth), pointsSize)
	case slotAny, slotInterface:
		return w.matchInterface(s, word(o.data, i-1), pointer)
	case slotTrie:
		v := w.trieNode(s, pointer)
		return w.matchTarget(pointer, v, v.size, depth)
	case slotFunc:
		entry := word(w.binary.Bytes(pointer, wordSize), 0) | w.load(pointer)
		if w.binary.IsEntry(entry) {
			return pointsSize
		} else if entry != 0 {
			return impossible
		}
	}
	return 0
}

func (w *walker) matchInterface(s *slot, typeWord, pointer uint64) int {
	switch {
	case typeWord == 0 && pointer == 0:
		return 0
	case s.kind == slotAny:
		if w.binary.StaticType(typeWord) != nil {
			return pointsSize
		}
	case w.mapped.holds(typeWord, wordSize) && !w.heap.inArena(typeWord):
		if iface, _ := w.binary.Itab(typeWord); iface == s.typ {
			return pointsType
		}
	}
	return impossible
}

func (w *walker) matchTarget(pointer uint64, v *view, extent uint64, depth int) int {
	s, slot := w.heap.find(pointer)
	if s == nil || v.size == 0 {
		return 0
	}
	state := w.stateOf(s, slot)
	have := w.views[state&^tentative]
	f := w.fit(s, slot, pointer, v, extent)
	switch {
	case f == fitNone && v.repeat && !v.hasPointers && !s.noscan && extent <= s.room():
		return -pointsSize // an array inside a struct
	case f == fitNone:
		return impossible
	case state == v.id && !s.noscan:
		return pointsType
	case have == w.mapOf(nil):
		if v.collection == reflect.Map {
			return pointsSize
		}
		return impossible
	case isSure(state) && !s.noscan:
		if have.typ != nil && v.typ != nil && contains(have.typ, (pointer-s.object(slot))%have.size, v.typ) {
			return pointsSize
		}
		return impossible
	case v.trusted: // a map or a channel would have been recognised
		return w.matchChannel(s, pointer, v)
	case f == fitPart:
		return 0
	case s.noscan || depth == maxInferDepth:
		return pointsSize
	}
	o := w.open(s, slot)
	return pointsSize + min(w.match(v, &o, depth+1), pointsType-pointsSize)
}

func (w *walker) matchChannel(s *span, pointer uint64, v *view) int {
	switch {
	case v.vague:
		return 0
	case s.noscan && w.memory.misses >= maxPeeks:
		return 0
	case s.noscan && w.recogniseChannel(pointer) == v:
		return pointsType
	default:
		return impossible
	}
}

// inferOutside types a struct that is not in the heap. Its descriptor may be
// missing from the binary, and then the best match is only a lookalike; so it
// takes a pointee's very type, and two unless the code in question is in the
// candidate's package.
func (w *walker) inferOutside(candidates []*view, o *object, function string) *view {
	pkg, _ := symbol.Split(function)
	v, points := best(candidates, func(v *view) int {
		if !v.typ.Named {
			return impossible
		}
		return w.match(v, o, maxInferDepth)
	})
	if v != nil && (points >= 2*pointsType || points >= pointsType && v.typ.Package == pkg) {
		return v
	}
	return nil
}
