package bigarray_test

import (
	"testing"

	"github.com/leakhunt/leakhunt/internal/base/bigarray"
)

func TestAListKeepsItsValuesAsItGrowsAndOnlyADiscardedPartIsLost(t *testing.T) {
	var pool bigarray.Pool
	defer pool.Release()
	var list []uint32
	for i := range uint32(300_000) {
		list = bigarray.Append(&pool, list, i)
	}
	const from, to = 1001, 200_003
	bigarray.Discard(list[from:to])
	for i, value := range list {
		if (i < from || i >= to) && value != uint32(i) {
			t.Fatalf("entry %d is %d", i, value)
		}
	}
}
