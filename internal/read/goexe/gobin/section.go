package gobin

import (
	"bufio"
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"slices"
	"sort"

	"github.com/klauspost/compress/flate"
)

// A section is one of DWARF's. Stream it once, and then read any part of it.
type section interface {
	stream() io.Reader
	// bytes returns up to size bytes, which the caller must not change.
	bytes(offset, size uint64) []byte
}

// storage is how a section lies in the file.
type storage int

const (
	absent storage = iota
	plain
	// deflated is what Go's linker writes.
	deflated
	// packed is any other compression, which cannot be entered in the middle.
	packed
)

// A storedSection is where a section is, and how large it is once unpacked.
type storedSection struct {
	storage
	header *elf.Section
	size   uint64
}

// findSection reads only headers.
func (b *Binary) findSection(name string) storedSection {
	if s := b.file.Section(".zdebug_" + name); s != nil && s.Type != elf.SHT_NOBITS {
		var head [12]byte // "ZLIB" and the size
		_, _ = b.exe.ReadAt(head[:], int64(s.Offset))
		return storedSection{packed, s, min(binary.BigEndian.Uint64(head[4:]), maxImageBytes)}
	}
	s := b.file.Section(".debug_" + name)
	if s == nil || s.Type == elf.SHT_NOBITS {
		return storedSection{}
	}
	stored := storedSection{plain, s, min(s.Size, maxImageBytes)}
	if s.Flags&elf.SHF_COMPRESSED != 0 {
		var kind [4]byte
		_, _ = b.exe.ReadAt(kind[:], int64(s.Offset))
		if stored.storage = packed; elf.CompressionType(Uint(kind[:], 0, 4)) == elf.COMPRESS_ZLIB {
			stored.storage = deflated
		}
	}
	return stored
}

// heldBytes returns the most that the open section takes.
func (s storedSection) heldBytes() uint64 {
	switch s.storage {
	case deflated:
		return s.size/pieceBytes*markBytes + min(s.size, recentPieces*2*pieceBytes)
	case packed:
		return 2 * s.size // its buffer may have to grow
	default:
		return 0
	}
}

// all returns as much of the section as can be read.
func (s storedSection) all() []byte {
	if s.storage == absent {
		return nil
	}
	// A damaged header may claim any size, so believe it only so far.
	const maxRatio = 16
	data := bytes.NewBuffer(make([]byte, 0, min(s.size, maxRatio*s.header.FileSize, 1<<28)+bytes.MinRead))
	_, _ = data.ReadFrom(io.LimitReader(s.header.Open(), int64(s.size)))
	return data.Bytes()
}

func (b *Binary) openSection(name string) section {
	switch s := b.findSection(name); s.storage {
	case plain:
		return plainSection{io.NewSectionReader(b.exe, int64(s.header.Offset), int64(s.size))}
	case deflated:
		const headerBytes = 24 + 2 // ELF's and zlib's
		raw := io.NewSectionReader(b.exe, int64(s.header.Offset)+headerBytes, int64(s.header.FileSize)-headerBytes)
		return newDeflatedSection(raw, s.size)
	default:
		data := s.all()
		return plainSection{io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))}
	}
}

type plainSection struct{ data *io.SectionReader }

func (s plainSection) stream() io.Reader { return io.NewSectionReader(s.data, 0, s.data.Size()) }

func (s plainSection) bytes(offset, size uint64) []byte {
	data := make([]byte, size)
	n, _ := s.data.ReadAt(data, int64(offset))
	return data[:n]
}

// A deflatedSection notes, while it is streamed, places from which it can be
// inflated again. A part then costs a millisecond, and the whole is never held.
type deflatedSection struct {
	raw  *io.SectionReader
	size uint64
	// marks are in order. What lies between two is a piece.
	marks []flate.InflateCheckpoint
	// recent has the pieces that were last used, the latest first.
	recent []*piece
}

// A piece is inflated only as far as it has been asked for.
type piece struct {
	mark int
	data bytes.Buffer
	rest io.Reader
}

const (
	// pieceBytes weighs the time to inflate a piece against the 32 KiB that each mark holds.
	pieceBytes = 384 << 10
	markBytes  = 32 << 10
	// recentPieces is enough because the functions of one stack lie in a few packages.
	recentPieces = 4
)

func newDeflatedSection(raw *io.SectionReader, size uint64) *deflatedSection {
	return &deflatedSection{raw: raw, size: size, marks: make([]flate.InflateCheckpoint, 1)}
}

func (s *deflatedSection) stream() io.Reader {
	return io.LimitReader(flate.NewReaderOpts(s.inputAt(0), flate.WithEobCallback(s.mark)), int64(s.size))
}

func (s *deflatedSection) inputAt(offset int64) *bufio.Reader {
	return bufio.NewReaderSize(io.NewSectionReader(s.raw, offset, s.raw.Size()-offset), 16<<10)
}

func (s *deflatedSection) mark(at flate.InflateCheckpoint) {
	if at.UncompressedOffset-s.marks[len(s.marks)-1].UncompressedOffset >= pieceBytes && !at.Final {
		at.Window = slices.Clone(at.Window)
		s.marks = append(s.marks, at)
	}
}

func (s *deflatedSection) bytes(offset, size uint64) []byte {
	var data []byte
	for uint64(len(data)) < size {
		at := offset + uint64(len(data))
		mark := sort.Search(len(s.marks), func(i int) bool { return uint64(s.marks[i].UncompressedOffset) > at }) - 1
		start := at - uint64(s.marks[mark].UncompressedOffset)
		part := tail(s.pieceAt(mark).upTo(start+size-uint64(len(data))), start)
		if len(part) == 0 {
			break
		}
		data = append(data, part...)
	}
	return data
}

func (s *deflatedSection) pieceAt(mark int) *piece {
	i := slices.IndexFunc(s.recent, func(r *piece) bool { return r.mark == mark })
	if i < 0 {
		if len(s.recent) < recentPieces {
			s.recent = append(s.recent, &piece{})
		}
		i = len(s.recent) - 1
		from, end := s.marks[mark], int64(s.size)
		if mark+1 < len(s.marks) {
			end = min(end, s.marks[mark+1].UncompressedOffset)
		}
		inflater := flate.NewReaderOpts(s.inputAt(from.CompressedOffset), flate.WithResumeFrom(from))
		s.recent[i].mark, s.recent[i].rest = mark, io.LimitReader(inflater, end-from.UncompressedOffset)
		s.recent[i].data.Reset()
	}
	found := s.recent[i]
	copy(s.recent[1:], s.recent[:i])
	s.recent[0] = found
	return found
}

// upTo returns the first size bytes, or fewer where the piece ends or is damaged.
func (s *piece) upTo(size uint64) []byte {
	_, _ = s.data.ReadFrom(io.LimitReader(s.rest, int64(size)-int64(s.data.Len())))
	return s.data.Bytes()[:min(size, uint64(s.data.Len()))]
}

func tail(data []byte, offset uint64) []byte { return data[min(offset, uint64(len(data))):] }
