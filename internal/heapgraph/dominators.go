package heapgraph

import (
	"slices"

	"github.com/leakhunt/leakhunt/internal/flat"
)

// Dominators are found with SEMI-NCA (Georgiadis, Tarjan and Werneck, "Finding
// Dominators in Practice", 2006), without recursion.

// A vertex numbers a reachable object in depth-first preorder. Vertex 0 stands
// above all roots.
type vertex uint32

// A join is an edge that is not part of the depth-first tree.
type join struct{ from, to vertex }

// A dominatorTree gives each vertex's object and immediate dominator, which is
// always a lower vertex.
type dominatorTree struct {
	object []ObjectID
	idom   []vertex
	// spare is as long as idom, and free for the caller's use.
	spare []vertex
}

func dominators(g *Graph) dominatorTree {
	tree, joins := depthFirst(g)
	if len(joins) == 0 {
		return tree
	}
	// Only the ends of joins and their ancestors take part. Any other object has
	// one referrer, which dominates it, and lies on no path to a shared object.
	parent, coreIndex := tree.idom, tree.spare
	clear(coreIndex)
	count := 1
	for _, j := range joins {
		for _, v := range [...]vertex{j.from, j.to} {
			for ; v != 0 && coreIndex[v] == 0; v = parent[v] {
				coreIndex[v] = 1
				count++
			}
		}
	}
	core := flat.Make[vertex](1, count)
	for v, marked := range coreIndex {
		if marked != 0 {
			coreIndex[v] = vertex(len(core))
			core = append(core, coreIndex[parent[v]])
		}
	}
	for i, j := range joins {
		joins[i] = join{coreIndex[j.from], coreIndex[j.to]}
	}
	original := semiNCA(core, joins)
	original[0] = 0
	for v, c := range coreIndex {
		if c != 0 {
			original[c] = vertex(v)
			tree.idom[v] = original[core[c]]
		}
	}
	return tree
}

// A search that gets this deep is in a list, and takes all the stack that it may
// need at once: growing by steps would leave four times as much garbage.
const deepStack = 1 << 16

// depthFirst returns the depth-first tree, with each parent in idom, and the
// edges that it left out.
func depthFirst(g *Graph) (dominatorTree, []join) {
	n := len(g.Class)
	number := flat.Make[vertex](n+1, n+1)
	object := flat.Make[ObjectID](1, n+1)
	parent := flat.Make[vertex](1, n+1)
	// Without garbage, every edge but one for each object is a join.
	joins := flat.Make[join](0, max(0, len(g.EdgeTo)+len(g.Roots)-n)+n/16)
	type frame struct {
		v         vertex
		next, end uint32
	}
	var stack []frame
	for _, root := range g.Roots {
		to, at := root.Object, frame{}
		for {
			if seen := number[to]; seen == 0 {
				v := vertex(len(object))
				number[to] = v
				object, parent = append(object, to), append(parent, at.v)
				if first, end := g.FirstEdge[to], g.FirstEdge[to+1]; first < end {
					if len(stack) == cap(stack) && len(stack) >= deepStack {
						stack = slices.Grow(stack, n-len(object))
					}
					if at.next < at.end {
						stack = append(stack, at)
					}
					at = frame{v, first, end}
				}
			} else if seen != at.v {
				joins = append(joins, join{at.v, seen})
			}
			if at.next == at.end {
				if len(stack) == 0 {
					break
				}
				at, stack = stack[len(stack)-1], stack[:len(stack)-1]
			}
			if startsBlock(at.next, at.end) {
				warmAhead(g, g.EdgeTo[at.next:at.end], number)
			}
			to = g.EdgeTo[at.next]
			at.next++
		}
	}
	return dominatorTree{object, parent, number[:len(object)]}, joins
}

// semiNCA turns each depth-first parent into the immediate dominator. It
// returns a spare array of the same length.
func semiNCA(parent []vertex, joins []join) []vertex {
	semi, jump, depth := semidominators(parent, joins)
	// The plain algorithm climbs one dominator at a time, which is quadratic when
	// a long list's values are also in a map. Skew-binary jump pointers (Myers,
	// "An applicative random-access stack", 1983) make each climb logarithmic.
	idom := parent
	jump[0], depth[0] = 0, 0
	for v := 1; v < len(idom); v++ {
		d := idom[v]
		for d > semi[v] {
			if jump[d] > semi[v] {
				d = jump[d]
			} else {
				d = idom[d]
			}
		}
		idom[v], depth[v], jump[v] = d, depth[d]+1, d
		if j := jump[d]; depth[d]-depth[j] == depth[j]-depth[jump[j]] {
			jump[v] = jump[j]
		}
	}
	return semi
}

// semidominators also returns its two work arrays, for reuse.
func semidominators(parent []vertex, joins []join) (semi, ancestor, lowest []vertex) {
	n := len(parent)
	// The joins into each vertex form a list, threaded through their own targets.
	// Its head lies in semi until that vertex's turn comes.
	semi = flat.Make[vertex](n, n)
	for i, j := range joins {
		joins[i].to, semi[j.to] = semi[j.to], vertex(i+1)
	}
	ancestor, lowest = flat.Make[vertex](n, n), flat.Make[vertex](n, n)
	for v := vertex(n - 1); v > 0; v-- {
		best := parent[v]
		for next := semi[v]; next != 0; next = joins[next-1].to {
			from := joins[next-1].from
			if from > v {
				compress(ancestor, lowest, from, v)
				from = lowest[from]
			}
			best = min(best, from)
		}
		semi[v], lowest[v], ancestor[v] = best, best, parent[v]
	}
	return semi, ancestor, lowest
}

// compress shortens the path from u through the vertices above limit, leaving
// in lowest the least semidominator on it. It reverses the path on its way up,
// so that it needs no stack.
func compress(ancestor, lowest []vertex, u, limit vertex) {
	var below vertex
	for ancestor[u] > limit {
		ancestor[u], below, u = below, u, ancestor[u]
	}
	for below != 0 {
		next := ancestor[below]
		ancestor[below], lowest[below] = ancestor[u], min(lowest[below], lowest[u])
		u, below = below, next
	}
}
