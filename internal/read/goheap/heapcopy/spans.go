package heapcopy

import (
	"bytes"
	"sync"

	"github.com/leakhunt/leakhunt/internal/base/bigarray"
	"github.com/leakhunt/leakhunt/internal/base/halt"
	"github.com/leakhunt/leakhunt/internal/base/parallel"
	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/goheap/image"
	"github.com/leakhunt/leakhunt/internal/read/goheap/spans"
)

// copySpans copies the spans with pointers that have no copy yet.
func (c *Copy) copySpans() {
	var chunks []addrspace.Chunk
	small := trimmer{Copy: c}
	for s := range c.Heap.All() {
		switch {
		case s.Noscan || s.Data != nil:
		case s.Bitmap != 0:
			small.waiting = bigarray.Push(small.waiting, s)
		default:
			s.Data = c.buffer.take(s.Bytes())
			chunks = image.AppendChunk(chunks, s.Start, s.Data)
		}
	}
	c.lostBytes += c.Memory.ReadAll(c.ctx, chunks)
	parallel.ForEach(parallel.MaxWorkers, func(int, int) { small.work() })
}

// A trimmer shares out the spans of small objects, which are trimmed as they are
// read. Each worker reads a batch to the end of its own block of the buffer, and
// closes the gaps while the batch is still in its cache.
type trimmer struct {
	*Copy
	mu      sync.Mutex // guards waiting, and the Copy's buffer and lostBytes
	waiting []*spans.Span
}

const (
	// trimBatch spans fit into a core's cache.
	trimBatch = 32
	// trimBlockBytes makes the unused end of each block under 1% of it.
	trimBlockBytes = 1 << 20
)

func (t *trimmer) work() {
	var room []byte
	var chunks []addrspace.Chunk
	for lost := uint64(0); ; {
		halt.IfDone(t.ctx)
		batch := t.next(&room, lost)
		if len(batch) == 0 {
			return
		}
		chunks = chunks[:0]
		read := room
		for i, s := range batch {
			chunks = image.AppendChunk(chunks, s.Start, read[i*spans.PageBytes:][:spans.PageBytes])
		}
		lost = t.Memory.Read(chunks)
		for i, s := range batch {
			s.Trim(room, read[i*spans.PageBytes:][:spans.PageBytes])
			room = room[len(s.Data):]
		}
	}
}

// next counts what the last batch lost, and returns as many spans as fit into
// room, which it renews when it is used up.
func (t *trimmer) next(room *[]byte, lostBytes uint64) []*spans.Span {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lostBytes += lostBytes
	if len(*room) < spans.PageBytes && len(t.waiting) > 0 {
		*room = t.buffer.take(uint64(min(trimBlockBytes, len(t.waiting)*spans.PageBytes)))
	}
	batch := t.waiting[:min(len(t.waiting), trimBatch, len(*room)/spans.PageBytes)]
	t.waiting = t.waiting[len(batch):]
	return batch
}

// dropEmptyPages gives back the parts of large objects that are all zeros, as most of a channel's
// buffer is. The process may never have touched them, so that they take none of its own memory.
func (c *Copy) dropEmptyPages() {
	const pieceBytes = 32 << 10 // with less, the system calls would cost more than the memory is worth
	var zeros [pieceBytes]byte
	for _, s := range c.Heap.Order {
		start := 0
		for at := 0; at <= len(s.Data) && len(s.Data) >= pieceBytes; at += pieceBytes {
			if !bytes.HasPrefix(s.Data[at:], zeros[:]) {
				bigarray.Discard(s.Data[start:at])
				start = at + pieceBytes
			}
		}
	}
}
