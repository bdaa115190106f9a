package goheap

import (
	"slices"

	"github.com/leakhunt/leakhunt/internal/heapgraph"
)

// measureAll measures the collections in all reachable objects, and roots the
// runtime's own.
func (w *walker) measureAll() {
	w.spent, w.measuredMaps = 0, map[uint64]bool{}
	for _, s := range w.notableSpans() {
		for slot, state := range w.state[s.first:][:s.slots] {
			v := w.views[state&^tentative]
			if !v.isNotable() {
				continue
			}
			var o object
			if !s.noscan {
				w.openInto(&o, s, uint32(slot))
			}
			id := s.first + uint32(slot)
			w.measure(heapgraph.ObjectID(id), s.object(uint32(slot)), v.ready(), &o)
			if v.isOwned() {
				w.addOwnedRoot(id, v, &o)
			}
		}
	}
	w.measureNodes()
	for _, m := range w.entryMaps {
		if !w.measuredMaps[m.addr] { // its sync.Map has no type
			w.collections = append(w.collections, m.Collection)
		}
	}
}

func (v *view) isOwned() bool { return v.owner != "" && v.owner != rootRuntime }

func (v *view) isNotable() bool {
	return len(v.gauges) > 0 || v.fill != nil && v.trusted || v.isOwned()
}

// notableSpans sifts the heap on all cores for the spans that may have something
// to measure. Most have only short strings and small byte slices.
func (w *walker) notableSpans() []*span {
	spans := slices.Clone(w.heap.order)
	runs := slices.Collect(slices.Chunk(spans, shardSpans))
	forEach(len(runs), func(_, run int) {
		for i, s := range runs[run] {
			if !w.isNotable(s) {
				runs[run][i] = nil
			}
		}
	})
	return slices.DeleteFunc(spans, func(s *span) bool { return s == nil })
}

func (w *walker) isNotable(s *span) bool {
	dull := unreached
	for slot, state := range w.state[s.first:][:s.slots] {
		if state == dull {
			continue
		}
		v := w.views[state&^tentative]
		if !v.isNotable() {
			dull = state
		} else if s.noscan || v.fill != nil || v.isOwned() || !w.hasOnlySmallBytes(v, s.data[s.object(uint32(slot))-s.start:][:s.room()]) {
			return true
		}
	}
	return false
}

// hasOnlySmallBytes reports whether measuring an object would come to nothing.
func (w *walker) hasOnlySmallBytes(v *view, data []byte) bool {
	for base := uint64(0); ; base += v.size {
		for i := range v.gauges {
			g := &v.gauges[i]
			switch at := (base + g.offset) / wordSize; {
			case g.kind == gaugeString && word(data, at+1) < minMeasuredBytes:
			case g.kind == gaugeSlice && (word(data, at) == 0 || isSmallBytes(w.heap.spanAt(word(data, at)), g.elem)):
			default:
				return false
			}
		}
		if !v.repeat || base+2*v.size > uint64(len(data)) {
			return true
		}
	}
}

func isSmallBytes(s *span, elem *view) bool {
	return s != nil && s.slotBytes < minMeasuredBytes && !elem.hasPointers && elem.size == 1
}

// measureNodes measures a slice once even if the compiler keeps several copies
// of it. The outermost comes last, and is the one that holds it.
func (w *walker) measureNodes() {
	var owner *goroutine
	seen := map[uint64]bool{}
	for _, n := range slices.Backward(w.nodes) {
		if n.data == nil || n.runtime {
			continue
		}
		if n.owner != owner {
			owner = n.owner
			clear(seen)
		}
		if pointer := word(n.data, 0); owner != nil && n.view == w.variable {
			if seen[pointer] {
				continue
			}
			seen[pointer] = true
		}
		o := n.object()
		w.measure(w.idOf(n), n.addr, n.view, &o)
	}
}

func (w *walker) measure(id heapgraph.ObjectID, addr uint64, v *view, o *object) {
	for base := uint64(0); len(v.gauges) > 0; base += v.size {
		for i := range v.gauges {
			g := &v.gauges[i]
			c := heapgraph.Collection{In: id, Label: g.label, Form: g.form}
			if w.read(g, &c, o, addr, (base+g.offset)/wordSize) && c.Length >= 0 && c.Length < maxAddress {
				w.collections = push(w.collections, c)
			}
		}
		if !v.repeat || base+2*v.size > uint64(len(o.data)) {
			return
		}
	}
}
