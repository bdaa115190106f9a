package gobin

import (
	"bytes"
	"debug/elf"
	"errors"
	"iter"
	"math"
	"sync/atomic"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
)

// An image is the executable's segments as the process has loaded them. But for
// copyOf, it is safe for concurrent use.
//
// Code, types and function tables are most of a large program, and a heap asks for
// little of them, so they are read a page at a time. Mapping the file would be
// simpler, but every page that a scan touched would then count as our memory.
type image struct {
	segments []segment
	pages    [cachedPages]atomic.Pointer[page]
	// reusedPages serve copyOf.
	reusedPages [cachedPages]*page
}

type segment struct {
	addrspace.Range
	prog *elf.Prog
	// changes is set for a writable segment.
	changes *changes
}

// A page of [image.from] never changes, so slices of it stay good after it leaves the cache.
type page struct {
	addr uint64
	data [pageBytes]byte
}

const (
	// cachedPages is 3 MiB: the tables behind all the stacks of a large server fit.
	cachedPages = 1536
	// pageBytes makes a page, with its address, one 2 KiB object. That weighs the system calls
	// for tables that are read in order against the garbage for types that are read at random.
	pageBytes = 2048 - WordSize
	// Pages overlap by recordBytes, so that no small record lies across two.
	recordBytes = 248
	pageStride  = pageBytes - recordBytes
	// chunkBytes is how much a scan reads at once. It fits the processor's cache.
	chunkBytes = 256 << 10
)

// maxImageBytes bounds what a damaged header can make us load. The largest Go
// programs are a few hundred megabytes.
const maxImageBytes = 2 << 30

// loadSegments compares only writable segments with the process, because a core may not have the rest.
func (b *Binary) loadSegments(base uint64) error {
	var total uint64
	for _, prog := range b.file.Progs {
		if prog.Type != elf.PT_LOAD {
			continue
		}
		if len(b.segments) == 0 {
			if b.file.Type == elf.ET_DYN {
				b.bias = base - prog.Vaddr&^0xfff
			}
			b.Image.Start = prog.Vaddr + b.bias
		}
		total += min(prog.Filesz, maxImageBytes)
		_, err := prog.ReadAt(make([]byte, 1), int64(prog.Filesz)-1)
		if total >= maxImageBytes || prog.Filesz > 0 && err != nil {
			return errors.New("the executable is cut short or damaged; use an intact copy")
		}
		s := segment{Range: addrspace.Range{Start: prog.Vaddr + b.bias, End: prog.Vaddr + b.bias + prog.Filesz}, prog: prog}
		if prog.Flags&elf.PF_W != 0 {
			s.changes = findChanges(&s, b.memory, b.bias)
		}
		b.segments = append(b.segments, s)
		b.Image.End = max(b.Image.End, s.Start+prog.Memsz)
	}
	return nil
}

func (m *image) segmentAt(addr uint64) *segment {
	for i := range m.segments {
		if m.segments[i].Contains(addr) {
			return &m.segments[i]
		}
	}
	return nil
}

// read fills data with what the process had at addr, and reports whether it could.
func (s *segment) read(addr uint64, data []byte) bool {
	if s.changes == nil {
		return s.readFile(addr, data)
	}
	offset := addr - s.Start
	if skip := offset % WordSize; skip != 0 { // a word is relocated as a whole
		wider := make([]byte, skip+uint64(len(data)))
		ok := s.read(addr-skip, wider)
		copy(data, wider[skip:])
		return ok
	}
	if !s.readFile(addr, data) {
		return false
	}
	s.changes.apply(offset/WordSize, data)
	return true
}

func (s *segment) readFile(addr uint64, data []byte) bool {
	n, _ := s.prog.ReadAt(data, int64(addr-s.Start))
	return n == len(data)
}

// from returns some of the bytes from addr on: at least recordBytes, unless the
// segment ends first.
func (m *image) from(addr uint64) []byte {
	s := m.segmentAt(addr)
	if s == nil {
		return nil
	}
	start := addr - (addr-s.Start)%pageStride
	size := min(pageBytes, s.End-start)
	slot := &m.pages[start/pageStride%cachedPages]
	p := slot.Load()
	if p == nil || p.addr != start {
		if p = (&page{addr: start}); !s.read(start, p.data[:size]) {
			return nil
		}
		slot.Store(p)
	}
	return p.data[addr-start : size]
}

// Bytes returns part of the executable as it was loaded, or nil. It is safe for
// concurrent use. The caller must not change the result.
func (m *image) Bytes(addr, size uint64) []byte {
	if data := m.from(addr); uint64(len(data)) >= size {
		return data[:size]
	}
	if s := m.segmentAt(addr); s != nil && size <= s.End-addr {
		if data := make([]byte, size); s.read(addr, data) {
			return data
		}
	}
	return nil
}

// copyOf is Bytes for descriptors and their names, which are read at random by the hundred thousand. A
// new page for each would be most of a first snapshot's garbage. It is not safe for concurrent use.
func (m *image) copyOf(addr, size uint64) []byte {
	s := m.segmentAt(addr)
	if s == nil || size > s.End-addr || size > recordBytes {
		return bytes.Clone(m.Bytes(addr, size))
	}
	start := addr - (addr-s.Start)%pageStride
	slot := &m.reusedPages[start/pageStride%cachedPages]
	if *slot == nil {
		*slot = &page{addr: noPage}
	}
	p := *slot
	if p.addr != start {
		if p.addr = noPage; !s.read(start, p.data[:min(pageBytes, s.End-start)]) {
			return nil
		}
		p.addr = start
	}
	return bytes.Clone(p.data[addr-start:][:size])
}

// noPage is an address at which no page starts.
const noPage = math.MaxUint64

func (m *image) word(addr uint64) uint64 { return Word(m.from(addr), 0) }

func (m *image) uint32(addr uint64) uint64 { return Uint(m.from(addr), 0, 4) }

// cString returns the text at an offset in a table of texts that end with a zero.
func (m *image) cString(table addrspace.Range, offset uint64) string {
	var text []byte
	for addr := table.Start + offset; table.Contains(addr); {
		data := m.from(addr)
		part, _, ended := bytes.Cut(data[:min(uint64(len(data)), table.End-addr)], []byte{0})
		if ended && text == nil {
			return string(part)
		}
		if text = append(text, part...); ended || len(part) == 0 {
			break
		}
		addr += uint64(len(part))
	}
	return string(text)
}

// scan yields r in chunks, with their addresses, without filling the cache. Each
// starts chunkBytes after the last and runs on for overlapBytes more, so that
// what starts in it is whole. It is good only until the next.
func (m *image) scan(r addrspace.Range, overlapBytes uint64) iter.Seq2[uint64, []byte] {
	return func(yield func(uint64, []byte) bool) {
		s := m.segmentAt(r.Start)
		if s == nil {
			return
		}
		var buffer []byte
		for addr, end := r.Start, min(r.End, s.End); addr < end; addr += chunkBytes {
			size := min(chunkBytes+overlapBytes, end-addr)
			if buffer == nil {
				buffer = make([]byte, size)
			}
			if !s.read(addr, buffer[:size]) || !yield(addr, buffer[:size]) {
				return
			}
		}
	}
}

// InitialWord returns the value that a global has in the file.
func (m *image) InitialWord(addr uint64) uint64 {
	data := make([]byte, WordSize)
	if s := m.segmentAt(addr); s == nil || !s.readFile(addr, data) {
		return 0
	}
	return Word(data, 0)
}
