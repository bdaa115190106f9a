package heapcopy

import (
	"slices"
	"testing"
)

func TestAChainThatLeadsBackIntoItselfEnds(t *testing.T) {
	const length = 20
	for back := range uint64(length + 1) { // zero ends the list
		steps := 0
		got := slices.Collect(chain(1, func(at uint64) uint64 {
			if steps++; steps > 3*length {
				t.Fatalf("back to %d: it does not end", back)
			}
			if at == length {
				return back
			}
			return at + 1
		}))
		if !slices.Contains(got, length) || back == 0 && len(got) != length {
			t.Errorf("back to %d: %v", back, got)
		}
	}
}
