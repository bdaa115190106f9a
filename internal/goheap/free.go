package goheap

import "github.com/leakhunt/leakhunt/internal/goheap/gobin"

// copyAllocBits copies the bits that say which slots are in use, for the spans
// that are not full. They cannot wait: each collection recycles their memory.
func (c *capture) copyAllocBits() {
	c.allocBits = map[uint64][]byte{}
	chunks := c.chunks[:0]
	for s := range c.heap.all() {
		if uint32(s.allocated) == s.slots {
			continue
		}
		for _, addr := range []uint64{s.allocBits, s.allocBits + uint64(s.slots-1)/8} {
			if page := addr &^ (cachePageBytes - 1); c.allocBits[page] == nil {
				c.allocBits[page] = c.stacks.take(cachePageBytes)
				chunks = append(chunks, Chunk{Addr: page, Data: c.allocBits[page]})
			}
		}
	}
	c.memory.readAll(chunks)
}

// isFree reports whether a word that may be a stale pointer leads to a free slot.
func (c *capture) isFree(pointer uint64) bool {
	s, slot := c.heap.find(pointer)
	// Bits that were read while the process ran could condemn a live object.
	if s == nil || c.inexact != "" || slot < uint32(s.freeIndex) || uint32(s.allocated) == s.slots {
		return false
	}
	addr := s.allocBits + uint64(slot)/8
	return gobin.Uint(c.allocBits[addr&^(cachePageBytes-1)], addr%cachePageBytes, 1)>>(slot%8)&1 == 0
}
