package gobin

import (
	"reflect"
	"sort"

	"github.com/leakhunt/leakhunt/internal/base/memo"
)

// A structShape is what tells a struct in the heap: its size, and which of its
// first 64 words are pointers.
type structShape struct {
	size, offset uint32
	pointerBits  uint64
}

// StructsLike returns the struct types of more than above and at most upTo bytes that
// have pointers, and whose first 64 words have them just where pointerBits says. Closures are left
// out: their code tells them.
func (b *Binary) StructsLike(above, upTo, pointerBits uint64) []*Type {
	var types []*Type
	for _, addr := range b.descriptorsLike(above, upTo, pointerBits) {
		if t := b.StaticType(addr); t != nil {
			types = append(types, t)
		}
	}
	return types
}

func (b *Binary) descriptorsLike(above, upTo, pointerBits uint64) (addrs []uint64) {
	first := sort.Search(len(b.bySize), func(i int) bool { return uint64(b.bySize[i].size) > above })
	for _, shape := range b.bySize[first:] {
		if uint64(shape.size) > upTo {
			break
		}
		if shape.pointerBits == pointerBits {
			addrs = append(addrs, b.types.Start+uint64(shape.offset))
		}
	}
	return addrs
}

// A Clue says what one word of a struct leads to.
type Clue struct {
	Word uint64
	// Target is the descriptor of a pointer's or a slice's element, of a map's groups, or of an
	// interface, or one of the constants below.
	Target uint64
}

// Targets that are no descriptor.
const (
	SomeObject = iota * WordSize // of a channel or an unsafe.Pointer
	SomeMap
)

// key may be the same for two clues.
func (c Clue) key() uint32 { return uint32(c.Target/WordSize<<6 | c.Word) }

// StructsWith returns those of [Binary.StructsLike] that have just that size, and agree with a clue. It
// parses no others: on a large program they would take more memory than the heap's graph.
func (b *Binary) StructsWith(size, pointerBits uint64, clue Clue) (types []*Type) {
	byClue := memo.Get(b.byClue, structShape{size: uint32(size), pointerBits: pointerBits}, func() (index keyedOffsets) {
		for _, addr := range b.descriptorsLike(size-1, size, pointerBits) {
			b.eachClue(addr, 0, 0, func(c Clue) { index.add(c.key(), addr-b.types.Start) })
		}
		index.sort()
		return index
	})
	for _, entry := range byClue.with(clue.key()) {
		if t := b.StaticType(b.types.Start + uint64(entry.offset)); t != nil {
			types = append(types, t)
		}
	}
	return types
}

// eachClue goes through the first 64 words of a struct, in which the type at addr lies from a word on.
func (b *Binary) eachClue(addr, word uint64, depth int, add func(Clue)) {
	const fieldBytes, mostDepth = 3 * WordSize, 8 // real structs nest a few deep, and damaged ones for ever
	d := b.copyOf(addr, descriptorSize+3*WordSize)
	if !plausible(d) || Word(d, 8) == 0 || depth > mostDepth {
		return
	}
	extra := func(i uint64) uint64 { return Word(d, descriptorSize+i*WordSize) }
	switch reflect.Kind(d[23] & kindMask) {
	case reflect.Struct:
		fields := b.copyOf(extra(1), min(extra(2), 1<<10)*fieldBytes)
		// Only a field that starts after the last counts, so that damage cannot make the work grow.
		for free := word; len(fields) > 0; fields = fields[fieldBytes:] {
			if at := word + Word(fields, 16)/WordSize; at >= free && at < 64 {
				b.eachClue(Word(fields, 8), at, depth+1, func(c Clue) { free = c.Word + 1; add(c) })
			}
		}
	case reflect.Array:
		b.eachClue(extra(0), word, depth+1, add)
	case reflect.Pointer, reflect.Slice:
		add(Clue{word, extra(0)})
	case reflect.Map:
		add(Clue{word, extra(2)})
		add(Clue{word, SomeMap})
	case reflect.Interface:
		add(Clue{word + 1, addr})
	case reflect.Chan, reflect.UnsafePointer:
		add(Clue{word, SomeObject})
	}
}
