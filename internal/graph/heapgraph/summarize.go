package heapgraph

import (
	"context"

	"github.com/leakhunt/leakhunt/internal/base/bigarray"
	"github.com/leakhunt/leakhunt/internal/base/halt"
	"github.com/leakhunt/leakhunt/internal/base/parallel"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// Options trade parts of a summary, or time, for memory.
type Options struct {
	// SkipDominators leaves out the dominator tree and the types' retained sizes.
	// Holders keep theirs.
	SkipDominators bool
	// Frugal takes one step after the other, and not side by side, and gives up the
	// graph's edges once they have been read. The graph is of no use afterwards.
	Frugal bool
}

// A job is what all steps of one summary share. The zero job never ends early,
// and takes its arrays from Go's heap.
type job struct {
	Options
	ctx  context.Context
	pool *bigarray.Pool
}

// Summarize is [SummarizeWith] for a whole summary that cannot be cancelled, with
// its arrays on Go's heap.
func Summarize(g *Graph) *snapshot.Graph { return summarize(g) }

// SummarizeWith reduces g to names, sizes and counts, and marks its reachable
// Samples. Equal graphs give equal summaries. The reader sets Coverage,
// Approximate and Pause.
func SummarizeWith(ctx context.Context, g *Graph, options Options) (_ *snapshot.Graph, err error) {
	defer halt.Catch(&err)
	working := *g
	working.job = job{Options: options, ctx: ctx, pool: &bigarray.Pool{}}
	defer working.job.pool.Release()
	return summarize(&working), nil
}

func summarize(g *Graph) *snapshot.Graph {
	names := newTypeNames(g.Classes)
	out := &snapshot.Graph{}
	var c *census
	var dominated groups
	findHolders := func() {
		c = measure(searchPaths(g))
		out.AllocatedBytes = c.allocatedBytes
		out.Fields = c.fields()
		c.addPast(out.Fields)
		out.Holders, out.CutoffBytes = c.holders()
		bigarray.Discard(c.at)
		if g.Describe != nil {
			out.Types = describeTypes(out.Holders, g.Describe)
		}
	}
	findDominators := func() { dominated = groupDominators(g, names) }
	switch {
	case g.job.SkipDominators:
		findHolders()
		c.addHistogram(out, names, nil)
		out.NoDominators = true
		return out
	case g.job.Frugal:
		findHolders()
		bigarray.Discard(g.EdgeLabel)
		bigarray.Discard(g.Collections)
		findDominators()
	default:
		parallel.Do(findHolders, findDominators)
	}
	out.Dominators = dominated.largest(names)
	c.addHistogram(out, names, dominated.retainedByType(names))
	return out
}

// size returns an object's size in whatever space it lies.
func (g *Graph) size(o ObjectID) int64 {
	if g.Size == nil {
		return g.Classes[g.Class[o]].Bytes
	}
	if size := g.Size[o]; size != 0 && size != Huge {
		return int64(size)
	}
	if size, ok := g.HugeSize[o]; ok {
		return size
	}
	return int64(g.Size[o])
}

// heapSize returns an object's size, or zero outside the heap.
func (g *Graph) heapSize(o ObjectID) int64 {
	if g.Classes[g.Class[o]].Space != SpaceHeap {
		return 0
	}
	return g.size(o)
}
