package corefile

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
	"github.com/leakhunt/leakhunt/internal/read/goheap/image"
)

const corePageBytes = 4096

// ErrWrongExecutable is wrapped when an executable is not the one in a core.
var ErrWrongExecutable = errors.New("not the executable that the core file was taken from")

// An Image is a core file with its executable.
type Image struct {
	core *Core
	exe  io.ReaderAt
	// program has the executable's segments, where they were loaded.
	program []coreSegment
	// data has the ranges of the program's globals.
	data []coreSegment
}

// Image joins the core with its executable, and refuses any other: its types
// and stack maps would give a confident, wrong picture of the heap.
func (c *Core) Image(exe io.ReaderAt) (*Image, error) {
	file, err := elf.NewFile(exe)
	if err != nil || file.Type == elf.ET_CORE || !c.runs(file) {
		return nil, fmt.Errorf("%w (it is no whole linux/%s program)", ErrWrongExecutable, c.arch.Name())
	}
	bias := c.entry - file.Entry
	if bias%corePageBytes != 0 || bias != 0 && file.Type != elf.ET_DYN {
		return nil, fmt.Errorf("%w (its entry point differs)", ErrWrongExecutable)
	}
	if err := c.checkBuild(exe, file, bias); err != nil {
		return nil, err
	}
	im := &Image{core: c, exe: exe}
	for _, p := range file.Progs {
		if p.Type != elf.PT_LOAD || p.Filesz == 0 {
			continue
		}
		start, slack := p.Vaddr+bias, p.Vaddr%corePageBytes
		if p.Off < slack || p.Memsz < p.Filesz || start+p.Memsz < start || start+p.Memsz > math.MaxInt64 {
			return nil, fmt.Errorf("%w (its segments are damaged)", ErrWrongExecutable)
		}
		writable := p.Flags&elf.PF_W != 0
		im.program = append(im.program, coreSegment{
			start: start - slack, end: (start + p.Filesz + corePageBytes - 1) &^ (corePageBytes - 1),
			writable: writable, file: exe, offset: p.Off - slack, held: slack + p.Filesz,
		})
		if writable {
			im.data = append(im.data, coreSegment{start: start, end: start + p.Memsz})
		}
	}
	if !sortCoreSegments(im.program) {
		return nil, fmt.Errorf("%w (its segments overlap)", ErrWrongExecutable)
	}
	return im, nil
}

// checkBuild compares the parts of the executable that a core also holds. Build
// ids survive strip, so a copy with symbols is accepted for one without.
func (c *Core) checkBuild(exe io.ReaderAt, file *elf.File, bias uint64) error {
	same := func(addr, offset, size uint64) (equal, known bool) {
		size = min(size, corePageBytes)
		theirs, ours := make([]byte, size), make([]byte, size)
		if missing, err := readCoreSegments(addr+bias, theirs, c.loads, nil); err != nil || missing > 0 || size == 0 {
			return false, false
		}
		_, err := exe.ReadAt(ours, int64(offset))
		return err == nil && bytes.Equal(ours, theirs), true
	}
	var identified, compared bool
	for _, name := range []string{".note.go.buildid", ".note.gnu.build-id", ".go.buildinfo"} {
		section := file.Section(name)
		if section == nil {
			continue
		}
		equal, known := same(section.Addr, section.Offset, section.Size)
		if known && !equal {
			return fmt.Errorf("%w (it is another build)", ErrWrongExecutable)
		}
		compared = compared || known
		identified = identified || known && section.Type == elf.SHT_NOTE
	}
	// Without a build id, the first page has the size of every segment.
	if first := slices.IndexFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_LOAD }); !identified && first >= 0 {
		p := file.Progs[first]
		equal, known := same(p.Vaddr, p.Off, p.Filesz)
		if known && !equal {
			return fmt.Errorf("%w (its headers differ)", ErrWrongExecutable)
		}
		compared = compared || known
	}
	if !compared {
		return fmt.Errorf("%w (the core holds no part of it)", ErrWrongExecutable)
	}
	return nil
}

// Executable returns the program's ELF file.
func (im *Image) Executable() io.ReaderAt { return im.exe }

