package gobin

// A Frame is the layout of a function's stack frame at one pc. Offsets count
// bytes from the stack pointer.
type Frame struct {
	// Size includes the return address. The arguments follow it.
	Size, ArgBytes uint64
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
	depth := f.value(f.field(16), pc)
	if depth < 0 || depth%WordSize != 0 || uint64(depth)+WordSize > room {
		return Frame{}, false
	}
	frame := Frame{Size: uint64(depth) + WordSize}
	args := int32(f.field(8)) // negative for package reflect's stubs
	frame.ArgBytes = min(uint64(max(args, 0)), room-frame.Size) &^ (WordSize - 1)
	localsEnd := uint64(max(depth-WordSize, 0)) // below the saved frame pointer
	frame.Objects = f.stackObjects(frame, localsEnd)

	index := uint64(max(f.indexedValue(valueStackMap, pc), 0))
	locals, localWords, haveLocals := stackMap(f.data(dataLocals), index)
	params, paramWords, haveParams := stackMap(f.data(dataArgs), index)
	if args < 0 || !haveLocals && localsEnd > 0 || !haveParams && args > 0 || localWords > localsEnd/WordSize {
		return frame, true
	}
	frame.Live = make([]byte, (frame.Size+frame.ArgBytes)/WordSize/8+1)
	copyBits(frame.Live, localsEnd/WordSize-localWords, locals, localWords)
	copyBits(frame.Live, frame.Size/WordSize, params, min(paramWords, frame.ArgBytes/WordSize))
	return frame, true
}

func stackMap(table []byte, index uint64) (bits []byte, words uint64, ok bool) {
	count, words := Uint(table, 0, 4), Uint(table, 4, 4)
	if count > 0 && words == 0 {
		return nil, 0, true
	}
	size := (words + 7) / 8
	if index >= count || 8+(index+1)*size > uint64(len(table)) {
		return nil, 0, false
	}
	return table[8+index*size:][:size], words, true
}

func copyBits(to []byte, at uint64, from []byte, count uint64) {
	for i := range count {
		to[(at+i)/8] |= from[i/8] >> (i % 8) & 1 << ((at + i) % 8)
	}
}

func (f Func) stackObjects(frame Frame, localsEnd uint64) []StackObject {
	const recordSize = 16
	table := f.data(dataObjects)
	var objects []StackObject
	var end uint64
	for i := range min(Word(table, 0), uint64(len(table))/recordSize) {
		record := tail(table, WordSize+i*recordSize)
		offset, pointerBytes := int64(int32(Uint(record, 0, 4))), int64(int32(Uint(record, 8, 4)))
		object := StackObject{Offset: frame.Size + uint64(offset), Size: Uint(record, 4, 4) &^ (WordSize - 1)}
		if offset < 0 {
			object.Offset = localsEnd + uint64(offset)
		}
		// A frame that is not yet set up has no room for its variables, and
		// variables that are never live together may share a place.
		limit := frame.Size + frame.ArgBytes
		if object.Offset < end || object.Offset >= limit || object.Offset%WordSize != 0 || object.Size == 0 || object.Size > limit-object.Offset {
			continue
		}
		if pointerBytes > 0 {
			object.Mask = f.binary.Bytes(f.binary.rodata+Uint(record, 12, 4), (uint64(pointerBytes)/WordSize+7)/8)
		}
		objects, end = append(objects, object), object.Offset+object.Size
	}
	return objects
}
