package gobin

import (
	"bytes"
	"cmp"
	"context"
	"debug/dwarf"
	"hash/maphash"
	"io"
	"reflect"
	"slices"
	"sort"
)

// A dwarfIndex is what is kept from one pass over .debug_info: whatever a heap may
// ask for by the thousand. The variables of functions are most of the section, and
// only a few hundred functions are on stacks, so those are read again when needed.
type dwarfIndex struct {
	abbrevs abbrevs
	// version5 is set for DWARF 5, which Go writes from 1.25 on.
	version5 bool
	// kept has the types that lack a descriptor, the variables of inlined
	// functions, and what closures capture.
	kept excerpts
	// described leads from a type to its descriptor's place among the types, and
	// aliases to the type for which it is only another name.
	described, aliases keyedOffsets
	// funcs lists, by pc, the functions that have variables.
	funcs []funcEntry
	// structs is keyed by a hash of "import/path.Name".
	structs map[uint64]entryOffset
	// packages maps import paths to package names.
	packages map[string]string
}

// A funcEntry says where a function's children are. Its pc counts from the start of the code.
type funcEntry struct {
	pc         uint32
	start, end entryOffset
}

// excerpts are copies of parts of a section, in order.
type excerpts struct {
	list []excerpt
	// blocks hold the bytes. They are filled one by one, so that growing copies nothing.
	blocks [][]byte
}

type excerpt struct {
	offset entryOffset
	block  uint16
	at     uint16
}

const excerptBlockBytes = 1 << 16

func (e *excerpts) add(offset entryOffset, data []byte) {
	last := len(e.blocks) - 1
	if last < 0 || len(e.blocks[last])+len(data) >= excerptBlockBytes {
		e.blocks, last = append(e.blocks, make([]byte, 0, max(len(data), excerptBlockBytes))), last+1
	}
	e.list = append(e.list, excerpt{offset, uint16(last), uint16(len(e.blocks[last]))})
	e.blocks[last] = append(e.blocks[last], data...)
}

// before returns how many excerpts start before offset.
func (e *excerpts) before(offset entryOffset) int {
	return sort.Search(len(e.list), func(i int) bool { return e.list[i].offset >= offset })
}

// from returns the bytes from offset to the end of its excerpt, or none.
func (e *excerpts) from(offset entryOffset) cursor {
	i := e.before(offset+1) - 1
	if i < 0 {
		return nil
	}
	data := e.blocks[e.list[i].block]
	if i+1 < len(e.list) && e.list[i+1].block == e.list[i].block {
		data = data[:e.list[i+1].at]
	}
	return tail(data[e.list[i].at:], uint64(offset-e.list[i].offset))
}

// A window is the part of a stream that is being decoded.
type window struct {
	stream io.Reader
	buffer []byte
	// data is what is still to be decoded, and offset its place in the stream.
	data   []byte
	offset uint64
}

// maxEntryBytes bounds one function or type with its children. Generated code
// comes to a few megabytes.
const maxEntryBytes = 32 << 20

// more reads on, and reports whether there was more.
func (w *window) more() bool {
	if len(w.data) == len(w.buffer) && len(w.buffer) < maxEntryBytes {
		w.buffer = make([]byte, max(2*len(w.buffer), chunkBytes))
	}
	have := copy(w.buffer, w.data)
	n, _ := io.ReadFull(w.stream, w.buffer[have:]) // damage ends the section early
	w.data = w.buffer[:have+n]
	return n > 0
}

// skipTo reports whether the stream reaches offset.
func (w *window) skipTo(offset uint64) bool {
	for offset > w.offset+uint64(len(w.data)) {
		if w.offset, w.data = w.offset+uint64(len(w.data)), nil; !w.more() {
			return false
		}
	}
	w.data, w.offset = w.data[offset-w.offset:], offset
	return true
}

// offsetOf returns the place of a cursor into data.
func (w *window) offsetOf(c cursor) entryOffset {
	return entryOffset(w.offset + uint64(len(w.data)-len(c)))
}

// An indexer fills a Debug from .debug_info.
type indexer struct {
	*Debug
	window
	abbrevSection, addrSection []byte
	// abbrevOffset is where the table that all Go's units share starts.
	abbrevOffset uint64
	addrBase     uint64
	// captures are those among the children of the entry in hand.
	captures []cursor
}

// indexInfo reads every unit of Go code. It reports whether there was any.
func (d *Debug) indexInfo(ctx context.Context) bool {
	b := d.binary
	x := indexer{Debug: d, window: window{stream: d.info.stream()}}
	x.abbrevSection, x.addrSection = b.findSection("abbrev").all(), b.findSection("addr").all()
	if len(x.abbrevSection) > 0 {
		d.funcs = make([]funcEntry, 0, b.funcCount())
	}
	for more := true; more && ctx.Err() == nil; {
		more = x.unit(ctx)
	}
	slices.SortFunc(d.funcs, func(x, y funcEntry) int { return cmp.Compare(x.pc, y.pc) })
	return d.abbrevs != nil
}

