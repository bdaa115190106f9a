package goheap

import "slices"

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
	forEach(int((size+stepBytes-1)/stepBytes), func(_, i int) {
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

// join returns a and b as one slice if b follows a in memory.
func join(a, b []byte) ([]byte, bool) {
	if len(b) == 0 || cap(a)-len(a) < len(b) || &a[:len(a)+1][len(a)] != &b[0] {
		return nil, false
	}
	return a[:len(a)+len(b)], true
}

// appendChunk adds a read to a list, joined to the last if it adjoins on both
// sides, and cut so that workers can share it.
func appendChunk(chunks []Chunk, addr uint64, data []byte) []Chunk {
	if n := len(chunks) - 1; n >= 0 && chunks[n].Addr+uint64(len(chunks[n].Data)) == addr {
		if joined, ok := join(chunks[n].Data, data); ok {
			chunks, addr, data = chunks[:n], chunks[n].Addr, joined
		}
	}
	for ; len(data) > batchBytes; addr, data = addr+batchBytes, data[batchBytes:] {
		chunks = append(chunks, Chunk{Addr: addr, Data: data[:batchBytes]})
	}
	return append(chunks, Chunk{Addr: addr, Data: data})
}

// push is append for a list that may get long: it doubles, where append would
// copy the list five times over.
func push[T any](list []T, value T) []T {
	if len(list) == cap(list) {
		list = slices.Grow(list, len(list))
	}
	return append(list, value)
}
