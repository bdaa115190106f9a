package gobin

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"
	"sort"
	"strings"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
)

// funcTable is the runtime's pclntab. Only its index is held in memory.
type funcTable struct {
	names, units, files, values, records addrspace.Range
	index                                []byte
	funcData, rodata                     uint64
	// nameOffsets has each function's place in names, once FuncNamed has needed it.
	nameOffsets []uint32
	// wrapperID marks compiler-made functions. Its value changes between releases.
	wrapperID uint8
}

// The layout of runtime._func, and the tables that it refers to.
const (
	recordName       = 4
	recordArgBytes   = 8
	recordDepths     = 16
	recordFiles      = 20
	recordLines      = 24
	recordValueCount = 28
	recordUnit       = 32
	recordID         = 40
	recordFlags      = 41
	recordDataCount  = 43
	funcRecordSize   = 44
	flagTopFrame     = 1 << 0

	valueStackMap = 1
	valueInline   = 2

	dataArgs     = 0
	dataLocals   = 1
	dataObjects  = 2
	dataInline   = 3
	dataArgParts = 5
	dataWrapped  = 7
)

func (b *Binary) loadFuncs() {
	table := func(field string, entrySize uint64) addrspace.Range {
		start := b.moduleWord(field, 0)
		return addrspace.Range{Start: start, End: start + uint64(uint32(b.moduleWord(field, 1)))*entrySize}
	}
	index := table("ftab", 8)
	b.funcTable = funcTable{
		names: table("funcnametab", 1), units: table("cutab", 4), files: table("filetab", 1),
		values: table("pctab", 1), records: table("pclntable", 1), index: b.Bytes(index.Start, index.Size()),
		funcData: b.moduleWord("gofunc", 0), rodata: b.moduleWord("rodata", 0),
		wrapperID: 0xff,
	}
	for i := range b.funcCount() { // the runtime has a gowrap1, and its functions come first
		if f := b.funcByIndex(i); strings.HasSuffix(f.Name(), ".gowrap1") {
			b.wrapperID = f.record[recordID]
			break
		}
	}
}

// A Func is one compiled function. The zero Func is not valid. Its methods, FuncAt
// and IsEntry are safe for concurrent use.
type Func struct {
	addrspace.Range
	binary *Binary
	record []byte
}

// The index ends with an entry that only marks the end of the last function.
func (b *Binary) funcCount() int { return max(len(b.index)/8-1, 0) }

func (b *Binary) funcStart(i int) uint64 {
	return b.text.Start + uint64(binary.LittleEndian.Uint32(b.index[i*8:]))
}

func (b *Binary) recordAddr(i int) uint64 { return b.records.Start + Uint(b.index, uint64(i)*8+4, 4) }

func (b *Binary) funcByIndex(i int) Func {
	addr := b.recordAddr(i)
	record := b.from(addr)
	if addr+funcRecordSize > b.records.End || len(record) < funcRecordSize {
		return Func{}
	}
	return Func{addrspace.Range{Start: b.funcStart(i), End: b.funcStart(i + 1)}, b, record}
}

// funcIndex finds the function that holds pc without reading its record.
func (b *Binary) funcIndex(pc uint64) (int, bool) {
	if !b.text.Contains(pc) {
		return 0, false
	}
	i := sort.Search(b.funcCount(), func(i int) bool { return b.funcStart(i+1) > pc })
	return i, i < b.funcCount() && pc >= b.funcStart(i)
}

// FuncAt returns the function that holds pc.
func (b *Binary) FuncAt(pc uint64) Func {
	if i, ok := b.funcIndex(pc); ok {
		return b.funcByIndex(i)
	}
	return Func{}
}

// IsEntry reports whether pc is the start of a function.
func (b *Binary) IsEntry(pc uint64) bool {
	i, ok := b.funcIndex(pc)
	return ok && b.funcStart(i) == pc
}

