package jvm

import (
	"encoding/binary"
	"errors"
	"slices"
	"testing"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
)

// A cHeap has words by address, laid out as glibc's malloc does.
type cHeap struct {
	words   map[uint64]uint64
	next    uint64
	refuses bool
}

func (h *cHeap) malloc(bytes uint64, words ...uint64) uint64 {
	size, address := max(32, (bytes+wordBytes+15)&^15), h.next
	h.next += size
	h.words[address-wordBytes], h.words[h.next-wordBytes] = size|1, 1<<20|1
	for i, word := range words {
		h.words[address+uint64(i)*wordBytes] = word
	}
	return address
}

func (h *cHeap) Read(chunks []addrspace.Chunk) (int64, error) {
	if h.refuses {
		return 0, errors.New("not permitted")
	}
	for _, c := range chunks {
		for offset := 0; offset < len(c.Data); offset += wordBytes {
			binary.NativeEndian.PutUint64(c.Data[offset:], h.words[c.Addr+uint64(offset)])
		}
	}
	return 0, nil
}

func TestAHandleIsAsLargeAsTheBuffersBehindIt(t *testing.T) {
	const length, capacity, own = 700_000, 1 << 20, 40
	h := &cHeap{words: map[uint64]uint64{}, next: 0x7f00_0000_0010}
	text := h.malloc(own, 1, h.malloc(capacity+1), length, capacity)
	items := h.malloc(capacity)
	vector := h.malloc(own, items, items+length, items+capacity)
	oldText := h.malloc(own, h.malloc(capacity+25, length, capacity)+sharedHeaderBytes)
	nested := h.malloc(own, h.malloc(own, h.malloc(capacity+1), length, capacity))
	borrower := h.malloc(own, text)
	misfit := h.malloc(own, h.malloc(8*capacity), length, capacity)
	addresses := []uint64{borrower, text, vector, oldText, nested, misfit, 0x7e00_0000_0000}
	want := []int64{own, own + length, own + length, own + length, own + length, own, 0}
	if got := measureHandles(h, addresses); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	h.refuses = true
	if got := measureHandles(h, addresses); slices.Max(got) != 0 {
		t.Errorf("a process that cannot be read gave %v", got)
	}
}
