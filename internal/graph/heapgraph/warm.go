package heapgraph

// A map's entries lie all over the heap, so visiting one is a chain of cache
// misses. In loops as short as these the processor overlaps them, and the visit
// then finds its data in the cache.

// warmBlock is about as many misses as a core keeps in flight, twice over.
const warmBlock = 32

// scattered reports whether objects lie too far apart for the processor's own
// prefetching. The few that it looks at stand for all.
func scattered(objects []ObjectID) bool {
	const near = 1 << 12
	if len(objects) < warmBlock/4 {
		return false
	}
	far := func(a, b ObjectID) bool { return a-b+near > 2*near }
	mid := objects[len(objects)/2:]
	return far(objects[0], objects[1]) && far(objects[0], objects[2]) && far(mid[0], mid[1]) && far(mid[0], mid[2])
}

// warm loads the objects' entries in two arrays. Its result only keeps the loads
// from being optimised away.
//
//go:noinline
func warm[A, B ~uint32](objects []ObjectID, a []A, b []B) (sum uint32) {
	for _, o := range objects {
		sum += uint32(a[o]) + uint32(b[o])
	}
	return sum
}

// warmAhead loads the first warmBlock objects and their first few referents, in
// the graph's arrays and in the caller's marks.
func warmAhead[T ~uint32](g *Graph, objects []ObjectID, marks []T) {
	const mostEdges = 4
	if objects = objects[:min(len(objects), warmBlock)]; !scattered(objects) {
		return
	}
	warm(objects, marks, g.FirstEdge)
	g.warmSizes(objects)
	ids := make([]ObjectID, 0, warmBlock*mostEdges)
	for _, o := range objects {
		if e := g.FirstEdge[o]; e < g.FirstEdge[o+1] {
			ids = append(ids, ObjectID(e))
		}
	}
	warm(ids, g.EdgeTo, g.EdgeLabel)
	ids = ids[:0]
	for _, o := range objects {
		e := g.FirstEdge[o]
		ids = append(ids, g.EdgeTo[e:e+min(mostEdges, g.FirstEdge[o+1]-e)]...)
	}
	warm(ids, marks, g.FirstEdge)
	g.warmSizes(ids)
}

// startsBlock reports whether the number of edges from next to end is a multiple
// of warmBlock.
func startsBlock(next, end uint32) bool { return (end-next)%warmBlock == 0 }

// warmSizes loads the objects' classes and sizes.
func (g *Graph) warmSizes(objects []ObjectID) {
	if g.Size == nil {
		warm(objects, g.Class, g.Class)
	} else {
		warm(objects, g.Class, g.Size)
	}
}
