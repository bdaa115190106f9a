package capture

import (
	"slices"
	"testing"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
)

func TestTheHeapIsKnownByItsAlignmentOnlyIfItsSizeAgrees(t *testing.T) {
	const heap, mib = 0xc000000000, 1 << 20
	mappings := []addrspace.Mapping{
		{Start: heap, End: heap + 40*mib, Anonymous: true, Writable: true},
		{Start: heap + 40*mib, End: heap + 64*mib, Anonymous: true},
		{Start: 0x7f0000000000, End: 0x7f0000000000 + 64*mib, Anonymous: true, Writable: true}, // a full C arena
	}
	if got, want := heapByAlignment(mappings, 39*mib), []addrspace.Range{{Start: heap, End: heap + 40*mib}}; !slices.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
	for _, reportedBytes := range []int64{0, 200 * mib} {
		if got := heapByAlignment(mappings, reportedBytes); got != nil {
			t.Errorf("a heap of %d bytes is taken to be %x", reportedBytes, got)
		}
	}
}
