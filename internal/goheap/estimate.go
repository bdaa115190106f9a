package goheap

import (
	"github.com/leakhunt/leakhunt/internal/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/goheap/spans"
)

// neededBytes is the larger of two peaks: the copy with the walk's state, and
// the graph with its dominators. The factors cover the peaks measured for
// lists, maps, dense and random graphs, and goroutines.
func neededBytes(s spans.Survey, edges uint64) int64 {
	const baseBytes = 48 << 20
	walk := s.PointerBytes + 20*s.Slots
	summary := 32*s.Slots + 32*s.PointerSlots + 16*edges
	return int64(baseBytes + max(walk, summary) + 256*s.Spans + s.StackBytes/2 + 1024*s.Goroutines)
}

// likelyEdges guesses one pointer in each object that may have some, and one in
// every fourth word.
func likelyEdges(s spans.Survey) uint64 { return s.PointerSlots + s.PointerBytes/(4*mem.WordSize) }
