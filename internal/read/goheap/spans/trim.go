package spans

import (
	"math/bits"

	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
)

// What follows an object's last pointer is as useless to the walk as an object
// without pointers, and in a heap of records it is a third of all bytes. So the
// copy of a span leaves out what none of its objects needs.

// wordsAfterPointer are kept: a slice's length and capacity, and a bytes.Buffer's offset.
const wordsAfterPointer = 3

// KeptBytes returns how much of each slot is needed, given the bytes of a span
// that has a Bitmap. It is all of it unless a quarter can go.
func (s *Span) KeptBytes(whole []byte) uint64 {
	words, mask := s.SlotBytes/mem.WordSize, whole[s.Bitmap:]
	most := words * 3 / 4
	if most <= wordsAfterPointer {
		return s.SlotBytes
	}
	var pointers uint64
	for slot := range uint64(s.Slots) {
		if pointers |= mem.BitsAt(mask, slot*words) & mem.LowBits(words); pointers>>(most-wordsAfterPointer) != 0 {
			return s.SlotBytes
		}
	}
	return uint64(bits.Len64(pointers)+wordsAfterPointer) * mem.WordSize
}

// Trim makes the needed part of whole, the bytes of a span that has a Bitmap, the
// span's copy. That goes to the start of room, which may be whole itself or start
// before it.
func (s *Span) Trim(room, whole []byte) {
	kept := s.KeptBytes(whole)
	if kept == s.SlotBytes {
		if s.Data, s.kept = room[:len(whole)], 0; &room[0] != &whole[0] {
			copy(room, whole)
		}
		return
	}
	const bitmapBytes = PageBytes / 64
	var at uint64
	for slot := range uint64(s.Slots) {
		at += uint64(copy(room[at:], whole[slot*s.SlotBytes:][:kept]))
	}
	at += uint64(copy(room[at:], whole[s.Bitmap:][:bitmapBytes]))
	s.Data, s.kept = room[:at], uint16(kept)
}

// ObjectData returns the copy of the object in a slot. It may be shorter than
// [Span.Room], but has every pointer.
func (s *Span) ObjectData(slot uint32) []byte {
	if kept := uint64(s.kept); kept != 0 {
		return s.Data[uint64(slot)*kept:][:kept]
	}
	offset := uint64(slot) * s.SlotBytes
	return s.Data[offset+uint64(s.Header) : offset+s.SlotBytes]
}

// PointerBits returns a bit for each word of a span that has a Bitmap.
func (s *Span) PointerBits() []byte {
	if s.kept != 0 {
		return s.Data[s.Slots*uint32(s.kept):]
	}
	return s.Data[s.Bitmap:]
}

// from returns the copy from addr on, as far as it is unbroken.
func (s *Span) from(addr uint64) []byte {
	data, offset := s.Data, addr-s.Start
	if slot := s.slotAt(addr); s.kept != 0 {
		if slot >= s.Slots {
			return nil
		}
		data, offset = s.ObjectData(slot), addr-s.Object(slot)
	}
	return data[min(offset, uint64(len(data))):]
}

func (s *Span) slotAt(addr uint64) uint32 { return uint32((addr - s.Start) * uint64(s.divider) >> 32) }
