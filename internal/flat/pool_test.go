package flat_test

import (
	"testing"

	"github.com/leakhunt/leakhunt/internal/flat"
)

func TestAListKeepsItsValuesAsItGrowsAndOnlyADiscardedPartIsLost(t *testing.T) {
	var pool flat.Pool
	defer pool.Release()
	var list []uint32
	for i := range uint32(300_000) {
		list = flat.Append(&pool, list, i)
	}
	const from, to = 1001, 200_003
	flat.Discard(list[from:to])
	for i, value := range list {
		if (i < from || i >= to) && value != uint32(i) {
			t.Fatalf("entry %d is %d", i, value)
		}
	}
}
