package objects

import (
	"iter"
	"math/bits"
	"slices"

	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/goheap/heapcopy"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
)

// A Segment is Data or BSS, with the nodes that it has been cut into.
type Segment struct {
	*heapcopy.Section
	// Nodes has, for each word, one more than the index of its node.
	Nodes []uint32
}

// SegmentAt returns the segment that holds addr, or nil.
func (set *Set) SegmentAt(addr uint64) *Segment {
	for i := range set.Globals {
		if set.Globals[i].Contains(addr) {
			return &set.Globals[i]
		}
	}
	return nil
}

// Load returns a word of the heap or of a global, as it was copied.
func (set *Set) Load(addr uint64) uint64 {
	if s := set.SegmentAt(addr); s != nil {
		return mem.Word(s.Data, (addr-s.Start)/mem.WordSize)
	}
	return set.Copy.Load(addr)
}

// Node returns a node for size bytes at addr, without adding it.
func (s *Segment) Node(addr, size uint64) Node {
	offset := addr - s.Start
	return Node{Space: heapgraph.SpaceStatic, Addr: addr, Data: s.Data[offset:][:size], Mask: s.Mask,
		MaskAt: offset / mem.WordSize}
}

// IsFree reports whether size bytes at addr are in the segment and in no node.
func (s *Segment) IsFree(addr, size uint64) bool {
	offset := addr - s.Start
	return offset%mem.WordSize == 0 && size%mem.WordSize == 0 && size > 0 && size <= s.End-addr &&
		!slices.ContainsFunc(s.Nodes[offset/mem.WordSize:][:size/mem.WordSize], func(n uint32) bool { return n != 0 })
}

// Pointers yields the address and value of the pointers that are in no node.
func (s *Segment) Pointers() iter.Seq2[uint64, uint64] {
	return func(yield func(addr, pointer uint64) bool) {
		all := Object{Data: s.Data, Mask: s.Mask}
		for first := uint64(0); first < s.Size()/mem.WordSize; first += 64 {
			for set := all.Bits(first); set != 0; set &= set - 1 {
				i := first + uint64(bits.TrailingZeros64(set))
				if pointer := mem.Word(s.Data, i); pointer != 0 && s.Nodes[i] == 0 && !yield(s.Start+i*mem.WordSize, pointer) {
					return
				}
			}
		}
	}
}

// Assign marks a node's words as its own.
func (s *Segment) Assign(n *Node) {
	for i := range uint64(len(n.Data)) / mem.WordSize {
		s.Nodes[n.MaskAt+i] = n.Index + 1
	}
}

// FreeFrom returns how many bytes from addr on, up to end, are in no node.
func (s *Segment) FreeFrom(addr, end uint64) uint64 {
	size := uint64(mem.WordSize)
	for addr+size+mem.WordSize <= end && s.Nodes[(addr+size-s.Start)/mem.WordSize] == 0 {
		size += mem.WordSize
	}
	return size
}
