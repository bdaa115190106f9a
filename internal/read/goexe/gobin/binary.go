// Package gobin reads what a Linux Go executable says about itself: its
// type descriptors, its function tables, its code's references to data and, if
// it has them, its symbols and DWARF.
//
// All addresses are those of the running process. Damaged input reads as zero
// or nil. Nothing here is safe for concurrent use unless it says so.
package gobin

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"slices"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobuild"
)

// WordSize is the size of a pointer.
const WordSize = 8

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
	// ModuleVersion is the program's own version, if its build recorded one.
	ModuleVersion string
	Release
	// Version is "go1.26.8", and Module the main module's path.
	Version, Module string
	// Dependencies are the other modules that it was built from.
	Dependencies []*debug.Module
	// GreenTea and SwissMaps say which collector and which maps were linked in.
	GreenTea, SwissMaps bool
	// Image spans all segments.
	Image addrspace.Range
	// Data and BSS hold the globals with pointers, the other two those without.
	Data, BSS, PlainData, PlainBSS addrspace.Range

	// Arch is the processor that it was built for.
	Arch arch.Arch

	exe    io.ReaderAt
	file   *elf.File
	bias   uint64
	memory Memory
	module uint64 // the address of runtime.firstmoduledata
	text   addrspace.Range
	types  addrspace.Range

	image
	funcTable
	typeTable
	code    *codeIndex
	methods keyedOffsets
	debug   *Debug
}

// IsGo reports whether file is a Linux program or library with a Go runtime, of any version.
func IsGo(file io.ReaderAt) bool {
	_, err := elf.NewFile(file)
	return err == nil && gobuild.Read(file) != nil
}

// Open checks that exe is a program or library that can be read. Call Load next.
func Open(exe io.ReaderAt) (*Binary, error) {
	file, err := elf.NewFile(exe)
	if err != nil {
		return nil, fmt.Errorf("%w: it is not a Linux executable", ErrUnsupported)
	}
	info := gobuild.Read(exe)
	if info == nil {
		return nil, fmt.Errorf("%w: it is not a Go program; a Go library in it can be read only while it runs, with --pid",
			ErrUnsupported)
	}
	processor, ok := arch.For(file.Class, file.Machine)
	if !ok {
		return nil, fmt.Errorf("%w: it is built for %s and only amd64 and arm64 can be read", ErrUnsupported, file.Machine)
	}
	b := &Binary{exe: exe, file: file, Arch: processor, Dependencies: info.Deps}
	b.Module, b.ModuleVersion = info.Main.Path, gobuild.Version(info)
	b.Release, b.Version, err = lookupRelease(info.GoVersion)
	if err != nil {
		return nil, err
	}
	return b, nil
}

var errNoRuntime = errors.New("the Go runtime's tables are not in the process's memory; " +
	"check that the executable is the one that it runs")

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
	pair := func(i uint64) addrspace.Range { return addrspace.Range{Start: word(i), End: word(i + 1)} }
	b.text, b.PlainData, b.Data, b.BSS, b.PlainBSS = pair(22), pair(24), pair(26), pair(28), pair(30)
	b.types = addrspace.Range{Start: word(37), End: word(b.typesEndWord)}
	for _, r := range []addrspace.Range{b.text, b.PlainData, b.Data, b.BSS, b.PlainBSS, b.types} {
		if r.Start > r.End || r.Start < b.Image.Start || r.End > b.Image.End {
			return errNoRuntime
		}
	}
	if b.types.Size() > maxImageBytes {
		return errNoRuntime
	}
	b.loadCatalog()
	if b.Lookup("runtime", "runtime.moduledata") == nil {
		return errNoRuntime
	}
	b.loadFuncs()
	b.GreenTea, b.SwissMaps = b.hasGreenTea(), b.hasSwissMaps()
	return nil
}

// hasGreenTea asks whether a collector's worker has a real queue of spans. The
// other collector has stubs of that queue and of Green Tea's functions, which a
// build without inlining keeps, so no function's name can tell.
func (b *Binary) hasGreenTea() bool {
	queue, ok := b.Lookup("runtime", "runtime.p").Field("gcw", "spanq")
	return ok && queue.Type.Size > WordSize
}

// hasSwissMaps looks at how a map that every program has is laid out.
func (b *Binary) hasSwissMaps() bool {
	f, ok := b.Lookup("runtime", "runtime.moduledata").Field("typemap")
	if ok {
		_, ok = f.Type.Group().Field("ctrl")
	}
	return ok
}

// findModule looks for a word that points at the function table's header,
// followed by one that points at that table's names.
func (b *Binary) findModule() uint64 {
	const namesOffset = 32
	magic := WordSize<<56 | b.Arch.PCQuantum()<<48 | 0xffff_fff1
	// The last segments come first, because the module lies after any descriptors, which are many.
	for _, s := range slices.Backward(b.segments) {
		if s.changes == nil {
			continue
		}
		for start, data := range b.scan(addrspace.Range{Start: s.Start + -s.Start%WordSize, End: s.End}, WordSize) {
			for at := uint64(0); at < uint64(len(data)); at += WordSize {
				header, names := Word(data, at), Word(data, at+WordSize)
				const maxHeaderBytes = 256 // it has 72, and the names come next
				if names-header > maxHeaderBytes || !b.Image.Contains(header) {
					continue
				}
				if b.word(header) == magic && names == header+b.word(header+namesOffset) {
					return start + at
				}
			}
		}
	}
	return 0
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
	read := func(field string, r addrspace.Range) []byte {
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
