package measure

import "github.com/leakhunt/leakhunt/internal/read/goheap/mem"

// These are offsets in sync.poolLocal and sync.poolChainElt, the same from Go 1.22 on.
const (
	poolPrivate, poolNewestRing            = 0, 2 * mem.WordSize
	poolEnds, poolRingSlots, poolOlderRing = 0, 2 * mem.WordSize, 5 * mem.WordSize
)

// countPooled counts the members in the caches that a sync.Pool has for all cores. It goes
// by the array's size: a Get that finds nothing zeroes the length, though other cores'
// caches are not empty.
func (m *measurer) countPooled(caches uint64) (members int64) {
	s, slot := m.Heap.Find(caches)
	if s == nil || m.Views.Of(m.State[s.First+slot]) != m.Views.PoolLocals {
		return 0
	}
	size := m.Views.PoolLocals.Size
	for cache := caches; cache+size <= s.Object(slot)+s.Room(); cache += size {
		if m.Copy.Load(cache+poolPrivate) != 0 {
			members++
		}
		for ring := m.Copy.Load(cache + poolNewestRing); ring != 0 && m.budget.Spend(1); ring = m.Copy.Load(ring + poolOlderRing) {
			ends := m.Copy.Load(ring + poolEnds)
			head, tail := uint32(ends>>32), uint32(ends)
			members += int64(min(uint64(head-tail), m.Copy.Load(ring+poolRingSlots)))
		}
	}
	return members
}
