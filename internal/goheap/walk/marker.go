package walk

import (
	"context"
	"math/bits"

	"github.com/leakhunt/leakhunt/internal/flat"
	"github.com/leakhunt/leakhunt/internal/goheap/infer"
	"github.com/leakhunt/leakhunt/internal/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/goheap/spans"
	"github.com/leakhunt/leakhunt/internal/goheap/views"
)

// A marker follows pointers, and passes views along them.
type marker struct {
	*objects.Set
	ctx   context.Context
	judge *infer.Judge
	// claimStatic is told of each pointer into the globals.
	claimStatic func(s *objects.Segment, addr uint64, v *views.View, extent uint64)

	// typed objects wait to be scanned; pending ones wait in case a typed
	// pointer turns up; unknown ones were scanned without a type.
	typed, pending, unknown []objects.Ref
	leaves                  leafQueue
	// counted has a bit for each heap object whose pointers its span has counted.
	counted []uint64
	scans   int
	warmed  views.ID // keeps the loads of warm from being optimised away
}

func newMarker(ctx context.Context, all *objects.Set) *marker {
	m := &marker{Set: all, ctx: ctx, counted: make([]uint64, all.Heap.Slots/64+1)}
	m.judge = infer.NewJudge(all, m.stateOf)
	return m
}

// addNode adds a node, which is scanned later if it has data.
func (m *marker) addNode(n objects.Node) *objects.Node {
	added := m.NewNode(n)
	if n.Sure {
		m.typed = flat.Push(m.typed, objects.Ref{Slot: added.Index})
	} else if n.Data != nil {
		m.pending = flat.Push(m.pending, objects.Ref{Slot: added.Index})
	}
	return added
}

// scanTyped scans objects until none with a sure type is left.
func (m *marker) scanTyped() {
	for n := len(m.typed); n > 0 && !m.cancelled(); n = len(m.typed) {
		r := m.typed[n-1]
		m.typed = m.typed[:n-1]
		m.scan(r)
	}
}

func (m *marker) cancelled() bool {
	const checkEvery = 1 << 16
	if m.scans++; m.scans%checkEvery != 0 || m.ctx.Err() == nil {
		return false
	}
	m.typed, m.pending, m.unknown = nil, nil, nil
	return true
}

// settle scans all that has been reached. Objects without a type take their
// turn only when no typed pointer is left to give them one.
func (m *marker) settle() {
	m.scanTyped()
	for n := len(m.pending); n > 0 && !m.cancelled(); n = len(m.pending) {
		r := m.pending[n-1]
		m.pending = m.pending[:n-1]
		if r.Span == nil {
			m.settleNode(r)
		} else if state := &m.State[r.Span.First+r.Slot]; *state&views.Tentative != 0 {
			if v := m.judge.Recognise(r); v != nil && !v.Vague {
				*state = v.ID
			} else {
				if v != nil {
					*state = v.ID | views.Tentative
				}
				m.unknown = flat.Push(m.unknown, r)
			}
			m.scan(r)
		}
		m.scanTyped()
	}
}

// settleNode scans a variable that no typed pointer leads to.
func (m *marker) settleNode(r objects.Ref) {
	n := m.Nodes[r.Slot]
	if n.Sure {
		return
	}
	if o := n.Object(); n.Owner != nil && len(n.Data) > mem.WordSize {
		if v := m.judge.RecogniseObject(&o); v != nil {
			n.View, n.Sure = v, !v.Vague
		}
	}
	m.scan(r)
}

// inferHeap tries the objects that are still untyped, referrers first.
func (m *marker) inferHeap() {
	for i := 0; i < len(m.unknown) && !m.cancelled(); i++ {
		r := m.unknown[i]
		state := &m.State[r.Span.First+r.Slot]
		if *state&views.Tentative == 0 {
			continue
		}
		if v := m.judge.Object(r, m.Views.Of(*state)); v != nil {
			*state = v.ID
			m.typed = append(m.typed, r)
			m.settle()
		}
	}
	m.unknown = nil
}

func (m *marker) scan(r objects.Ref) {
	var o objects.Object
	var v *views.View
	if r.Span != nil {
		m.OpenInto(&o, r.Span, r.Slot)
		v = m.Views.Of(m.State[r.Span.First+r.Slot])
	} else {
		n := m.Nodes[r.Slot]
		o, v = n.Object(), n.View
	}
	v.Ready()
	var edges uint64
	for first := uint64(0); first < uint64(len(o.Data))/mem.WordSize; first += 64 {
		set := o.Bits(first)
		if set&(set-1) != 0 {
			m.warm(o.Data[first*mem.WordSize:], set)
		}
		for ; set != 0; set &= set - 1 {
			i := first + uint64(bits.TrailingZeros64(set))
			if pointer := mem.Word(o.Data, i); pointer != 0 {
				edges++
				m.follow(&o, i, pointer, v.SlotAt(i))
			}
		}
	}
	if r.Span != nil {
		id := r.Span.First + r.Slot
		if set, bit := &m.counted[id/64], uint64(1)<<(id%64); *set&bit == 0 {
			*set |= bit
			r.Span.Edges += edges
			if o.Mask == nil && r.Span.TypeWord(r.Slot) != 0 {
				m.UnreadBytes += r.Span.SlotBytes // its pointers cannot be told
			}
		}
	}
}

// warm loads what following several pointers will need. In a loop this short,
// the processor overlaps the cache misses that it would else take one by one.
func (m *marker) warm(data []byte, set uint64) {
	var sum views.ID
	var last spans.Page
	for h := m.Heap; set != 0; set &= set - 1 {
		pointer := mem.Word(data, uint64(bits.TrailingZeros64(set)))
		p := h.PageAt(pointer)
		if p == last || p.IsPlain() {
			continue
		}
		last = p
		if s, slot := h.FindIn(p, pointer); s != nil {
			sum += m.State[s.First+slot] + views.ID(m.counted[(s.First+slot)/64]+s.Edges)
			if offset := uint64(slot) * s.SlotBytes; offset < uint64(len(s.Data)) {
				sum += views.ID(s.Data[offset]) + views.ID(s.Data[uint64(s.Bitmap)+offset/64])
			}
		}
	}
	m.warmed = sum
}
