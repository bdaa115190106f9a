package locate

import (
	"slices"

	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
)

// minCounted is the fewest members for which a counter is looked for. With fewer, an
// unrelated field could hold their number by chance.
const minCounted = 32

// findCounter gives a ring, a chain or a tree its length word: the field, in the nearest
// struct above it that has one, that holds the number of members.
func (s *search) findCounter(in *Instance, t *trail, members int64) {
	if members < minCounted {
		return
	}
	for _, hop := range slices.Backward(in.Hops) {
		if hop.Owner == nil {
			continue
		}
		c, ok := s.pickCounter(hop, members, in.Capacity)
		if !ok {
			continue
		}
		// Keep only the pointers that lead to the counter's struct: those from
		// there to the members change all the time.
		for t != nil && (t.isRoot || hop.OwnerAddress-t.from.addr >= uint64(len(t.from.Data))) {
			t = t.before
		}
		if t != nil && !t.from.isOnStack() {
			in.LengthAddress, in.LengthBytes, in.Pointers = hop.OwnerAddress+c.Offset, c.Bytes, pointers(t.before)
		}
		return
	}
}

// pickCounter returns the only field whose name suggests a length and whose value is
// within an eighth of members. By value alone, a ring's tail or a serial number would
// pass until something is removed.
func (s *search) pickCounter(hop Hop, members, capacity int64) (views.Counter, bool) {
	all := slices.DeleteFunc(views.LengthCounters(hop.Owner), func(c views.Counter) bool {
		// A tree's root, or a list's sentinel, may have been counted at another holder.
		value := c.Read(hop.OwnerAddress, s.Load)
		isNear := max(value-members, members-value) <= members/8
		return !isNear || value == capacity
	})
	if len(all) != 1 {
		return views.Counter{}, false
	}
	return all[0], true
}

// pointers returns the pointers along a trail, except those on a stack.
func pointers(t *trail) (all []Pointer) {
	for ; t != nil; t = t.before {
		if !t.isRoot && !t.from.isOnStack() {
			all = append(all, Pointer{t.from.addr + t.offset, mem.Word(t.from.Data, t.offset/mem.WordSize)})
		}
	}
	return all
}
