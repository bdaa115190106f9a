package goheap

import (
	"math/bits"
	"reflect"
	"slices"

	"github.com/leakhunt/leakhunt/internal/goheap/gobin"
)

// typeReceivers types what the receivers of the methods on the stacks point at.
func (w *walker) typeReceivers() {
	for _, p := range w.receiverNodes {
		v := w.viewOf(p.receiver)
		w.point(p.node, word(p.node.data, 0), v, v.size)
	}
	w.receiverNodes = nil
}

// inferStackObjects gives a view to each variable that still has none.
func (w *walker) inferStackObjects() {
	const maxTries = 8 // the frames at one pc all have the same types
	for _, p := range w.untypedObjects {
		n, o := p.node, p.node.object()
		if n.sure || n.runtime || n.view != w.untyped && n.view != w.variable {
			continue
		}
		if p.inferred == nil && p.tries < maxTries && n.named == nil && p.size > wordSize && p.size <= maxBitmapBytes {
			p.tries++
			p.inferred = w.inferLocal(p)
		}
		switch {
		case p.inferred != nil:
			w.typeNode(n, p.inferred, p.size)
			w.settle()
		case n.named == nil && p.size <= 3*wordSize && bits.OnesCount64(o.bits(0)) == 1:
			n.view = w.lone(o.bits(0))
		default:
			n.view = w.anonymous("struct in "+p.plan.name, n.named, &o)
		}
	}
	w.untypedObjects = nil
}

// inferLocal prefers the types that the function itself declares.
func (w *walker) inferLocal(p placed) *view {
	o := p.node.object()
	var declared []*view
	for _, t := range w.debug.Structs(p.plan.function) {
		if t.Size == p.size && known(t) && p.node.bitsAgree(w.viewOf(t)) {
			declared = append(declared, w.viewOf(t))
		}
	}
	if v, points := best(declared, func(v *view) int { return w.match(v, &o, 0) }); v != nil && points > 0 {
		return v
	}
	if v := w.inferOutside(w.exactCandidates(p.size, o.bits(0)), &o, p.plan.fullName); v != nil {
		return v
	}
	return w.inferInlined(p, &o)
}

// inferInlined types a struct that an inlined constructor left on its caller's
// stack, where no variable names it. The methods that were inlined there say what
// to expect: their receivers, and the structs that those point at.
func (w *walker) inferInlined(p placed, o *object) *view {
	var expected []*view
	expect := func(t *gobin.Type) {
		if known(t) && t.Kind == reflect.Struct && t.Size == p.size && p.node.bitsAgree(w.viewOf(t)) && !slices.Contains(expected, w.viewOf(t)) {
			expected = append(expected, w.viewOf(t))
		}
	}
	for _, function := range p.plan.function.Inlined() {
		m, isMethod := gobin.ParseMethod(function)
		if !isMethod || !m.Pointer {
			continue
		}
		receiver := w.receiver(m)
		expect(receiver)
		for _, f := range receiver.Fields() {
			if f.Type.Kind == reflect.Pointer {
				expect(f.Type.Elem())
			}
		}
	}
	if v, points := best(expected, func(v *view) int { return w.match(v, o, 0) }); points > pointsSize {
		return v
	}
	return nil
}

// typeArguments types what a goroutine's variables point at by the arguments
// of its go statement, where just one of those fits.
func (w *walker) typeArguments() {
	for _, n := range w.untypedWords {
		pointer := word(n.data, 0)
		s, index := w.heap.find(pointer)
		entry := w.closureOf(n.owner.entry)
		if s == nil || entry == nil || w.stateOf(s, index) != w.untyped.id|tentative {
			continue
		}
		var only *slot
		count := 0
		for _, arg := range entry.ready().slots {
			if arg != nil && (only == nil || only.target != arg.target) && w.couldBeArgument(arg, s, index, pointer) {
				only, count = arg, count+1
			}
		}
		if count == 1 {
			w.point(n, pointer, only.target, only.extent)
			w.settle()
		}
	}
	w.untypedWords = nil
}

func (w *walker) couldBeArgument(arg *slot, s *span, index uint32, pointer uint64) bool {
	switch arg.kind {
	case slotPointer:
		return !arg.target.trusted && w.fit(s, index, pointer, arg.target, arg.extent) == fitWhole &&
			w.matchTarget(pointer, arg.target, arg.extent, 0) > 0
	case slotSlice, slotString:
		return s.noscan && s.slotBytes >= minMeasuredBytes && !arg.target.hasPointers
	default:
		return false
	}
}

// strippedName stands in for the name of a variable that is a bare collection,
// so that it does not count as one with its function's other variables.
func strippedName(kind reflect.Kind) string {
	switch kind {
	case reflect.Slice, reflect.Map, reflect.Chan:
		return "(" + kind.String() + ")"
	default:
		return ""
	}
}

// kindOf returns the kind of collection that a variable points at, if any.
func (w *walker) kindOf(n *node) reflect.Kind {
	pointer := word(n.data, 0)
	v := w.untyped
	if s, slot := w.heap.find(pointer); s != nil {
		v = w.views[w.state[s.first+slot]&^tentative]
	} else if target := n.stackObject(pointer); target != nil {
		v = target.view
	}
	switch {
	case n.view.collection == reflect.Map:
		return reflect.Map
	case len(n.data) > 3*wordSize || n.view.record || n.view.closure:
		return reflect.Invalid
	case v.collection != reflect.Invalid:
		return v.collection
	case v.repeat && v != w.text:
		return reflect.Slice
	default:
		return reflect.Invalid
	}
}