// unit reads one compilation unit, and reports whether another may follow.
func (x *indexer) unit(ctx context.Context) bool {
	const maxHeaderBytes, wide = 16, 1<<32 - 1
	if len(x.data) < maxHeaderBytes && !x.more() {
		return false
	}
	c := cursor(x.data)
	length := c.fixed(4)
	if length == wide { // 64-bit DWARF, which Go does not write
		length = min(c.fixed(8), maxImageBytes)
		return c != nil && x.skipTo(uint64(x.offsetOf(c))+length)
	}
	end := uint64(x.offsetOf(c)) + length
	var abbrevOffset uint64
	version5 := c.fixed(2) >= 5
	if version5 {
		c.take(2) // the unit's type, and the size of an address
		abbrevOffset = c.fixed(4)
	} else {
		abbrevOffset = c.fixed(4)
		c.take(1)
	}
	if c == nil || uint64(x.offsetOf(c)) > end {
		return false
	}
	x.skipTo(uint64(x.offsetOf(c)))
	if x.abbrevs == nil {
		table := parseAbbrevs(tail(x.abbrevSection, abbrevOffset))
		if slices.ContainsFunc(table, func(a abbrev) bool { return a.isGoUnit }) {
			x.abbrevs, x.abbrevOffset, x.version5 = table, abbrevOffset, version5
		}
	}
	for x.abbrevs != nil && abbrevOffset == x.abbrevOffset && x.offset < end {
		if !x.topEntry(end) && (x.offset+uint64(len(x.data)) >= end || ctx.Err() != nil || !x.more()) {
			break
		}
	}
	return x.skipTo(end)
}

// topEntry reads an entry of a unit that ends at end, with all its children. It
// reports false, and has done nothing, if they are not all in the window.
func (x *indexer) topEntry(end uint64) bool {
	c := cursor(x.data)
	e := x.abbrevs.read(&c)
	children := c
	hasVariables := e.children && e.tag != dwarf.TagCompileUnit && x.skipChildren(&c)
	if c == nil || uint64(x.offsetOf(c)) > end {
		return false
	}
	switch e.tag {
	case 0, dwarf.TagConstant:
	case dwarf.TagCompileUnit:
		x.packages[string(e.name)], x.addrBase = string(e.packageName), e.addrBase
	case dwarf.TagVariable:
		const opAddr = 0x03
		if addr := Word(e.location, 1) + x.binary.bias; Uint(e.location, 0, 1) == opAddr && x.mayHoldPointers(addr, e.name) {
			x.globals = append(x.globals, Global{Name: string(e.name), Addr: addr, typ: e.typ})
		}
	case dwarf.TagSubprogram:
		if hasVariables {
			x.addFunc(&e, children, c)
		}
	default:
		x.addType(&e, children, c)
	}
	return x.skipTo(uint64(x.offsetOf(c)))
}

// skipChildren notes the captures among them, and reports whether any is a variable.
func (x *indexer) skipChildren(c *cursor) (hasVariables bool) {
	x.captures = x.captures[:0]
	for depth := 1; depth > 0 && *c != nil; {
		start := *c
		switch a := x.abbrevs.skip(c); {
		case a.tag == 0:
			depth--
		case a.children:
			depth++
		case isVariable(a.tag):
			if hasVariables = true; a.isCapture {
				x.captures = append(x.captures, start)
			}
		}
	}
	return hasVariables
}

func isVariable(tag dwarf.Tag) bool {
	return tag == dwarf.TagVariable || tag == dwarf.TagFormalParameter
}

// keep copies the bytes between two cursors.
func (x *indexer) keep(from, to cursor) { x.kept.add(x.offsetOf(from), from[:len(from)-len(to)]) }

func (x *indexer) addFunc(e *entry, children, end cursor) {
	if !e.hasPC { // it is what the inlined copies of a function share
		x.keep(children, end)
		return
	}
	pc := e.pc
	if e.pcIsIndex {
		pc = Word(x.addrSection, x.addrBase+pc*WordSize)
	}
	if pc += x.binary.bias; x.binary.text.Contains(pc) {
		x.funcs = append(x.funcs, funcEntry{uint32(pc - x.binary.text.Start), x.offsetOf(children), x.offsetOf(end)})
	}
	for _, capture := range x.captures {
		after := capture
		x.abbrevs.skip(&after)
		x.keep(capture, after)
	}
}

func (x *indexer) addType(e *entry, children, end cursor) {
	offset := entryOffset(x.offset)
	if e.tag == dwarf.TagStructType && !bytes.ContainsAny(e.name, " [<") {
		x.structs[maphash.Bytes(hashSeed, e.name)] = offset
	}
	switch addr := x.descriptorOf(e); {
	case addr != 0:
		x.described.add(uint32(offset), addr-x.binary.types.Start)
	case e.tag == dwarf.TagTypedef && e.kind == 0:
		x.aliases.add(uint32(offset), uint64(e.typ))
	case e.tag == dwarf.TagStructType:
		x.keep(x.data, end)
	default:
		x.keep(x.data, children)
	}
}

// descriptorOf returns the address of a type's descriptor, or zero. Types that
// never reach the heap or an interface have none.
func (x *indexer) descriptorOf(e *entry) uint64 {
	if e.runtimeType == 0 {
		return 0
	}
	// External linkers turn the offset into an address.
	b := x.binary
	for _, addr := range [...]uint64{b.types.Start + e.runtimeType, b.bias + e.runtimeType} {
		if !b.types.Contains(addr) || addr%WordSize != 0 {
			continue
		}
		if d := b.from(addr); plausible(d) && reflect.Kind(d[23]&kindMask) == reflect.Kind(e.kind&kindMask) {
			return addr
		}
	}
	return 0
}
