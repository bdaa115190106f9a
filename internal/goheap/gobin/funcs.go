package gobin

import (
	"bytes"
	"encoding/binary"
	"sort"
	"strings"
)

// funcTable is the runtime's pclntab.
type funcTable struct {
	names, units, files, values, records, index []byte
	funcData, rodata                            uint64
	// wrapperID marks compiler-made functions. Its value changes between releases.
	wrapperID uint8
}

// The layout of runtime._func, and the tables that it refers to.
const (
	funcRecordSize = 44
	flagTopFrame   = 1 << 0

	valueStackMap = 1
	valueInline   = 2

	dataArgs    = 0
	dataLocals  = 1
	dataObjects = 2
	dataInline  = 3
	dataWrapped = 7
)

func (b *Binary) loadFuncs() {
	table := func(field string, entrySize uint64) []byte {
		return b.Bytes(b.moduleWord(field, 0), uint64(uint32(b.moduleWord(field, 1)))*entrySize)
	}
	b.funcTable = funcTable{
		names: table("funcnametab", 1), units: table("cutab", 4), files: table("filetab", 1),
		values: table("pctab", 1), records: table("pclntable", 1), index: table("ftab", 8),
		funcData: b.moduleWord("gofunc", 0), rodata: b.moduleWord("rodata", 0),
		wrapperID: 0xff,
	}
	for i := range b.funcCount() {
		if f := b.funcByIndex(i); f.Valid() && strings.HasSuffix(f.Name(), ".gowrap1") {
			b.wrapperID = f.record[40]
			break
		}
	}
}

// A Func is one compiled function. The zero Func is not valid.
type Func struct {
	Range
	binary *Binary
	record []byte
}

// The index ends with an entry that only marks the end of the last function.
func (b *Binary) funcCount() int { return max(len(b.index)/8-1, 0) }

func (b *Binary) funcStart(i int) uint64 {
	return b.text.Start + uint64(binary.LittleEndian.Uint32(b.index[i*8:]))
}

func (b *Binary) funcByIndex(i int) Func {
	at := Uint(b.index, uint64(i)*8+4, 4)
	if at+funcRecordSize > uint64(len(b.records)) {
		return Func{}
	}
	return Func{Range{b.funcStart(i), b.funcStart(i + 1)}, b, b.records[at:]}
}

// FuncAt returns the function that holds pc.
func (b *Binary) FuncAt(pc uint64) Func {
	if !b.text.Contains(pc) {
		return Func{}
	}
	i := sort.Search(b.funcCount(), func(i int) bool { return b.funcStart(i+1) > pc })
	if i == b.funcCount() || pc < b.funcStart(i) {
		return Func{}
	}
	return b.funcByIndex(i)
}

// IsEntry reports whether pc is the start of a function.
func (b *Binary) IsEntry(pc uint64) bool {
	f := b.FuncAt(pc)
	return f.Valid() && f.Start == pc
}

// FuncNamed returns the first function of a full name.
func (b *Binary) FuncNamed(name string) Func {
	want := []byte(name + "\x00")
	for i := range b.funcCount() {
		if f := b.funcByIndex(i); f.Valid() && bytes.HasPrefix(tail(b.names, f.field(4)), want) {
			return f
		}
	}
	return Func{}
}

// Valid reports whether f is a function.
func (f Func) Valid() bool { return f.record != nil }

func (f Func) field(offset uint64) uint64 { return Uint(f.record, offset, 4) }

// Name returns the full name, or "" if f is not valid.
func (f Func) Name() string {
	if !f.Valid() {
		return ""
	}
	return cString(f.binary.names, f.field(4))
}

// IsWrapper reports whether the compiler made f only to call another function.
func (f Func) IsWrapper() bool { return f.Valid() && f.record[40] == f.binary.wrapperID }

// IsOutermost reports whether stacks end at f.
func (f Func) IsOutermost() bool { return f.record[41]&flagTopFrame != 0 }

