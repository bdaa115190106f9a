package goheap

import (
	"runtime"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/leakhunt/leakhunt/internal/goheap/gobin"
)

const wordSize = gobin.WordSize

// word returns the i-th word of data, or zero.
func word(data []byte, i uint64) uint64 { return gobin.Word(data, i*wordSize) }

// memory reads an Image. After the first error all reads give zeros, so callers
// check once, at the end.
type memory struct {
	image  Image
	failed atomic.Pointer[error]
	// cache serves peek, and misses counts the reads behind it.
	cache  [256]*cachedPage
	misses int
}

const cachePageBytes = 4096

type cachedPage struct {
	addr uint64
	data [cachePageBytes]byte
}

func newMemory(image Image) *memory { return &memory{image: image} }

func (m *memory) forget() {
	clear(m.cache[:])
	m.misses = 0
	m.failed.Store(nil)
}

// explain prefers the failure of a read to what followed from it.
func (m *memory) explain(err error) error {
	if failed := m.failed.Load(); failed != nil {
		return *failed
	}
	return err
}

// read is safe for concurrent use.
func (m *memory) read(chunks []Chunk) (missingBytes uint64) {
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

func (m *memory) fill(addr uint64, data []byte) { m.read([]Chunk{{Addr: addr, Data: data}}) }

func (m *memory) bytes(addr, size uint64) []byte {
	data := make([]byte, size)
	m.fill(addr, data)
	return data
}

// batchBytes is large enough to hide a system call's cost, and small enough to
// keep all workers busy to the end.
const batchBytes = 1 << 20

// readAll reads many chunks on all cores.
func (m *memory) readAll(chunks []Chunk) (missingBytes uint64) {
	var batches [][]Chunk
	start, size := 0, 0
	for i, chunk := range chunks {
		if size += len(chunk.Data); size >= batchBytes || i+1 == len(chunks) {
			batches, start, size = append(batches, chunks[start:i+1]), i+1, 0
		}
	}
	var missing atomic.Uint64
	forEach(len(batches), func(_, i int) { missing.Add(m.read(batches[i])) })
	return missing.Load()
}

// peek reads a word of what was not copied. The process may have changed it since.
func (m *memory) peek(addr uint64) uint64 {
	start := addr &^ (cachePageBytes - 1)
	entry := &m.cache[start/cachePageBytes%uint64(len(m.cache))]
	if *entry == nil {
		*entry = &cachedPage{addr: 1}
	}
	page := *entry
	if page.addr != start {
		page.addr = start
		m.fill(start, page.data[:])
		m.misses++
	}
	return gobin.Word(page.data[:], addr-start)
}

// maxWorkers is where memory bandwidth runs out.
const maxWorkers = 8

// forEach calls do for 0 up to n on all cores. A worker's panic is raised again
// in the caller.
func forEach(n int, do func(worker, i int)) {
	var next atomic.Int64
	var cause atomic.Pointer[any]
	var wg sync.WaitGroup
	for worker := range min(n, runtime.GOMAXPROCS(0), maxWorkers) {
		wg.Go(func() {
			defer func() {
				if p := recover(); p != nil {
					cause.Store(&p)
				}
			}()
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				do(worker, i)
			}
		})
	}
	wg.Wait()
	if p := cause.Load(); p != nil {
		panic(*p)
	}
}

// background starts a job. The wait for it raises its panic again.
func background(job func()) (wait func()) {
	done := make(chan any, 1)
	go func() {
		defer func() { done <- recover() }()
		job()
	}()
	return func() {
		if cause := <-done; cause != nil {
			panic(cause)
		}
	}
}

func parallel(jobs ...func()) { forEach(len(jobs), func(_, i int) { jobs[i]() }) }

// A rangeSet is sorted, and its ranges do not overlap.
type rangeSet []Range

// mappedRanges joins the mappings that touch.
func mappedRanges(mappings []Mapping, keep func(Mapping) bool) rangeSet {
	var set rangeSet
	for _, m := range mappings {
		if keep(m) && m.Start < m.End {
			set = set.extend(Range{Start: m.Start, End: m.End})
		}
	}
	return set
}

// extend adds a range that starts no earlier than the others.
func (s rangeSet) extend(r Range) rangeSet {
	if n := len(s) - 1; n >= 0 && r.Start <= s[n].End {
		s[n].End = max(s[n].End, r.End)
		return s
	}
	return append(s, r)
}

// find returns the index of the range that holds addr, or -1.
func (s rangeSet) find(addr uint64) int {
	i := sort.Search(len(s), func(i int) bool { return s[i].End > addr })
	if i == len(s) || addr < s[i].Start {
		return -1
	}
	return i
}

func (s rangeSet) holds(addr, size uint64) bool {
	i := s.find(addr)
	return i >= 0 && size <= s[i].End-addr
}
