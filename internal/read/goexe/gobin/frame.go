package gobin

import (
	"slices"

	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
)

// A Frame is the layout of a function's stack frame at one pc. Offsets count
// bytes from the stack pointer.
type Frame struct {
	arch.Frame
	// ArgBytes is how far the arguments reach beyond Size.
	ArgBytes uint64
	// Live has one bit for each word of the frame and its arguments, set for the
	// pointers that are still needed. It is nil where the compiler left no map.
	Live []byte
	// Objects are the variables whose address is taken, in order. They are live
	// only if something live points at them.
	Objects []StackObject
}

// A StackObject is a variable whose address is taken.
type StackObject struct {
	Offset, Size uint64
	// Mask is nil for the very large variables of Go 1.22 and 1.23.
	Mask []byte
}

// Frame returns the layout at pc, which for a caller is inside its call
// instruction. It reports false if the frame does not fit into room bytes.
func (f Func) Frame(pc, room uint64) (Frame, bool) {
	depth := f.value(f.field(recordDepths), pc)
	if depth < 0 || depth%WordSize != 0 {
		return Frame{}, false
	}
	layout := f.binary.Arch.Frame(uint64(depth))
	if layout.Arguments > room {
		return Frame{}, false
	}
	frame := Frame{Frame: layout}
	args := int32(f.field(recordArgBytes)) // negative for package reflect's stubs
	frame.ArgBytes = layout.Arguments - layout.Size + min(uint64(max(args, 0)), room-layout.Arguments)&^(WordSize-1)
	frame.Objects = f.stackObjects(layout, frame.Size+frame.ArgBytes)

	index := uint64(max(f.value(f.valueTable(valueStackMap), pc), 0))
	locals, localWords, haveLocals := f.stackMap(dataLocals, index)
	params, paramWords, haveParams := f.stackMap(dataArgs, index)
	lacksMap := args < 0 || !haveLocals && layout.LocalsEnd > 0 || !haveParams && args > 0
	if lacksMap || localWords > layout.LocalsEnd/WordSize {
		return frame, true
	}
	words, firstParam := (frame.Size+frame.ArgBytes)/WordSize, layout.Arguments/WordSize
	frame.Live = make([]byte, words/8+1)
	copyBits(frame.Live, layout.LocalsEnd/WordSize-localWords, locals, localWords)
	copyBits(frame.Live, firstParam, params, min(paramWords, words-firstParam))
	return frame, true
}

// stackMap returns one bitmap of a runtime.stackmap.
func (f Func) stackMap(data, index uint64) (bits []byte, words uint64, ok bool) {
	table := f.data(data)
	count, words := f.binary.uint32(table), f.binary.uint32(table+4)
	if count > 0 && words == 0 {
		return nil, 0, true
	}
	size := (words + 7) / 8
	if index < count {
		bits = f.binary.Bytes(table+8+index*size, size)
	}
	if bits == nil {
		return nil, 0, false
	}
	return bits, words, true
}

func copyBits(to []byte, at uint64, from []byte, count uint64) {
	for i := range count {
		to[(at+i)/8] |= from[i/8] >> (i % 8) & 1 << ((at + i) % 8)
	}
}

// stackObjects returns the objects that lie within limit bytes of the stack pointer.
func (f Func) stackObjects(layout arch.Frame, limit uint64) []StackObject {
	const recordSize, maxRecords = 16, 1 << 16
	table := f.data(dataObjects)
	records := f.binary.Bytes(table+WordSize, min(f.binary.word(table), maxRecords)*recordSize)
	var objects []StackObject
	var end uint64
	for record := range slices.Chunk(records, recordSize) {
		offset, pointerBytes := int64(int32(Uint(record, 0, 4))), int64(int32(Uint(record, 8, 4)))
		object := StackObject{Offset: layout.Arguments + uint64(offset), Size: Uint(record, 4, 4) &^ (WordSize - 1)}
		if offset < 0 {
			object.Offset = layout.LocalsEnd + uint64(offset)
		}
		// A frame that is not yet set up has no room for its variables, and
		// variables that are never live together may share a place.
		fits := object.Offset < limit && object.Size > 0 && object.Size <= limit-object.Offset
		if !fits || object.Offset < end || object.Offset%WordSize != 0 {
			continue
		}
		if pointerBytes > 0 {
			object.Mask = f.binary.Bytes(f.binary.rodata+Uint(record, 12, 4), (uint64(pointerBytes)/WordSize+7)/8)
		}
		objects, end = append(objects, object), object.Offset+object.Size
	}
	return objects
}
