package goheap

import (
	"github.com/leakhunt/leakhunt/internal/read/goheap/heapcopy"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/spans"
)

// work is the size of a snapshot's job, in the things that take memory. It starts
// as a guess from a sample, and each step puts in what it has counted.
type work struct {
	spans.Survey
	// executableBytes is what is still to be read of the executable.
	executableBytes               int64
	copyBytes                     uint64
	edges, collections, variables uint64
	specials                      uint64
	// visitBytes is what a visitor and its values take.
	visitBytes uint64
	// frugal is set where the summary should save memory and not time.
	frugal         bool
	skipDominators bool
}

// baseBytes allows for what every snapshot takes, mostly garbage.
const baseBytes = 40 << 20

// lean is the same job with Options.Lean.
func (w work) lean() work {
	w.frugal, w.skipDominators = true, true
	return w
}

func likelyWork(p *heapcopy.Process, executableBytes int64) work {
	// The margin is three standard errors of a sample of 256 pages that are either
	// empty or full, for a heap that is half of each.
	high := func(n uint64) uint64 { return n + n/5 }
	w := work{
		Survey: p.Survey, executableBytes: executableBytes,
		copyBytes: min(high(p.Sample.KeptBytes), p.Survey.PointerBytes) + p.Survey.StackBytes +
			2*(p.Binary.Data.Size()+p.Binary.BSS.Size()),
		edges:     min(high(p.Sample.Pointers), p.Survey.PointerBytes/mem.WordSize),
		variables: p.Sample.StackPointers + p.Survey.Goroutines, collections: high(p.Sample.Collections),
	}
	// Tiny objects or dense pointers make a graph as large as its heap.
	const largeBytes = 64 << 20
	graphBytes := 24*w.Slots + 8*p.Sample.Pointers
	w.frugal = graphBytes > largeBytes && graphBytes > w.AllocatedBytes/2
	return w
}

// neededBytes is a bound on a snapshot's peak, not a likely value. The small factors
// are the sizes of the arrays' entries. The named ones were measured, and include
// the garbage that our own collector leaves.
func (w work) neededBytes() int64 {
	const (
		spanBytes = 256
		// A variable is a node with its root, and a special up to three roots.
		goroutineBytes, variableBytes, specialBytes = 512, 400, 600
		// A densely linked heap of many types has a path for each object, up to the
		// holder tree's limit.
		pathBytes, maxPaths = 100, 1 << 19
	)
	always := baseBytes + spanBytes*w.Spans + goroutineBytes*w.Goroutines + variableBytes*w.variables +
		specialBytes*w.specials + 40*w.collections

	// Beside the copy and each object's state, there are first the two lists of
	// untyped objects, and then the graph, whose edges take the copy's place.
	walk := w.copyBytes + 5*w.Slots + max(16*w.PointerSlots, 4*w.Slots+w.copyBytes/8)

	graph := 8*w.Slots + 8*w.edges
	search := 8*w.Slots + 8*w.PointerSlots + pathBytes*min(w.PointerSlots, maxPaths)
	// At worst every object is shared, and every edge is one too many for a tree.
	dominators := 8*w.Slots + 16*min(w.Slots, w.edges) + 8*w.edges
	summary := graph + search + dominators
	if w.skipDominators {
		summary = graph + search
	} else if w.frugal { // the two run in turn, and the edges' labels are freed between them
		summary = graph + max(search, dominators-4*w.edges)
	}
	return w.executableBytes + int64(always+w.visitBytes+max(walk, summary))
}
