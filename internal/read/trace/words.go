package trace

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/goheap/locate"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A word is an address that is watched.
type word struct {
	addr  uint64
	bytes uint8
	// isPointer is set for the field that points at a map or a channel: a write to it
	// replaces the collection. Any other word is a length.
	isPointer bool
	// anchors are the pointers that led to it. Once one has changed, the word may have
	// been freed and may belong to anything.
	anchors []locate.Pointer
	length
}

func isSameWord(a, b word) bool { return a.addr == b.addr && slices.Equal(a.anchors, b.anchors) }

// pickWords gives debug registers to the length words of the collections that have
// grown most since the lengths in before were read. Any that are left go to the
// fields that point at those collections.
func pickWords(instances []locate.Instance, before map[uint64]int64, registers int) []word {
	growth := func(in locate.Instance) int64 {
		if length, ok := before[in.LengthAddress]; ok {
			return in.Length - length
		}
		return 0
	}
	instances = slices.DeleteFunc(slices.Clone(instances), func(in locate.Instance) bool { return !hasLengthWord(in) })
	slices.SortStableFunc(instances, func(a, b locate.Instance) int { return cmp.Compare(growth(b), growth(a)) })
	// Before any has been seen to grow, the longest is the best guess.
	growing := 1
	for growing < len(instances) && growth(instances[growing]) > 0 {
		growing++
	}
	var lengths, pointers []word
	for _, in := range instances[:min(growing, registers)] {
		lengths = append(lengths, word{addr: in.LengthAddress, bytes: in.LengthBytes, anchors: in.Pointers})
		if hasHeader := in.Kind == snapshot.ShapeMap || in.Kind == snapshot.ShapeChannel; hasHeader && len(in.Pointers) > 0 {
			if last := in.Pointers[0]; last.Value == in.Address {
				pointers = append(pointers, word{addr: last.Address, bytes: wordBytes, isPointer: true})
			}
		}
	}
	all := slices.Concat(lengths, pointers)
	return all[:min(len(all), registers)]
}

// readWords returns the words at some addresses as they are now.
func (t target) readWords(addrs []uint64) ([]uint64, error) {
	chunks := make([]addrspace.Chunk, len(addrs))
	for i, addr := range addrs {
		chunks[i] = addrspace.Chunk{Addr: addr, Data: make([]byte, wordBytes)}
	}
	_, err := t.process.Read(chunks)
	values := make([]uint64, len(addrs))
	for i, chunk := range chunks {
		values[i] = binary.LittleEndian.Uint64(chunk.Data)
	}
	return values, err
}

// isInPlace reports whether the pointers that led to a word still do.
func (t target) isInPlace(w word) bool {
	var addrs, want []uint64
	for _, p := range w.anchors {
		addrs, want = append(addrs, p.Address), append(want, p.Value)
	}
	values, err := t.readWords(addrs)
	return err == nil && slices.Equal(values, want)
}

// readLength returns a word's value as it is now.
func (t target) readLength(w word) length {
	values, err := t.readWords([]uint64{w.addr})
	if w.bytes < wordBytes {
		return length{int64(int32(values[0])), err == nil}
	}
	return length{int64(values[0]), err == nil}
}
