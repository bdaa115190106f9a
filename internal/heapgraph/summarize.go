package heapgraph

import "github.com/leakhunt/leakhunt/profile"

// Summarize reduces g to names, sizes and counts, and marks its reachable
// Samples. Equal graphs give equal summaries. The reader sets Coverage,
// Approximate and Pause.
func Summarize(g *Graph) *profile.Graph {
	names := newTypeNames(g.Classes)
	dominated := make(chan groups)
	go func() { dominated <- groupDominators(g, names) }()

	c := measure(searchPaths(g))
	out := &profile.Graph{AllocatedBytes: c.allocatedBytes}
	out.Holders, out.CutoffBytes = c.holders()
	if g.Describe != nil {
		out.Types = describeTypes(out.Holders, g.Describe)
	}

	groups := <-dominated
	out.Dominators = groups.largest(names)
	c.addHistogram(out, names, groups.retainedByType(names))
	return out
}

// size returns an object's size in whatever space it lies.
func (g *Graph) size(o ObjectID) int64 {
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
