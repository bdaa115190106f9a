package image

import (
	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
)

// MappedRanges joins the mappings that touch.
func MappedRanges(mappings []addrspace.Mapping, keep func(addrspace.Mapping) bool) mem.RangeSet {
	var set mem.RangeSet
	for _, m := range mappings {
		if keep(m) && m.Start < m.End {
			set = set.Extend(m.Range())
		}
	}
	return set
}

// WritableRanges returns the addresses that the process can write to.
func WritableRanges(mappings []addrspace.Mapping) mem.RangeSet {
	return MappedRanges(mappings, func(m addrspace.Mapping) bool { return m.Writable })
}

// Join returns a and b as one slice if b follows a in memory.
func Join(a, b []byte) ([]byte, bool) {
	if len(b) == 0 || cap(a)-len(a) < len(b) || &a[:len(a)+1][len(a)] != &b[0] {
		return nil, false
	}
	return a[:len(a)+len(b)], true
}

// AppendChunk adds a read to a list, joined to the last if it adjoins on both
// sides, and cut so that workers can share it.
func AppendChunk(chunks []addrspace.Chunk, addr uint64, data []byte) []addrspace.Chunk {
	if n := len(chunks) - 1; n >= 0 && chunks[n].Addr+uint64(len(chunks[n].Data)) == addr {
		if joined, ok := Join(chunks[n].Data, data); ok {
			chunks, addr, data = chunks[:n], chunks[n].Addr, joined
		}
	}
	for ; len(data) > batchBytes; addr, data = addr+batchBytes, data[batchBytes:] {
		chunks = append(chunks, addrspace.Chunk{Addr: addr, Data: data[:batchBytes]})
	}
	return append(chunks, addrspace.Chunk{Addr: addr, Data: data})
}
