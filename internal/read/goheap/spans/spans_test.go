package spans

import (
	"encoding/binary"
	"testing"

	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
)

func TestEveryAddressOfEverySizeClassLeadsToItsSlot(t *testing.T) {
	for class, size := range sizeClasses[1:] {
		s := Span{State: InUse, Start: ArenaBytes, pages: uint32(size/PageBytes + 1), SlotBytes: size, Noscan: true}
		s.Slots = uint32(s.Bytes() / size)
		if !s.shape(uint64(class+1), false) {
			t.Fatalf("slots of %d bytes do not fit", size)
		}
		var h Heap
		h.Cover(Sum([]Span{s}).Arenas)
		h.Adopt([]Span{s})
		for offset := range s.Bytes() {
			found, slot := h.Find(s.Start + offset)
			if want := uint32(offset / size); (found != nil) != (want < s.Slots) || found != nil && slot != want {
				t.Fatalf("byte %d among slots of %d is in slot %d", offset, size, slot)
			}
		}
	}
}

func TestTrimmingKeepsEachPointerAndTheWordsAfterIt(t *testing.T) {
	const class, words = 8, 12
	for lastPointer, wantWords := range map[uint64]uint64{0: 4, 2: 6, 5: 9, 6: words, 11: words} {
		s := Span{Start: ArenaBytes, pages: 1, SlotBytes: words * mem.WordSize, Slots: 82}
		s.shape(class, true)
		page := make([]byte, PageBytes)
		for i := range uint64(s.Slots) * words {
			binary.LittleEndian.PutUint64(page[i*mem.WordSize:], i)
		}
		bit := 50*words + lastPointer // one object is enough
		page[uint64(s.Bitmap)+bit/8] |= 1 << (bit % 8)
		s.Trim(page, page)
		if mem.BitsAt(s.PointerBits(), bit)&1 == 0 {
			t.Errorf("the bit of word %d is lost", lastPointer)
		}
		for i := range uint64(s.Slots) * words {
			data := s.from(s.Start + i*mem.WordSize)
			if kept := i%words < wantWords; kept != (len(data) > 0) || kept && mem.Word(data, 0) != i {
				t.Fatalf("with a pointer in word %d, word %d reads %v", lastPointer, i, data)
			}
		}
	}
}