// Wrapped returns the function that a go statement's wrapper calls, or else f.
func (f Func) Wrapped() Func {
	if data := f.data(dataWrapped); data != nil {
		if wrapped := f.binary.FuncAt(f.binary.text.Start + Uint(data, 0, 4)); wrapped.Valid() {
			return wrapped
		}
	}
	return f
}

func tail(data []byte, offset uint64) []byte { return data[min(offset, uint64(len(data))):] }

func cString(table []byte, offset uint64) string {
	text, _, _ := bytes.Cut(tail(table, offset), []byte{0})
	return string(text)
}

// value decodes a table of values by pc. It returns -1 where there is none.
func (f Func) value(table, pc uint64) int64 {
	if table == 0 {
		return -1
	}
	data, value, at := tail(f.binary.values, table), int64(-1), f.Start
	for first := true; ; first = false {
		change, n := binary.Uvarint(data)
		if n <= 0 || change == 0 && !first {
			return -1
		}
		length, m := binary.Uvarint(data[n:])
		if m <= 0 {
			return -1
		}
		data = data[n+m:]
		value += int64(change>>1) ^ -int64(change&1)
		if at += length; pc < at {
			return value
		}
	}
}

func (f Func) indexedValue(index, pc uint64) int64 {
	if index >= f.field(28) {
		return -1
	}
	return f.value(f.field(funcRecordSize+4*index), pc)
}

func (f Func) data(index uint64) []byte {
	if !f.Valid() || index >= uint64(f.record[43]) {
		return nil
	}
	offset := f.field(funcRecordSize + 4*(f.field(28)+index))
	if offset == 1<<32-1 {
		return nil
	}
	return f.binary.from(f.binary.funcData + offset)
}

// A Call is one function of a stack, which may have been inlined.
type Call struct {
	Function, File string
	Line           int
	Wrapper        bool
}

// Calls returns the calls that are in progress at pc, innermost first.
func (f Func) Calls(pc uint64) []Call {
	const entrySize, maxDepth = 16, 100
	b, tree := f.binary, f.data(dataInline)
	var calls []Call
	for {
		call := Call{Line: int(max(f.value(f.field(24), pc), 0))}
		if file := f.value(f.field(20), pc); file >= 0 {
			call.File = cString(b.files, Uint(b.units, 4*(f.field(32)+uint64(file)), 4))
		}
		i := f.indexedValue(valueInline, pc)
		if i < 0 || i >= int64(len(tree)/entrySize) || len(calls) == maxDepth {
			call.Function, call.Wrapper = f.Name(), f.IsWrapper()
			return append(calls, call)
		}
		entry := tree[i*entrySize:]
		call.Function, call.Wrapper = cString(b.names, Uint(entry, 4, 4)), entry[0] == b.wrapperID
		calls = append(calls, call)
		pc = f.Start + Uint(entry, 8, 4)
	}
}

// Inlined returns the names of the functions that were inlined into f.
func (f Func) Inlined() []string {
	const entrySize, maxEntries = 16, 1 << 12
	if valueInline >= f.field(28) || f.field(funcRecordSize+4*valueInline) == 0 {
		return nil
	}
	// The tree does not give its length: its last entry is the highest in use.
	data, value, last := tail(f.binary.values, f.field(funcRecordSize+4*valueInline)), int64(-1), int64(-1)
	for at := f.Start; at < f.End; {
		change, n := binary.Uvarint(data)
		length, m := binary.Uvarint(data[max(n, 0):])
		if n <= 0 || m <= 0 || length == 0 || length > f.Size() || change == 0 && at > f.Start {
			break
		}
		value += int64(change>>1) ^ -int64(change&1)
		data, at, last = data[n+m:], at+length, max(last, value)
	}
	tree := f.data(dataInline)
	var names []string
	for i := range min(last+1, int64(len(tree)/entrySize), maxEntries) {
		names = append(names, cString(f.binary.names, Uint(tree, uint64(i)*entrySize+4, 4)))
	}
	return names
}