// Mappings lists the address space in rising order.
func (im *Image) Mappings() ([]addrspace.Mapping, error) {
	var mappings []addrspace.Mapping
	for _, load := range im.core.loads {
		m := addrspace.Mapping{Start: load.start, End: load.end, Writable: load.writable, Anonymous: true}
		if s, ok := coreSegmentFrom(im.program, load.start); ok && s.start <= load.start {
			m.Anonymous, m.Program, m.Offset = false, true, s.offset+load.start-s.start
		} else if file, ok := im.core.fileAt(load.start); ok {
			m.Anonymous, m.Offset = false, file.offset+load.start-file.start
		}
		mappings = append(mappings, m)
	}
	// gcore does not even list what it leaves out.
	for _, s := range im.program {
		for addr := s.start; addr < s.end; {
			load, ok := coreSegmentFrom(im.core.loads, addr)
			if !ok {
				load = coreSegment{start: s.end, end: s.end}
			}
			if load.start > addr {
				mappings = append(mappings, addrspace.Mapping{Start: addr, End: min(load.start, s.end), Offset: s.offset + addr - s.start, Writable: s.writable, Program: true})
			}
			addr = load.end
		}
	}
	slices.SortFunc(mappings, func(a, b addrspace.Mapping) int { return cmp.Compare(a.Start, b.Start) })
	return mappings, nil
}

// Read takes from the executable what the core leaves out.
func (im *Image) Read(chunks []addrspace.Chunk) (missingBytes int64, err error) {
	for _, chunk := range chunks {
		missing, err := readCoreSegments(chunk.Addr, chunk.Data, im.core.loads, im.program)
		if err != nil {
			return 0, fmt.Errorf("read the core file or its executable: %w", err)
		}
		missingBytes += missing
	}
	return missingBytes, nil
}

// Freeze returns the threads as they were dumped.
func (im *Image) Freeze(time.Duration) (image.Pause, error) {
	return corePause(im.core.threads), nil
}

type corePause []arch.Thread

func (p corePause) Threads() []arch.Thread      { return p }
func (corePause) Resume() (time.Duration, bool) { return 0, true }

// coreSegmentFrom returns the first segment that ends above addr.
func coreSegmentFrom(segments []coreSegment, addr uint64) (coreSegment, bool) {
	i := sort.Search(len(segments), func(i int) bool { return segments[i].end > addr })
	if i == len(segments) {
		return coreSegment{}, false
	}
	return segments[i], true
}

// readCoreSegments fills data from segments, their gaps from fallback, and the
// rest with zeros, which it counts.
func readCoreSegments(addr uint64, data []byte, segments, fallback []coreSegment) (missing int64, err error) {
	if len(segments) == 0 || addr > math.MaxUint64-uint64(len(data)) {
		clear(data)
		return int64(len(data)), nil
	}
	for len(data) > 0 && err == nil {
		n := uint64(len(data))
		s, ok := coreSegmentFrom(segments, addr)
		if ok && s.start <= addr && addr-s.start < s.held {
			n = min(n, s.held-(addr-s.start))
			_, err = s.file.ReadAt(data[:n], int64(s.offset+addr-s.start))
		} else {
			if ok && s.start > addr {
				n = min(n, s.start-addr)
			} else if ok {
				n = min(n, s.end-addr)
			}
			var gap int64
			gap, err = readCoreSegments(addr, data[:n], fallback, nil)
			missing += gap
		}
		addr, data = addr+n, data[n:]
	}
	return missing, err
}

// LastGC returns when the program last finished a collection, or the zero time.
// It is the only wall-clock time that a core is sure to hold.
//
// The runtime's memstats has no type descriptor, so it is found by its shape,
// the same in Go 1.22 to 1.27: last_gc_unix, pause_total_ns, the rings pause_ns
// and pause_end, and numgc, which indexes the copy of last_gc_unix in pause_end.
func (im *Image) LastGC() time.Time {
	const (
		ring             = 256
		ends, count      = 2 + ring, 2 + 2*ring // In words.
		earliest, latest = 1.5e18, 5e18         // The years 2017 and 2128.
		window           = 1 << 20
		maxScanBytes     = 1 << 30 // Far above any program's globals.
	)
	buffer := make([]byte, window+8*(count+1))
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(buffer[8*i:]) }
	scanned := 0
	for _, globals := range im.data {
		for addr := globals.start &^ 7; addr < globals.end && scanned < maxScanBytes; addr, scanned = addr+window, scanned+window {
			if _, err := readCoreSegments(addr, buffer, im.core.loads, nil); err != nil {
				return time.Time{}
			}
			for i := range int(min(window, globals.end-addr) / 8) {
				last, collections := word(i), uint32(word(i+count))
				if last < earliest || last > latest || collections == 0 {
					continue
				}
				slot := i + int((collections-1)%ring)
				if pause := word(slot + 2); word(slot+ends) == last && pause > 0 && pause <= word(i+1) && word(i+1) < earliest {
					return time.Unix(0, int64(last)).UTC()
				}
			}
		}
	}
	return time.Time{}
}

// runs reports whether a file is for the processor that the core came from.
func (c *Core) runs(file *elf.File) bool {
	processor, _ := arch.For(file.Class, file.Machine)
	return processor == c.arch
}
