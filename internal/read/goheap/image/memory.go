package image

import (
	"context"
	"sync/atomic"

	"github.com/leakhunt/leakhunt/internal/base/halt"
	"github.com/leakhunt/leakhunt/internal/base/parallel"
	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
)

// Memory reads an Image. After the first error all reads give zeros, so callers
// check once, at the end.
type Memory struct {
	image  Image
	failed atomic.Pointer[error]
	// cache serves Peek, and misses counts the reads behind it.
	cache  [256]*cachedPage
	misses int
}

// CachePageBytes is the system's smallest page: if any of it is mapped, all is.
const CachePageBytes = 4096

// noPage is an address at which no page starts.
const noPage = 1

type cachedPage struct {
	addr uint64
	data [CachePageBytes]byte
}

// NewMemory returns a reader with an empty cache.
func NewMemory(image Image) *Memory { return &Memory{image: image} }

// Forget empties the cache and clears the error, for a new snapshot.
func (m *Memory) Forget() {
	for _, page := range m.cache {
		if page != nil {
			page.addr = noPage
		}
	}
	m.misses = 0
	m.failed.Store(nil)
}

// Explain returns the first failed read, if there was one, and else err. Reads
// give zeros after a failure, so err is then likely only a symptom.
func (m *Memory) Explain(err error) error {
	if failed := m.failed.Load(); failed != nil {
		return *failed
	}
	return err
}

// Read is safe for concurrent use.
func (m *Memory) Read(chunks []addrspace.Chunk) (missingBytes uint64) {
	if len(chunks) == 0 {
		return 0
	}
	missing, err := m.image.Read(chunks)
	if err != nil {
		m.failed.CompareAndSwap(nil, &err)
		for _, chunk := range chunks {
			clear(chunk.Data)
		}
	}
	return uint64(missing)
}

// Fill reads len(data) bytes at addr.
func (m *Memory) Fill(addr uint64, data []byte) { m.Read([]addrspace.Chunk{{Addr: addr, Data: data}}) }

// Bytes returns size bytes at addr.
func (m *Memory) Bytes(addr, size uint64) []byte {
	data := make([]byte, size)
	m.Fill(addr, data)
	return data
}

// batchBytes is large enough to hide a system call's cost, and small enough to
// keep all workers busy to the end.
const batchBytes = 1 << 20

// ReadAll reads many chunks on all cores. A cancelled context ends it through
// package halt.
func (m *Memory) ReadAll(ctx context.Context, chunks []addrspace.Chunk) (missingBytes uint64) {
	var batches [][]addrspace.Chunk
	start, size := 0, 0
	for i, chunk := range chunks {
		if size += len(chunk.Data); size >= batchBytes || i+1 == len(chunks) {
			batches, start, size = append(batches, chunks[start:i+1]), i+1, 0
		}
	}
	var missing atomic.Uint64
	parallel.ForEach(len(batches), func(_, i int) {
		halt.IfDone(ctx)
		missing.Add(m.Read(batches[i]))
	})
	return missing.Load()
}

// Peek reads a word of what was not copied. The process may have changed it since.
func (m *Memory) Peek(addr uint64) uint64 {
	start := addr &^ (CachePageBytes - 1)
	entry := &m.cache[start/CachePageBytes%uint64(len(m.cache))]
	if *entry == nil {
		*entry = &cachedPage{addr: noPage}
	}
	page := *entry
	if page.addr != start {
		page.addr = start
		m.Fill(start, page.data[:])
		m.misses++
	}
	return gobin.Word(page.data[:], addr-start)
}

// maxPeeks bounds the pages that are read one by one to name objects without
// pointers. It is about a tenth of a second's worth.
const maxPeeks = 1 << 15

// MayPeek reports whether there is still time for reads that only improve a name.
func (m *Memory) MayPeek() bool { return m.misses < maxPeeks }
