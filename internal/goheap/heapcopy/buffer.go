package heapcopy

import "github.com/leakhunt/leakhunt/internal/parallel"

// A buffer holds the copy of the heap. Where the system allows, it lies outside
// our own heap, so that it can be given back at once.
type buffer struct {
	blocks [][]byte
	free   []byte
}

// reserve makes room for size bytes and touches it: page faults would triple
// the time of a copy.
func (b *buffer) reserve(size uint64) {
	const pageBytes, stepBytes = 4096, 4 << 20
	b.grow(size)
	parallel.ForEach(int((size+stepBytes-1)/stepBytes), func(_, i int) {
		for at := uint64(i) * stepBytes; at < min(size, uint64(i+1)*stepBytes); at += pageBytes {
			b.free[at] = 1
		}
	})
}

func (b *buffer) grow(size uint64) {
	const spareBytes = 4 << 20
	b.free = mapMemory(size + spareBytes)
	b.blocks = append(b.blocks, b.free)
}

// take returns size bytes. Successive results adjoin as long as there is room,
// and their capacity shows it.
func (b *buffer) take(size uint64) []byte {
	if size > uint64(len(b.free)) {
		b.grow(size)
	}
	data := b.free[:size]
	b.free = b.free[size:]
	return data
}

func (b *buffer) release() {
	for _, block := range b.blocks {
		unmapMemory(block)
	}
	*b = buffer{}
}
