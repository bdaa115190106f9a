package measure

import (
	"slices"

	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
)

// indexSlack is how far a ring's count may be from the distance between its ends: one for
// a tail that is the last member and not the slot after it, and one for a push under way.
const indexSlack = 2

// readCountedRing gives a full slice of plain values, at word i, the length that its
// owner counts. It returns that counter, or false if the fields do not make a ring.
func (m *measurer) readCountedRing(ring *views.RingLayout, c *heapgraph.Collection, o *objects.Object,
	addr, i uint64) (views.Counter, bool) {
	if ring == nil || c.Length != c.Capacity {
		return views.Counter{}, false
	}
	owner, slots := addr+i*mem.WordSize-ring.Slice, c.Capacity
	load := func(at uint64) uint64 { return mem.Word(o.Data, (at-addr)/mem.WordSize) }
	if owner+ring.Bytes > addr+uint64(len(o.Data)) {
		// The copy has left out the struct's end. Read all of it from the process, so
		// that its fields are of one moment.
		load = m.Copy.Memory.Peek
	}
	// A field that equals the slice's length is its configured size, or adds nothing.
	counters := slices.DeleteFunc(slices.Clone(ring.Lengths), func(n views.Counter) bool {
		return uint64(n.Read(owner, load)) >= uint64(slots)
	})
	if len(counters) != 1 || int64(load(owner+ring.Slice+mem.WordSize)) != slots {
		return views.Counter{}, false
	}
	count := counters[0].Read(owner, load)
	if len(ring.Ends) == 2 {
		front, back := ring.Ends[0].Read(owner, load), ring.Ends[1].Read(owner, load)
		if !liesAhead(front, back, count, slots) {
			front, back = back, front // some rings write at the head
		}
		if !liesAhead(front, back, count, slots) {
			return views.Counter{}, false
		}
		if count > 0 {
			c.Front, c.Back = mem.Hash(owner+uint64(front)), mem.Hash(owner+uint64(back))
		}
	}
	c.Length = count
	return counters[0], true
}

// liesAhead reports whether back is count slots after front, going round. The indexes
// need not have been wrapped.
func liesAhead(front, back, count, slots int64) bool {
	return ((back-front-count+indexSlack)%slots+slots)%slots <= 2*indexSlack
}