// FuncNamed returns the first function of a full name. It searches all names, the
// runtime's first, so it is for a few look-ups and not for thousands.
func (b *Binary) FuncNamed(name string) Func {
	want := []byte(name + "\x00")
	for addr, chunk := range b.scan(b.names, uint64(len(want))) {
		for at := 0; ; at++ {
			found := bytes.Index(chunk[at:], want)
			if found < 0 {
				break
			}
			// The match may be the end of a longer name, or that of an inlined function.
			at += found
			if i := slices.Index(b.funcNameOffsets(), uint32(addr-b.names.Start)+uint32(at)); i >= 0 {
				return b.funcByIndex(i)
			}
		}
	}
	return Func{}
}

func (b *Binary) funcNameOffsets() []uint32 {
	if b.nameOffsets == nil {
		b.nameOffsets = make([]uint32, 0, b.funcCount())
		for addr, chunk := range b.scan(b.records, funcRecordSize) { // records are in the order of the index
			for i := len(b.nameOffsets); i < b.funcCount() && b.recordAddr(i) < addr+chunkBytes; i++ {
				b.nameOffsets = append(b.nameOffsets, uint32(Uint(chunk, b.recordAddr(i)-addr+recordName, 4)))
			}
		}
	}
	return b.nameOffsets
}

// Valid reports whether f is a function.
func (f Func) Valid() bool { return f.record != nil }

func (f Func) field(offset uint64) uint64 { return Uint(f.record, offset, 4) }

// Name returns the full name, or "" if f is not valid.
func (f Func) Name() string {
	if !f.Valid() {
		return ""
	}
	return f.binary.funcName(f.field(recordName))
}

func (b *Binary) funcName(offset uint64) string { return b.cString(b.names, offset) }

// IsWrapper reports whether the compiler made f only to call another function.
func (f Func) IsWrapper() bool { return f.Valid() && f.record[recordID] == f.binary.wrapperID }

// IsOutermost reports whether stacks end at f.
func (f Func) IsOutermost() bool { return f.record[recordFlags]&flagTopFrame != 0 }

// Wrapped returns the function that a go statement's wrapper calls, or else f.
func (f Func) Wrapped() Func {
	if addr := f.data(dataWrapped); addr != 0 {
		if wrapped := f.binary.FuncAt(f.binary.text.Start + f.binary.uint32(addr)); wrapped.Valid() {
			return wrapped
		}
	}
	return f
}

// steps decodes a table of values by pc. It yields each value with the pc at which it ends.
func (f Func) steps(table uint64) iter.Seq2[uint64, int64] {
	return func(yield func(end uint64, value int64) bool) {
		if table == 0 {
			return
		}
		b := f.binary
		addr, quantum, value := b.values.Start+table, b.Arch.PCQuantum(), int64(-1)
		var data []byte
		for end := f.Start; end < f.End && b.values.Contains(addr); {
			if len(data) < 2*binary.MaxVarintLen64 {
				data = b.from(addr)
			}
			change, n := binary.Uvarint(data)
			length, m := binary.Uvarint(data[max(n, 0):])
			if n <= 0 || m <= 0 || length > f.Size() || change == 0 && end > f.Start {
				return
			}
			data, addr = data[n+m:], addr+uint64(n+m)
			value += int64(change>>1) ^ -int64(change&1)
			if end += length * quantum; !yield(end, value) {
				return
			}
		}
	}
}

// value returns a table's value at pc, or -1.
func (f Func) value(table, pc uint64) int64 {
	for end, value := range f.steps(table) {
		if pc < end {
			return value
		}
	}
	return -1
}

// valueTable returns one of the function's optional tables of values, or zero.
func (f Func) valueTable(index uint64) uint64 {
	if index >= f.field(recordValueCount) {
		return 0
	}
	return f.field(funcRecordSize + 4*index)
}

// data returns the address of one of the function's optional data, or zero.
func (f Func) data(index uint64) uint64 {
	if !f.Valid() || index >= uint64(f.record[recordDataCount]) {
		return 0
	}
	offset := f.field(funcRecordSize + 4*(f.field(recordValueCount)+index))
	if offset == 1<<32-1 {
		return 0
	}
	return f.binary.funcData + offset
}
