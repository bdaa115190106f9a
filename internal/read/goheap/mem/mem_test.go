package mem_test

import (
	"math"
	"testing"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
)

func TestBitsAreReadFromAnyPlaceAndAreZeroPastTheEnd(t *testing.T) {
	mask := []byte{0x81, 0x42, 0, 0xff, 1, 2, 3, 4, 5, 6, 0x80}
	for at := range uint64(100) {
		var want uint64
		for i := at; i < min(at+64, 8*uint64(len(mask))); i++ {
			want |= uint64(mask[i/8]>>(i%8)&1) << (i - at)
		}
		if got := mem.BitsAt(mask, at); got != want {
			t.Errorf("from bit %d: %#x, want %#x", at, got, want)
		}
	}
}

func TestRangesThatTouchHoldWhatSpansThem(t *testing.T) {
	set := mem.RangeSet{}.Extend(addrspace.Range{Start: 10, End: 20}).Extend(addrspace.Range{Start: 20, End: 30}).Extend(addrspace.Range{Start: 40, End: 50})
	if !set.Holds(15, 15) || set.Holds(15, 16) || set.Holds(35, 1) || set.Holds(45, math.MaxUint64) || set.Find(49) != 1 {
		t.Errorf("wrong answers from %v", set)
	}
}
