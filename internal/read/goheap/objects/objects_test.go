//go:build linux && (amd64 || arm64)

package objects_test

import (
	"slices"
	"testing"

	"github.com/leakhunt/leakhunt/internal/read/goheap/steptest"
)

type pair struct {
	number uint64
	next   *pair
}

var small, large []pair

func TestOnlyPointersAreYieldedFromSmallAndLargeObjects(t *testing.T) {
	target := &pair{}
	fill := func(n int) []pair { return slices.Repeat([]pair{{steptest.Addr(target) + 1, target}}, n) }
	small, large = fill(3), fill(500) // one has a bitmap, the other a header
	set := steptest.Set(t)
	for _, pairs := range [][]pair{small, large} {
		r := steptest.Ref(t, set, &pairs[0])
		o := set.Open(r.Span, r.Slot)
		var got []uint64
		o.AnyPointer(func(pointer uint64) bool { got = append(got, pointer); return false })
		if !slices.Equal(got, slices.Repeat([]uint64{steptest.Addr(target)}, len(pairs))) {
			t.Errorf("%d pairs gave %d pointers, or wrong ones", len(pairs), len(got))
		}
	}
}
