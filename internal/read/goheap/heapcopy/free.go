package heapcopy

import (
	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/image"
)

// copyAllocBits copies the bits that say which slots are in use, for the spans
// that are not full. They cannot wait: each collection recycles their memory.
func (c *Copy) copyAllocBits() {
	c.allocBits = map[uint64][]byte{}
	chunks := c.chunks[:0]
	for s := range c.Heap.All() {
		if uint32(s.Allocated) == s.Slots {
			continue
		}
		for _, addr := range []uint64{s.AllocBits, s.AllocBits + uint64(s.Slots-1)/8} {
			if page := addr &^ (image.CachePageBytes - 1); c.allocBits[page] == nil {
				c.allocBits[page] = c.stacks.take(image.CachePageBytes)
				chunks = append(chunks, addrspace.Chunk{Addr: page, Data: c.allocBits[page]})
			}
		}
	}
	c.Memory.ReadAll(c.ctx, chunks)
}

// IsFree reports whether a word that may be a stale pointer leads to a free slot.
func (c *Copy) IsFree(pointer uint64) bool {
	s, slot := c.Heap.Find(pointer)
	// Bits that were read while the process ran could mark a live object as free.
	if s == nil || c.Inexact != "" || slot < uint32(s.FreeIndex) || uint32(s.Allocated) == s.Slots {
		return false
	}
	addr := s.AllocBits + uint64(slot)/8
	return gobin.Uint(c.allocBits[addr&^(image.CachePageBytes-1)], addr%image.CachePageBytes, 1)>>(slot%8)&1 == 0
}
