// Package corefile presents an ELF core file, with its executable, as an [image.Image].
package corefile

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
)

// A Core is an ELF core file, as the kernel and gcore write them. It leaves out
// the program's code and constants, so it becomes an [image.Image] only together with
// the executable.
type Core struct {
	PID int
	// ExecutablePath is where the program was when it ran, or empty.
	ExecutablePath string

	arch    arch.Arch
	loads   []coreSegment // In rising order, without overlap.
	files   []coreFile
	threads []arch.Thread
	entry   uint64 // The address of the program's entry point.
}

// A coreSegment is a range of addresses, of which a file holds the first part.
type coreSegment struct {
	start, end   uint64
	writable     bool
	file         io.ReaderAt
	offset, held uint64
}

// maxCoreSegments is four times the highest vm.max_map_count in common use.
const maxCoreSegments = 4 << 20

var errCoreDamaged = errors.New("the core file is damaged; copy it again, in binary mode")

// Is reports whether a file that starts with head is an ELF core.
func Is(head []byte) bool {
	const typeOffset = 16
	return len(head) >= typeOffset+2 && string(head[:4]) == elf.ELFMAG &&
		elf.Type(binary.LittleEndian.Uint16(head[typeOffset:])) == elf.ET_CORE
}

// Open reads the headers and notes of a core file. It does not use
// debug/elf, which cannot tell a cut file from a damaged one.
func Open(file io.ReaderAt, sizeBytes int64) (*Core, error) {
	c := &Core{}
	headers, err := c.readHeaders(file, uint64(sizeBytes))
	if err != nil {
		return nil, err
	}
	var wholeBytes uint64
	for _, h := range headers {
		if h.Off > math.MaxInt64 || h.Filesz > math.MaxInt64-h.Off || h.Vaddr+h.Memsz < h.Vaddr {
			return nil, errCoreDamaged
		}
		if h.Filesz > 0 {
			wholeBytes = max(wholeBytes, h.Off+h.Filesz)
		}
	}
	if wholeBytes > uint64(sizeBytes) {
		return nil, coreCutError(uint64(sizeBytes), wholeBytes)
	}
	if err := c.readSegments(file, headers); err != nil {
		return nil, err
	}
	if c.entry == 0 || len(c.threads) == 0 {
		return nil, errors.New("the core file is not that of a Linux process, or has lost its notes; take one with gcore")
	}
	if mapped, ok := c.fileAt(c.entry); ok {
		c.ExecutablePath = mapped.path
	}
	return c, nil
}

func coreCutError(have, want uint64) error {
	return fmt.Errorf("the core file is cut short: it has %s of at least %s; check `ulimit -c` and the free disk space, or copy it again",
		units.Bytes(int64(have)), units.Bytes(int64(want)))
}

func (c *Core) readHeaders(file io.ReaderAt, size uint64) ([]elf.Prog64, error) {
	read := func(offset uint64, value any) error {
		length := uint64(binary.Size(value))
		if offset > math.MaxInt64-length {
			return errCoreDamaged
		}
		if offset+length > size {
			return coreCutError(size, offset+length)
		}
		return binary.Read(io.NewSectionReader(file, int64(offset), int64(length)), binary.LittleEndian, value)
	}
	var header elf.Header64
	if err := read(0, &header); err != nil {
		return nil, err
	}
	if string(header.Ident[:4]) != elf.ELFMAG || elf.Type(header.Type) != elf.ET_CORE {
		return nil, errors.New("this is not an ELF core file")
	}
	var known bool
	if c.arch, known = arch.For(elf.Class(header.Ident[elf.EI_CLASS]), elf.Machine(header.Machine)); !known {
		return nil, fmt.Errorf("the core file is for %s, and only those of linux/amd64 and linux/arm64 can be read; use heap profiles", elf.Machine(header.Machine))
	}
	count := uint64(header.Phnum)
	if count == math.MaxUint16 { // PN_XNUM: the real count is in the first section header.
		var first elf.Section64
		if err := read(header.Shoff, &first); err != nil {
			return nil, err
		}
		count = uint64(first.Info)
	}
	if count > maxCoreSegments || int(header.Phentsize) != binary.Size(elf.Prog64{}) {
		return nil, errCoreDamaged
	}
	if tableBytes := count * uint64(header.Phentsize); tableBytes > size {
		return nil, coreCutError(size, tableBytes)
	}
	headers := make([]elf.Prog64, count)
	return headers, read(header.Phoff, headers)
}

func (c *Core) readSegments(file io.ReaderAt, headers []elf.Prog64) error {
	var noteBytes uint64
	for _, h := range headers {
		switch kind := elf.ProgType(h.Type); {
		case kind == elf.PT_LOAD && h.Memsz > 0:
			c.loads = append(c.loads, coreSegment{
				start: h.Vaddr, end: h.Vaddr + h.Memsz, writable: elf.ProgFlag(h.Flags)&elf.PF_W != 0,
				file: file, offset: h.Off, held: min(h.Filesz, h.Memsz),
			})
		case kind == elf.PT_NOTE && h.Filesz > 0:
			if noteBytes += h.Filesz; noteBytes > maxCoreNoteBytes {
				return errCoreDamaged
			}
			notes := make([]byte, h.Filesz)
			if _, err := file.ReadAt(notes, int64(h.Off)); err != nil {
				return err
			}
			if !c.readNotes(notes) {
				return errCoreDamaged
			}
		}
	}
	slices.SortFunc(c.files, func(a, b coreFile) int { return cmp.Compare(a.start, b.start) })
	if !sortCoreSegments(c.loads) {
		return errCoreDamaged
	}
	return nil
}

// sortCoreSegments reports whether the segments are free of overlap.
func sortCoreSegments(segments []coreSegment) bool {
	slices.SortFunc(segments, func(a, b coreSegment) int { return cmp.Compare(a.start, b.start) })
	for i := 1; i < len(segments); i++ {
		if segments[i].start < segments[i-1].end {
			return false
		}
	}
	return true
}
