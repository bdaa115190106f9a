package infer

import (
	"math/bits"
	"reflect"
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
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
	candidates []*views.View
	// last is the latest answer, perhaps nil, and streak how often it came in a row.
	last   *views.View
	streak int
	// searches bounds the time that a heap of mixed lookalikes can take.
	searches int
}

const maxSearches = 1 << 12

// Object returns the only type that fits a heap object, or nil. The hint is
// its tentative view.
func (j *Judge) Object(r objects.Ref, hint *views.View) *views.View {
	switch {
	case r.Span.Bitmap == 0: // a larger object has its type with it
		return nil
	case hint == j.Views.MapOf(nil):
		o := j.Open(r.Span, r.Slot)
		return j.inferMap(&o)
	case !hint.Vague && !hint.Repeat:
		return j.inferStruct(r, hint)
	default:
		return nil
	}
}

func (j *Judge) inferStruct(r objects.Ref, hint *views.View) *views.View {
	s, o := r.Span, j.Open(r.Span, r.Slot)
	key := shapeKey{s.SlotBytes, o.Bits(0)}
	sh := j.shapes[key]
	if sh == nil {
		sh = &shape{candidates: j.Views.Candidates(s.SlotBytes-uint64(s.Slack), s.SlotBytes, key.bits)}
		j.shapes[key] = sh
	}
	score := func(v *views.View) int {
		if hint.Type != nil && !views.Contains(v.Type, hint.Shift*mem.WordSize, hint.Type) {
			return impossible
		}
		points := j.match(v, &o, 0)
		if j.Binary.Mentioned(v.Type) {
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

// inferMap finds the type of a map whose only group is too small to have a header.
func (j *Judge) inferMap(header *objects.Object) *views.View {
	addr, _ := j.firstGroup(header)
	s, slot := j.Heap.Find(addr)
	if s == nil || s.Bitmap == 0 {
		return nil
	}
	o := j.Open(s, slot)
	key := shapeKey{s.SlotBytes + 1, o.Bits(0)} // the odd size keeps these keys apart from inferStruct's
	sh := j.shapes[key]
	if sh == nil {
		sh = &shape{}
		for _, t := range j.Binary.Maps() {
			if g := t.Group(); s.Fills(g.Size) && mem.BitsAt(g.Mask(), 0) == key.bits && !j.Views.MapOf(t).Vague &&
				!slices.Contains(sh.candidates, j.Views.MapOf(t)) {
				sh.candidates = append(sh.candidates, j.Views.MapOf(t))
			}
		}
		j.shapes[key] = sh
	}
	if sh.searches++; sh.searches > maxSearches {
		return nil
	}
	v, _ := best(sh.candidates, func(v *views.View) int { return j.match(j.Views.GroupsView(v), &o, 0) })
	return v
}

// Outside types a struct that is not in the heap, and has at least leastBytes of o. Its descriptor may be
// missing from the binary, and then the best match is only a lookalike. So it needs the evidence of two
// pointees with exactly the declared type, or of one if function is in the candidate's package.
func (j *Judge) Outside(o *objects.Object, leastBytes uint64, function string) *views.View {
	var candidates []*views.View
	for _, clue := range j.clues(o) {
		for size := max(leastBytes, (clue.Word+1)*mem.WordSize); size <= o.Size; size += mem.WordSize {
			for _, v := range j.Views.CandidatesWith(size, o.Bits(0)&mem.LowBits(size/mem.WordSize), clue) {
				if v.Type.Named && !slices.Contains(candidates, v) {
					candidates = append(candidates, v)
				}
			}
		}
	}
	pkg, _ := symbol.Split(function)
	v, points := best(candidates, func(v *views.View) int { return j.match(v, o, maxInferDepth) })
	if v == nil || points < pointsType || points < 2*pointsType && v.Type.Package != pkg {
		return nil
	}
	return v
}

// clues lists the words of o that lead to something of a known type.
func (j *Judge) clues(o *objects.Object) (clues []gobin.Clue) {
	for set := o.Bits(0); set != 0; set &= set - 1 {
		word := uint64(bits.TrailingZeros64(set))
		if before := mem.Word(o.Data, word-1); j.Copy.Mapped.Holds(before, mem.WordSize) && !j.Heap.InArena(before) {
			if iface, _ := j.Binary.Itab(before); iface != nil {
				clues = append(clues, gobin.Clue{Word: word, Target: iface.Addr})
				continue
			}
		}
		s, slot := j.Heap.Find(mem.Word(o.Data, word))
		if s == nil {
			continue
		}
		state := j.stateOf(s, slot)
		v := j.Views.Of(state)
		switch {
		case v == j.Views.MapOf(nil):
			clues = append(clues, gobin.Clue{Word: word, Target: gobin.SomeMap})
		case v.Collection == reflect.Map:
			v = j.Views.GroupsView(v)
		case views.IsSure(state), s.Noscan && s.Room() >= j.Copy.Layout.Channel.Size: // it may be a channel
			clues = append(clues, gobin.Clue{Word: word, Target: gobin.SomeObject})
		}
		if views.IsSure(state) && v.Type != nil {
			clues = append(clues, gobin.Clue{Word: word, Target: v.Type.Addr})
		}
	}
	return clues
}

// Local types a variable on the stack of a function, or returns nil. It prefers
// the types that the function itself declares.
func (j *Judge) Local(n *objects.Node, function gobin.Func, fullName string) *views.View {
	o := n.Object()
	var declared []*views.View
	for _, t := range j.Views.Debug.Structs(function) {
		if t.Size == uint64(len(n.Data)) && views.Known(t) && n.BitsAgree(j.Views.ViewOf(t)) {
			declared = append(declared, j.Views.ViewOf(t))
		}
	}
	if v, points := best(declared, func(v *views.View) int { return j.match(v, &o, 0) }); v != nil && points > 0 {
		return v
	}
	if v := j.Outside(&o, o.Size, fullName); v != nil {
		return v
	}
	return j.inferInlined(n, function, &o)
}

// inferInlined types a struct that an inlined constructor left on its caller's
// stack, where no variable names it. The methods that were inlined there say what
// to expect: their receivers, and the structs that those point at.
func (j *Judge) inferInlined(n *objects.Node, function gobin.Func, o *objects.Object) *views.View {
	var expected []*views.View
	expect := func(t *gobin.Type) {
		if views.Known(t) && t.Kind == reflect.Struct && t.Size == uint64(len(n.Data)) && n.BitsAgree(j.Views.ViewOf(t)) &&
			!slices.Contains(expected, j.Views.ViewOf(t)) {
			expected = append(expected, j.Views.ViewOf(t))
		}
	}
	for _, inlined := range function.Inlined() {
		m, isMethod := gobin.ParseMethod(inlined)
		if !isMethod || !m.Pointer {
			continue
		}
		receiver := j.Views.Receiver(m)
		expect(receiver)
		for _, f := range receiver.Fields() {
			if f.Type.Kind == reflect.Pointer {
				expect(f.Type.Elem())
			}
		}
	}
	if v, points := best(expected, func(v *views.View) int { return j.match(v, o, 0) }); points > pointsSize {
		return v
	}
	return nil
}

// best returns the view with the highest score, or nil if that is negative or
// tied. If one tied struct is the first field of the other, the inner one wins,
// since it is right either way.
func best(candidates []*views.View, score func(*views.View) int) (winner *views.View, points int) {
	points = -1
	for _, v := range candidates {
		switch p := score(v); {
		case p < points:
		case p > points:
			winner, points = v, p
		case winner == nil || v.Type == nil:
			winner = nil
		case views.Contains(winner.Type, 0, v.Type):
			winner = v
		case !views.Contains(v.Type, 0, winner.Type):
			winner = nil
		}
	}
	if winner != nil && !winner.Trusted {
		winner.Ready()
	}
	return winner, points
}
