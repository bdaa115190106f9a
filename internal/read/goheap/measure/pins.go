package measure

import (
	"maps"
	"slices"

	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/spans"
)

const (
	// append never leaves more than half of an array unused, so parts that use under an eighth were cut from it.
	pinnedFactor = 8
	// An array under leastPinnedBytes is hardly larger than what keeps a part of it.
	leastPinnedBytes = 512
	// About sampledArrays are looked at if they fill the heap. That gives the sum of a field with a twentieth of it to within a tenth.
	sampledArrays = 8192
)

// stride returns how many arrays of a span's size one in the sample stands for.
func (m *measurer) stride(s *spans.Span) uint64 {
	return max(1, m.Copy.Survey.AllocatedBytes/sampledArrays/s.SlotBytes)
}

// sampledArray returns the start of the array that pointer leads into, or zero if that is not in the sample.
// A [Meter] takes none.
func (m *measurer) sampledArray(pointer uint64) uint64 {
	page := m.Heap.PageAt(pointer)
	if m.usedBytes == nil || !page.IsPlain() || m.Heap.SpanOf(page).SlotBytes < leastPinnedBytes {
		return 0
	}
	s, slot := m.Heap.FindIn(page, pointer)
	if s == nil || uint64(mem.Hash(s.Object(slot)))*m.stride(s) >= 1<<32 || m.Views.Of(m.State[s.First+slot]).Record {
		return 0
	}
	return s.Object(slot)
}

// use counts the bytes that a string or a slice needs of its array.
func (m *measurer) use(pointer, bytes uint64) {
	if array := m.sampledArray(pointer); array != 0 {
		m.usedBytes[array] = min(m.usedBytes[array]+min(bytes, mem.MaxAddress), mem.MaxAddress)
	}
}

// useSlice takes a slice's capacity for room that was set aside, unless data lies there: the slice was
// then cut from something longer. An empty one waits to be filled again.
func (m *measurer) useSlice(pointer, lengthBytes, capacityBytes uint64) {
	isShort := lengthBytes > 0 && pinnedFactor*lengthBytes <= capacityBytes && m.sampledArray(pointer) != 0
	if isShort && m.Copy.Memory.MayPeek() && m.Copy.Load((pointer+capacityBytes/2)&^(mem.WordSize-1)) != 0 {
		capacityBytes = lengthBytes
	}
	m.use(pointer, capacityBytes)
}

func (m *measurer) pins() (pins []heapgraph.Pin) {
	for _, array := range slices.Sorted(maps.Keys(m.usedBytes)) {
		s, slot := m.Heap.Find(array)
		if used := m.usedBytes[array]; pinnedFactor*used <= s.SlotBytes {
			pins = append(pins, heapgraph.Pin{Array: heapgraph.ObjectID(s.First + slot), UnusedBytes: int64((s.SlotBytes - used) * m.stride(s))})
		}
	}
	return pins
}
