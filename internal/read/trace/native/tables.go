package native

import (
	"bytes"
	"encoding/binary"
	"sort"
)

// tables are a file's unwind tables. The Linux Standard Base describes their format,
// under "Exception Frames".
type tables struct {
	// index is .eh_frame_hdr, and records is .eh_frame.
	index, records memory
}

// The encodings of an address that compilers use.
const (
	formatMask, relativeMask = 0x0f, 0x70

	formatAbsolute, formatUnsigned4, formatUnsigned8 = 0x00, 0x03, 0x04
	formatSigned4, formatSigned8                     = 0x0b, 0x0c

	relativeToItself, relativeToIndex = 0x10, 0x30
)

// A cursor reads a table. After a failure it is bad, and reads zeros.
type cursor struct {
	memory
	bad bool
}

func (m memory) cursorAt(addr uint64) *cursor { return &cursor{memory: memory{addr, m.from(addr)}} }

// take splits off the next bytes.
func (c *cursor) take(size uint64) *cursor {
	if size > uint64(len(c.data)) {
		c.data, c.bad = nil, true
		return &cursor{bad: true}
	}
	part := &cursor{memory: memory{c.start, c.data[:size]}}
	c.start, c.data = c.start+size, c.data[size:]
	return part
}

func (c *cursor) fixed(size uint64) uint64 {
	var word [wordBytes]byte
	copy(word[:], c.take(size).data)
	return binary.LittleEndian.Uint64(word[:])
}

// unsigned and signed read LEB128.
func (c *cursor) unsigned() uint64 {
	value, _ := c.leb128()
	return value
}

func (c *cursor) signed() int64 {
	value, bits := c.leb128()
	unused := 64 - min(bits, 64)
	return int64(value<<unused) >> unused
}

func (c *cursor) leb128() (value uint64, bits int) {
	value, size := binary.Uvarint(c.data)
	if size <= 0 {
		c.data, c.bad = nil, true
		return 0, 0
	}
	c.take(uint64(size))
	return value, 7 * size
}

func (c *cursor) address(encoding uint8) (value uint64) {
	at := c.start
	switch encoding & formatMask {
	case formatAbsolute, formatUnsigned8, formatSigned8:
		value = c.fixed(8)
	case formatUnsigned4:
		value = c.fixed(4)
	case formatSigned4:
		value = uint64(int32(c.fixed(4)))
	default:
		c.data, c.bad = nil, true
	}
	if encoding&relativeMask == relativeToItself {
		value += at
	}
	return value
}

// recordFor returns the address of the last record that starts at or before pc, or zero.
func (t tables) recordFor(pc uint64) uint64 {
	const entryBytes = 8 // a function's address, and its record's
	c := t.index.cursorAt(t.index.start)
	version, recordsEncoding, countEncoding, entryEncoding := c.fixed(1), c.fixed(1), c.fixed(1), c.fixed(1)
	c.address(uint8(recordsEncoding))
	count := c.address(uint8(countEncoding))
	if c.bad || version != 1 || entryEncoding != relativeToIndex|formatSigned4 || count > uint64(len(c.data))/entryBytes {
		return 0
	}
	field := func(offset int) uint64 {
		return t.index.start + uint64(int32(binary.LittleEndian.Uint32(c.data[offset:])))
	}
	i := sort.Search(int(count), func(i int) bool { return field(i*entryBytes) > pc }) - 1
	if i < 0 {
		return 0
	}
	return field(i*entryBytes + entryBytes/2)
}

// A common is the record that many functions share (a CIE).
type common struct {
	codeUnit  uint64
	dataUnit  int64
	encoding  uint8
	augmented bool
	program   *cursor
}

func (t tables) commonAt(addr uint64) (_ common, ok bool) {
	c := t.records.cursorAt(addr)
	c = c.take(c.fixed(4))
	id, _ := c.fixed(4), c.fixed(1) // and the version
	letters, _, _ := bytes.Cut(c.data, []byte{0})
	c.take(uint64(len(letters)) + 1)
	shared := common{codeUnit: c.unsigned(), dataUnit: c.signed(), augmented: bytes.HasPrefix(letters, []byte("z"))}
	c.unsigned() // the column of the return address, which on amd64 is always the same
	if shared.augmented {
		extra := c.take(c.unsigned())
		for _, letter := range letters[1:] {
			switch letter {
			case 'R':
				shared.encoding = uint8(extra.fixed(1))
			case 'L':
				extra.fixed(1)
			case 'P':
				extra.address(uint8(extra.fixed(1)))
			}
		}
		c.bad = c.bad || extra.bad
	}
	shared.program = c
	return shared, id == 0 && !c.bad
}

// ruleAt returns how to unwind at pc, and where its function starts. Both are zero
// where the tables do not say.
func (t tables) ruleAt(pc uint64) (_ rule, entry uint64) {
	c := t.records.cursorAt(t.recordFor(pc))
	c = c.take(c.fixed(4))
	here := c.start
	shared, ok := t.commonAt(here - c.fixed(4))
	entry, size := c.address(shared.encoding), c.address(shared.encoding&formatMask)
	if shared.augmented {
		c.take(c.unsigned())
	}
	if !ok || c.bad || pc-entry >= size {
		return rule{}, 0
	}
	m := machine{common: shared, at: entry}
	if !m.run(shared.program, pc) || !m.run(c, pc) {
		return rule{}, entry
	}
	return m.rule, entry
}
