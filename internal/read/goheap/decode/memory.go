package decode

import (
	"context"
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/bigarray"
	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/heapcopy"
	"github.com/leakhunt/leakhunt/internal/read/goheap/image"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/spans"
)

// keptLargeBytes is how much of a large object without pointers is kept. Such an
// object is mostly a buffer, and its start says what it is.
const keptLargeBytes = 256 << 10

// A Memory is where values are read from. The copy that the graph is made of will
// not do: it has no strings, and is used up.
type Memory struct {
	copied *heapcopy.Copy
	// kept has spans by their start. It is nil if the image itself is read.
	kept    map[uint64][]byte
	globals [2]heapcopy.Section
	// pages are the latest that were read from the image.
	pages [256]page
}

type page struct {
	addr uint64
	data []byte // nil if the page is not there
}

// NewMemory reads from the image that was copied.
func NewMemory(copied *heapcopy.Copy) *Memory { return &Memory{copied: copied} }

func keptBytes(s *spans.Span) uint64 {
	if s.Noscan {
		return min(s.Bytes(), keptLargeBytes)
	}
	return s.Bytes()
}

// KeepBytes returns the memory that Keep takes.
func (m *Memory) KeepBytes() (total uint64) {
	for _, s := range m.copied.Heap.Order {
		total += keptBytes(s)
	}
	return total
}

// Keep copies the heap once more, strings and all, while the process runs. Called right
// after the pause, it gives values that fit the graph however long they are looked at.
func (m *Memory) Keep(ctx context.Context, pool *bigarray.Pool) {
	total := m.KeepBytes()
	room := bigarray.Alloc[byte](pool, total, total)
	m.globals = m.copied.Globals
	m.kept = make(map[uint64][]byte, len(m.copied.Heap.Order))
	var chunks []addrspace.Chunk
	for _, s := range m.copied.Heap.Order {
		m.kept[s.Start], room = room[:keptBytes(s)], room[keptBytes(s):]
		chunks = image.AppendChunk(chunks, s.Start, m.kept[s.Start])
	}
	m.copied.Memory.ReadAll(ctx, chunks)
}

// bytes returns nil for what cannot be read. The result must not be changed, and lasts until the next read.
func (m *Memory) bytes(addr, size uint64) []byte {
	if s := m.copied.Heap.SpanAt(addr); s != nil && m.kept != nil {
		return within(m.kept[s.Start], addr-s.Start, size)
	}
	for _, s := range m.globals {
		if s.Contains(addr) {
			return within(s.Data, addr-s.Start, size)
		}
	}
	if b := m.copied.Binary; b.Image.Contains(addr) && addr < min(b.PlainData.Start, b.Data.Start) {
		return b.Bytes(addr, size) // a constant
	}
	if m.kept != nil && m.copied.Heap.InArena(addr) {
		return nil // a stack, or newer than the snapshot
	}
	return m.fromImage(addr, size)
}

func within(data []byte, offset, size uint64) []byte {
	if offset > uint64(len(data)) || size > uint64(len(data))-offset {
		return nil
	}
	return data[offset:][:size]
}

func (m *Memory) fromImage(addr, size uint64) []byte {
	const pageBytes = image.CachePageBytes
	start := addr &^ (pageBytes - 1)
	if addr-start+size > pageBytes {
		return m.read(addr, make([]byte, size))
	}
	p := &m.pages[start/pageBytes%uint64(len(m.pages))]
	if p.addr != start {
		*p = page{start, m.read(start, slices.Grow(p.data[:0], pageBytes)[:pageBytes])}
	}
	return within(p.data, addr-start, size)
}

func (m *Memory) read(addr uint64, data []byte) []byte {
	if !m.copied.Mapped.Holds(addr, uint64(len(data))) {
		return nil
	}
	if m.copied.Memory.Read([]addrspace.Chunk{{Addr: addr, Data: data}}) > 0 || m.copied.Memory.Explain(nil) != nil {
		return nil
	}
	return data
}

// word returns zero for what cannot be read.
func (m *Memory) word(addr uint64) uint64 { return gobin.Word(m.bytes(addr, mem.WordSize), 0) }
