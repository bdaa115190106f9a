package heapcopy

import (
	"context"

	"github.com/leakhunt/leakhunt/internal/base/bigarray"
	"github.com/leakhunt/leakhunt/internal/base/halt"
	"github.com/leakhunt/leakhunt/internal/base/parallel"
)

// A buffer holds a part of the copy, outside our own heap.
type buffer struct {
	pool bigarray.Pool
	free []byte
}

// reserve makes room for size bytes, and touches the first likelyBytes of them:
// page faults would triple the time of a copy.
func (b *buffer) reserve(ctx context.Context, size, likelyBytes uint64) {
	const pageBytes, stepBytes = 4096, 4 << 20
	b.grow(size)
	likelyBytes = min(likelyBytes, size)
	parallel.ForEach(int((likelyBytes+stepBytes-1)/stepBytes), func(_, i int) {
		halt.IfDone(ctx)
		for at := uint64(i) * stepBytes; at < min(likelyBytes, uint64(i+1)*stepBytes); at += pageBytes {
			b.free[at] = 1
		}
	})
}

func (b *buffer) grow(size uint64) {
	const spareBytes = 4 << 20
	b.free = bigarray.Alloc[byte](&b.pool, size+spareBytes, size+spareBytes)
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
	b.pool.Release()
	b.free = nil
}
