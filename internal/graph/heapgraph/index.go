package heapgraph

import (
	"cmp"
	"context"
	"slices"
	"sort"

	"github.com/leakhunt/leakhunt/internal/base/halt"
	"github.com/leakhunt/leakhunt/internal/base/parallel"
)

// An Edge indexes Graph.EdgeTo and EdgeLabel.
type Edge uint32

// noEdge is what a root is reached by.
const noEdge = ^Edge(0)

// An Index answers questions about single objects without a pass over the graph.
// It knows only reachable objects, and lists them by retained size, largest first.
type Index struct {
	*Places
	g        *Graph
	retained []int64 // by object
	via      []Edge  // by object: the last edge of its path from a root
	names    map[string]nameID
	byType   buckets[ObjectID]
	// dominated has a list for each object, and a last one for the top of the tree.
	dominated buckets[ObjectID]
	referrers buckets[Edge]
}

// IndexBytes returns about how much memory it takes to build an index of g.
func IndexBytes(g *Graph) int64 {
	// Twelve arrays by object stay or are needed at once, one of them twice as wide.
	// An edge is listed as a referrer, and may be a join of the dominators.
	const objectBytes, edgeBytes = 13 * 4, 4 + 8
	return objectBytes*int64(len(g.Class)) + edgeBytes*int64(len(g.EdgeTo))
}

// NewIndex does not change g, which must outlive the index.
func NewIndex(ctx context.Context, g *Graph) (_ *Index, err error) {
	defer halt.Catch(&err)
	g = withContext(ctx, g)
	x := &Index{g: g}
	var order, dominator []ObjectID
	parallel.Do(func() {
		x.Places, x.via = searchPlaces(g), shortestPaths(g)
		x.listReferrers()
	}, func() {
		tree := dominators(g)
		dominator = x.sumRetained(tree)
		order = x.largestFirst(tree.object[1:])
	})
	group := func(count int, key func(ObjectID) uint32) buckets[ObjectID] {
		halt.IfDone(ctx)
		return newBuckets(count, func(add func(uint32, ObjectID)) {
			for _, o := range order {
				add(key(o), o)
			}
		})
	}
	names := newTypeNames(g.Classes)
	x.names = make(map[string]nameID, len(names.text))
	for id, name := range names.text {
		x.names[name] = nameID(id)
	}
	x.byType = group(len(names.text), func(o ObjectID) uint32 { return uint32(names.ofClass[g.Class[o]]) })
	x.objects = group(len(x.tree.nodes), func(o ObjectID) uint32 { return uint32(x.at[o]) })
	x.dominated = group(len(g.Class)+1, func(o ObjectID) uint32 { return uint32(dominator[o]) })
	return x, nil
}

// sumRetained returns each object's immediate dominator. One past the last object stands for none.
func (x *Index) sumRetained(tree dominatorTree) (dominator []ObjectID) {
	count := len(x.g.Class)
	x.retained, dominator = make([]int64, count+1), make([]ObjectID, count)
	tree.object[0] = ObjectID(count)
	for v := len(tree.object) - 1; v > 0; v-- {
		halt.Poll(x.g.job.ctx, v)
		o, above := tree.object[v], tree.object[tree.idom[v]]
		x.retained[o] += x.g.heapSize(o)
		x.retained[above] += x.retained[o]
		dominator[o] = above
	}
	return dominator
}

// largestFirst orders objects by retained size. The many small ones take a counting sort, so
// that only the rest are compared.
func (x *Index) largestFirst(objects []ObjectID) []ObjectID {
	const largeBytes = 1 << 16
	bySize := newBuckets(largeBytes+1, func(add func(uint32, ObjectID)) {
		for _, o := range objects {
			add(uint32(largeBytes-min(x.retained[o], largeBytes)), o)
		}
	})
	slices.SortFunc(bySize.of(0), func(a, b ObjectID) int {
		return cmp.Or(cmp.Compare(x.retained[b], x.retained[a]), cmp.Compare(a, b))
	})
	return bySize.items
}

func (x *Index) listReferrers() {
	g := x.g
	x.referrers = newBuckets(len(g.Class), func(add func(uint32, Edge)) {
		for o, n := range x.at {
			halt.Poll(g.job.ctx, o)
			for e := g.FirstEdge[o]; n != unreached && e < g.FirstEdge[o+1]; e++ {
				add(uint32(g.EdgeTo[e]), Edge(e))
			}
		}
	})
}

// shortestPaths returns the last edge of each object's path. Like the search for holders
// it goes by rank, and along Last edges only at the end. Unlike it, it does not put Weak
// edges after the other Last ones.
func shortestPaths(g *Graph) []Edge {
	via, seen := make([]Edge, len(g.Class)), newBitset(len(g.Class))
	queue, done := make([]ObjectID, 0, len(g.Class)), 0
	reach := func(o ObjectID, by Edge) {
		if !seen.has(o) {
			seen.add(o)
			via[o], queue = by, append(queue, o)
		}
	}
	drain := func(takeLast bool) {
		for ; done < len(queue); done++ {
			halt.Poll(g.job.ctx, done)
			for e := g.FirstEdge[queue[done]]; e < g.FirstEdge[queue[done]+1]; e++ {
				if takeLast || !g.Labels[g.EdgeLabel[e]].Last {
					reach(g.EdgeTo[e], Edge(e))
				}
			}
		}
	}
	roots := slices.Clone(g.Roots)
	slices.SortStableFunc(roots, func(a, b Root) int { return cmp.Compare(a.Rank, b.Rank) })
	for i, root := range roots {
		if !g.Labels[root.Label].Last {
			reach(root.Object, noEdge)
		}
		if i+1 == len(roots) || roots[i+1].Rank != root.Rank {
			drain(false)
		}
	}
	for _, root := range roots {
		reach(root.Object, noEdge)
	}
	done = 0
	drain(true)
	return via
}

// ShallowBytes returns the size of the object itself.
func (x *Index) ShallowBytes(o ObjectID) int64 { return x.g.size(o) }

// RetainedBytes returns the heap that would be freed with an object.
func (x *Index) RetainedBytes(o ObjectID) int64 { return x.retained[o] }

// OfType returns the objects of a type, named as in the histogram.
func (x *Index) OfType(name string) []ObjectID {
	id, ok := x.names[name]
	if !ok {
		return nil
	}
	return x.byType.of(uint32(id))
}

// Dominated returns the objects whose immediate dominator is o.
func (x *Index) Dominated(o ObjectID) []ObjectID { return x.dominated.of(uint32(o)) }

// Undominated returns the top of the dominator tree.
func (x *Index) Undominated() []ObjectID { return x.dominated.of(uint32(len(x.g.Class))) }

// Referrers returns the edges that lead to an object.
func (x *Index) Referrers(o ObjectID) []Edge { return x.referrers.of(uint32(o)) }

// Via returns the last edge of the path from a root to o. It reports false for a root.
func (x *Index) Via(o ObjectID) (Edge, bool) {
	return x.via[o], x.at[o] != unreached && x.via[o] != noEdge
}

// From returns the object that has an edge.
func (x *Index) From(e Edge) ObjectID {
	return ObjectID(sort.Search(len(x.g.Class), func(o int) bool { return x.g.FirstEdge[o+1] > uint32(e) }))
}
