package walk

import (
	"math/bits"

	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/read/goheap/spans"
)

// A scanQueue holds the heap objects that wait to be scanned. It gives them out
// span by span, as the Green Tea collector does: while a span waits, more of its
// objects are reached, and scanning them together spares most cache misses.
type scanQueue struct {
	// waiting has a bit for each object.
	waiting []uint64
	// ring has the spans with such objects, each once, from head on.
	ring         []*spans.Span
	head, length int
}

func newScanQueue(heap *spans.Heap) scanQueue {
	return scanQueue{waiting: make([]uint64, heap.Slots/64+1), ring: make([]*spans.Span, len(heap.Order)+1)}
}

func (q *scanQueue) push(s *spans.Span, slot uint32) {
	id := s.First + slot
	q.waiting[id/64] |= 1 << (id % 64)
	if !s.Queued {
		s.Queued = true
		q.ring[q.wrap(q.head+q.length)] = s
		q.length++
	}
}

func (q *scanQueue) wrap(i int) int {
	if i >= len(q.ring) {
		return i - len(q.ring)
	}
	return i
}

// drain calls scan, which may push more, until no object is left.
func (q *scanQueue) drain(scan func(objects.Ref)) {
	for q.length > 0 {
		s := q.ring[q.head]
		q.head, q.length, s.Queued = q.wrap(q.head+1), q.length-1, false
		for first, end := s.First, s.First+s.Slots; first < end; first = first&^63 + 64 {
			word, mine := &q.waiting[first/64], mem.LowBits(uint64(end-first))<<(first%64)
			for *word&mine != 0 {
				bit := uint32(bits.TrailingZeros64(*word & mine))
				*word &^= 1 << bit
				scan(objects.Ref{Span: s, Slot: first&^63 + bit - s.First})
			}
		}
	}
}

// A packedRef is a Ref without a pointer, for lists that may hold the whole heap.
// With a zero page it is a node.
type packedRef struct {
	page spans.Page
	slot uint32
}

func (p packedRef) unpack(heap *spans.Heap) objects.Ref {
	if p.page == 0 {
		return objects.Ref{Slot: p.slot}
	}
	return objects.Ref{Span: heap.SpanOf(p.page), Slot: p.slot}
}
