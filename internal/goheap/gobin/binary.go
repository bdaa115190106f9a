// Package gobin reads what a linux/amd64 Go executable says about itself: its
// type descriptors, its function tables, its code's references to data and, if
// it has them, its symbols and DWARF.
//
// All addresses are those of the running process. Damaged input reads as zero
// or nil. Nothing here is safe for concurrent use unless it says so.
package gobin

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// WordSize is the size of a pointer.
const WordSize = 8

// maxImageBytes bounds what a damaged header can make us load. The largest Go
// programs are a few hundred megabytes.
const maxImageBytes = 2 << 30

// A Range is the addresses from Start up to End.
type Range struct{ Start, End uint64 }

// Contains reports whether addr is in the range.
func (r Range) Contains(addr uint64) bool { return r.Start <= addr && addr < r.End }

// Size returns the range's length in bytes.
func (r Range) Size() uint64 { return r.End - r.Start }

// Word returns the word at a byte offset, or zero if it is not all in data.
func Word(data []byte, offset uint64) uint64 {
	if offset >= uint64(len(data)) || uint64(len(data))-offset < WordSize {
		return 0
	}
	return binary.LittleEndian.Uint64(data[offset:])
}

// Uint returns the unsigned integer of size bytes at a byte offset, or zero if
// it is not all in data.
func Uint(data []byte, offset, size uint64) uint64 {
	if offset >= uint64(len(data)) || uint64(len(data))-offset < size {
		return 0
	}
	if uint64(len(data))-offset >= WordSize {
		return binary.LittleEndian.Uint64(data[offset:]) & (1<<(8*size) - 1)
	}
	var value uint64
	for i := range size {
		value |= uint64(data[offset+i]) << (8 * i)
	}
	return value
}

// A Memory fills data from the process, with zeros where nothing is mapped.
type Memory func(addr uint64, data []byte)

// A Binary is an executable as one process has loaded it.
type Binary struct {
	Release
	// Version is "go1.26.8", and Module the main module's path.
	Version, Module string
	// GreenTea and SwissMaps say which collector and which maps were linked in.
	GreenTea, SwissMaps bool
	// Image spans all segments.
	Image Range
	// Data and BSS hold the globals with pointers, the other two those without.
	Data, BSS, PlainData, PlainBSS Range

	file     *elf.File
	bias     uint64
	memory   Memory
	segments []segment
	module   uint64 // the address of runtime.firstmoduledata
	text     Range
	types    Range

	funcTable
	typeTable
	code codeIndex
}

type segment struct {
	addr     uint64
	data     []byte
	writable bool
}

// Open checks that exe is a program that can be read. Call Load next.
func Open(exe io.ReaderAt) (*Binary, error) {
	file, err := elf.NewFile(exe)
	if err != nil {
		return nil, fmt.Errorf("%w: it is not a Linux executable", ErrUnsupported)
	}
	info := readBuildInfo(exe, file)
	if info == nil {
		return nil, fmt.Errorf("%w: it is not a Go program", ErrUnsupported)
	}
	if file.Machine != elf.EM_X86_64 || file.Class != elf.ELFCLASS64 {
		return nil, fmt.Errorf("%w: it is built for %s and only amd64 can be read", ErrUnsupported, file.Machine)
	}
	b := &Binary{file: file, Module: info.Main.Path}
	b.Release, b.Version, err = lookupRelease(info.GoVersion)
	if err != nil {
		return nil, err
	}
	return b, nil
}

var errNoRuntime = errors.New("the Go runtime's tables are not in the process's memory; check that the executable is the one that it runs")

// Load reads the program's tables. Its lowest mapping starts at base.
func (b *Binary) Load(base uint64, memory Memory) error {
	b.memory = memory
	if err := b.loadSegments(base); err != nil {
		return err
	}
	if b.module = b.findModule(); b.module == 0 {
		return errNoRuntime
	}
	// These words of runtime.moduledata lie in the same place in every release.
	word := func(i uint64) uint64 { return b.word(b.module + i*WordSize) }
	pair := func(i uint64) Range { return Range{word(i), word(i + 1)} }
	b.text, b.PlainData, b.Data, b.BSS, b.PlainBSS = pair(22), pair(24), pair(26), pair(28), pair(30)
	b.types = Range{word(37), word(b.typesEndWord)}
	for _, r := range []Range{b.text, b.PlainData, b.Data, b.BSS, b.PlainBSS, b.types} {
		if r.Start > r.End || r.Start < b.Image.Start || r.End > b.Image.End {
			return errNoRuntime
		}
	}
	b.loadCatalog()
	if b.Lookup("runtime", "runtime.moduledata") == nil {
		return errNoRuntime
	}
	b.loadFuncs()
	b.GreenTea = bytes.Contains(b.names, []byte("\x00runtime.scanSpan\x00"))
	b.SwissMaps = bytes.Contains(b.names, []byte("\x00internal/runtime/maps.(*Map)."))
	return nil
}

