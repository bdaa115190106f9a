package walk

import (
	"context"
	"math/bits"

	"github.com/leakhunt/leakhunt/internal/base/bigarray"
	"github.com/leakhunt/leakhunt/internal/base/halt"
	"github.com/leakhunt/leakhunt/internal/read/goheap/infer"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/read/goheap/spans"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
)

// A marker follows pointers, and passes views along them.
type marker struct {
	*objects.Set
	ctx   context.Context
	judge *infer.Judge
	// claimStatic is told of each pointer into the globals.
	claimStatic func(s *objects.Segment, addr uint64, v *views.View, extent uint64)

	// typed objects and typedNodes wait to be scanned. Pending ones wait in case a
	// typed pointer turns up. Unknown ones were scanned without a type.
	typed            scanQueue
	typedNodes       []*objects.Node
	pending, unknown []packedRef
	leaves           leafQueue
	// counted has a bit for each heap object whose pointers were added to its
	// span's Edges, since an object may be scanned twice.
	counted []uint64
	polls   int
	warmed  views.ID // keeps the loads of warm from being optimised away
}

func newMarker(ctx context.Context, all *objects.Set) *marker {
	m := &marker{Set: all, ctx: ctx, typed: newScanQueue(all.Heap), counted: make([]uint64, all.Heap.Slots/64+1)}
	m.leaves.filling = bigarray.Alloc[leaf](all.Pool, 0, leafBatch)
	m.leaves.handed = bigarray.Alloc[leaf](all.Pool, 0, leafBatch)
	m.judge = infer.NewJudge(all, m.stateOf)
	return m
}

// addNode adds a node, which is scanned later if it has data.
func (m *marker) addNode(n objects.Node) *objects.Node {
	added := m.NewNode(n)
	if n.Sure {
		m.typedNodes = bigarray.Push(m.typedNodes, added)
	} else if n.Data != nil {
		m.pending = bigarray.Append(m.Pool, m.pending, packedRef{slot: added.Index})
	}
	return added
}

// scanTyped scans objects until none with a sure type is left.
func (m *marker) scanTyped() {
	for m.typed.drain(m.scan); len(m.typedNodes) > 0; m.typed.drain(m.scan) {
		last := len(m.typedNodes) - 1
		n := m.typedNodes[last]
		m.typedNodes = m.typedNodes[:last]
		m.scan(objects.Ref{Slot: n.Index})
	}
}

// poll counts one step, and now and then looks whether the walk was cancelled.
func (m *marker) poll() {
	m.polls++
	halt.Poll(m.ctx, m.polls<<4) // a step is up to 64 pointers
}

// settle scans all that has been reached. Objects without a type take their
// turn only when no typed pointer is left to give them one.
func (m *marker) settle() {
	m.scanTyped()
	for n := len(m.pending); n > 0; n = len(m.pending) {
		packed := m.pending[n-1]
		r := packed.unpack(m.Heap)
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
				m.unknown = bigarray.Append(m.Pool, m.unknown, packed)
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
	for i := 0; i < len(m.unknown); i++ {
		m.poll()
		r := m.unknown[i].unpack(m.Heap)
		state := &m.State[r.Span.First+r.Slot]
		if *state&views.Tentative == 0 {
			continue
		}
		if v := m.judge.Object(r, m.Views.Of(*state)); v != nil {
			*state = v.ID
			m.typed.push(r.Span, r.Slot)
			m.settle()
		}
	}
	bigarray.Discard(m.unknown)
	m.unknown = m.unknown[:0]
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
		m.poll()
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
				m.UnreadBytes += r.Span.SlotBytes // its type is unreadable, and so are its pointer bits
			}
		}
	}
}

// warm prefetches the states and pointer bits of several pointers' targets. In
// a loop this short, the processor overlaps the cache misses that it would
// otherwise take one by one.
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
			sum += m.State[s.First+slot]
			if s.Bitmap != 0 {
				sum += views.ID(s.PointerBits()[uint64(slot)*s.SlotBytes/64])
			}
		}
	}
	m.warmed = sum
}
