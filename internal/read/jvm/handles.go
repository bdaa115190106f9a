package jvm

import (
	"encoding/binary"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
)

// A handle is the address of a C or C++ object that a Java object owns. Memory that grows behind one
// is mostly a std::string or std::vector, in that object or in one that it points at. Those are
// recognised by their layout: a pointer, a length and a capacity that match the size of a block of
// glibc's malloc. Under another allocator nothing matches, and nothing is measured.
const (
	// mostHops is how many objects deep to look: an object, its private implementation, and a part of that.
	mostHops = 3
	// A block over mostObjectBytes is taken for data, and not searched for pointers. A buffer under
	// leastBufferBytes is taken for a name or the like, and not counted.
	mostObjectBytes, leastBufferBytes = 4 << 10, 1 << 10
	// This many blocks are read in about a tenth of a second.
	mostBlocks = 100_000
	wordBytes  = 8
)

// A memoryReader is a process that runs on while it is read.
type memoryReader interface {
	Read([]addrspace.Chunk) (missingBytes int64, err error)
}

// A pointer may lead to a block, and was found behind one of the handles.
type pointer struct {
	to     uint64
	handle int
	// after has the two words that followed it.
	after [2]uint64
	// shared is set if it may be a string with GCC 4's layout, which portable builds still use. Its
	// length and capacity are in its own block, before the characters.
	shared bool
}

const sharedHeaderBytes = 3 * wordBytes

// measureHandles returns for each address the bytes of its object and of that
// object's buffers, or zero. A block counts once, for the handle that is nearest.
func measureHandles(memory memoryReader, addresses []uint64) []int64 {
	bytes, seen := make([]int64, len(addresses)), map[uint64]bool{}
	var pointers []pointer
	for i, address := range addresses {
		pointers = append(pointers, pointer{to: address, handle: i})
	}
	for hop := 0; hop <= mostHops && len(pointers) > 0; hop++ {
		pointers = pointers[:min(len(pointers), mostBlocks)]
		headers := make([]addrspace.Chunk, len(pointers))
		for i, p := range pointers {
			headers[i] = addrspace.Chunk{Addr: p.to - wordBytes, Data: make([]byte, 3*wordBytes)}
		}
		if _, err := memory.Read(headers); err != nil {
			break // without the right to read it, the handles stay unmeasured
		}
		var objects []addrspace.Chunk
		var owners []int
		for i, p := range pointers {
			size := blockBytes(binary.NativeEndian.Uint64(headers[i].Data))
			if size == 0 || seen[p.to] {
				continue
			}
			if data := headers[i].Data; p.shared {
				p.after = [2]uint64{binary.NativeEndian.Uint64(data[wordBytes:]), binary.NativeEndian.Uint64(data[2*wordBytes:])}
			}
			if length, ok := p.bufferLength(size); ok {
				seen[p.to] = true
				bytes[p.handle] += int64(length)
			} else if size <= mostObjectBytes && hop < mostHops && !p.shared {
				seen[p.to] = true
				// The word after a block is the header of the next.
				objects, owners = append(objects, addrspace.Chunk{Addr: p.to, Data: make([]byte, size+wordBytes)}), append(owners, p.handle)
			}
		}
		if _, err := memory.Read(objects); err != nil {
			break
		}
		pointers = nil
		for i, object := range objects {
			body, next := object.Data[:len(object.Data)-wordBytes], object.Data[len(object.Data)-wordBytes:]
			const previousInUse = 1
			if header := binary.NativeEndian.Uint64(next); header&previousInUse == 0 || blockBytes(header) == 0 {
				continue
			}
			if hop == 0 {
				bytes[owners[i]] += int64(len(body))
			}
			pointers = appendPointers(pointers, body, owners[i])
		}
	}
	return bytes
}

// blockBytes returns the room in the block that has this header, or zero if it is none.
func blockBytes(header uint64) uint64 {
	const flags, least, most = 7, 32, 1 << 40
	if size := header &^ flags; size%16 == 0 && size >= least && size < most {
		return size - wordBytes
	}
	return 0
}

// bufferLength returns the bytes in use, if the pointer starts a string or a vector.
func (p pointer) bufferLength(blockBytes uint64) (uint64, bool) {
	const mostPadding = 64 << 10 // a block of its own mapping is rounded up to a page
	// A string has a length and a capacity, and a vector the addresses of those ends.
	for _, base := range []uint64{0, p.to} {
		length, capacity := p.after[0]-base, p.after[1]-base
		fitsBlock := capacity <= blockBytes && blockBytes-capacity <= min(mostPadding, capacity/16)
		if fitsBlock && length <= capacity && capacity >= leastBufferBytes {
			return length, true
		}
	}
	return 0, false
}

func appendPointers(pointers []pointer, body []byte, handle int) []pointer {
	word := func(offset int) uint64 {
		if offset+wordBytes > len(body) {
			return 0
		}
		return binary.NativeEndian.Uint64(body[offset:])
	}
	for offset := 0; offset < len(body) && len(pointers) < mostBlocks; offset += wordBytes {
		// Blocks are aligned, and lie in the lower half of a 48-bit address space.
		switch to := word(offset); {
		case to < 1<<32 || to >= 1<<48:
		case to%16 == 0:
			pointers = append(pointers, pointer{to: to, handle: handle, after: [2]uint64{word(offset + wordBytes), word(offset + 2*wordBytes)}})
		case to%16 == wordBytes:
			pointers = append(pointers, pointer{to: to - sharedHeaderBytes, handle: handle, shared: true})
		}
	}
	return pointers
}