// loadSegments takes writable segments from the process, where they have been
// relocated, and the rest from the file, because a core may leave those out.
func (b *Binary) loadSegments(base uint64) error {
	var loaded uint64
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
		loaded += min(prog.Filesz, maxImageBytes)
		if _, err := prog.ReadAt(make([]byte, 1), int64(prog.Filesz)-1); loaded >= maxImageBytes || prog.Filesz > 0 && err != nil {
			return errors.New("the executable is cut short or damaged; use an intact copy")
		}
		s := segment{addr: prog.Vaddr + b.bias, data: make([]byte, prog.Filesz), writable: prog.Flags&elf.PF_W != 0}
		if s.writable {
			b.memory(s.addr, s.data)
		} else if _, err := io.ReadFull(prog.Open(), s.data); err != nil {
			return fmt.Errorf("read the executable: %w", err)
		}
		b.segments = append(b.segments, s)
		b.Image.End = max(b.Image.End, s.addr+prog.Memsz)
	}
	return nil
}

// findModule looks for a word that points at the function table's header,
// followed by one that points at that table's names.
func (b *Binary) findModule() uint64 {
	const magic, namesOffset = 0x0801_0000_ffff_fff1, 32 // with the instruction and pointer sizes
	for _, s := range b.segments {
		if !s.writable {
			continue
		}
		for at := -s.addr % WordSize; at < uint64(len(s.data)); at += WordSize {
			header := Word(s.data, at)
			if b.Image.Contains(header) && b.word(header) == magic && Word(s.data, at+WordSize) == header+b.word(header+namesOffset) {
				return s.addr + at
			}
		}
	}
	return 0
}

// from returns the loaded bytes from addr to the end of its segment.
func (b *Binary) from(addr uint64) []byte {
	for i := range b.segments {
		if s := &b.segments[i]; addr-s.addr < uint64(len(s.data)) {
			return s.data[addr-s.addr:]
		}
	}
	return nil
}

// Bytes returns part of the executable as it was loaded, or nil.
func (b *Binary) Bytes(addr, size uint64) []byte {
	if data := b.from(addr); uint64(len(data)) >= size {
		return data[:size]
	}
	return nil
}

func (b *Binary) word(addr uint64) uint64 { return Word(b.from(addr), 0) }

// InitialWord returns the value that a global has in the file.
func (b *Binary) InitialWord(addr uint64) uint64 {
	var data [WordSize]byte
	for _, prog := range b.file.Progs {
		if at := addr - b.bias - prog.Vaddr; prog.Type == elf.PT_LOAD && at < prog.Filesz {
			_, _ = prog.ReadAt(data[:], int64(at)) // what cannot be read is zero
		}
	}
	return Word(data[:], 0)
}

// moduleWord returns a word of a field of runtime.moduledata.
func (b *Binary) moduleWord(field string, index uint64) uint64 {
	f, ok := b.Lookup("runtime", "runtime.moduledata").Field(field)
	if !ok {
		return 0
	}
	return b.word(b.module + f.Offset + index*WordSize)
}

// HasPlugins reports whether the process had loaded further Go code, whose
// globals and functions are not read.
func (b *Binary) HasPlugins() bool { return b.moduleWord("next", 0) != 0 }

// GlobalMasks returns one bit for each word of Data and of BSS, set for
// pointers. It reports false while the runtime has not yet built them.
func (b *Binary) GlobalMasks() (data, bss []byte, ok bool) {
	read := func(field string, r Range) []byte {
		words := r.Size() / WordSize
		if uint64(uint32(b.moduleWord(field, 0))) != words {
			return nil
		}
		mask := make([]byte, (words+7)/8)
		b.memory(b.moduleWord(field, 1), mask)
		return mask
	}
	data, bss = read("gcdatamask", b.Data), read("gcbssmask", b.BSS)
	return data, bss, data != nil && bss != nil
}
