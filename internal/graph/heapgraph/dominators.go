package heapgraph

import (
	"github.com/leakhunt/leakhunt/internal/base/bigarray"
	"github.com/leakhunt/leakhunt/internal/base/halt"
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
}

func dominators(g *Graph) dominatorTree {
	tree, joins := depthFirst(g)
	if g.job.Frugal {
		bigarray.Discard(g.FirstEdge)
		bigarray.Discard(g.EdgeTo)
	}
	if len(joins) == 0 {
		return tree
	}
	// Only the ends of joins and their ancestors take part. Any other object has
	// one referrer, which dominates it, and lies on no path to a shared object.
	parent, marked := tree.idom, newBitset(len(tree.idom))
	marked.add(0)
	for i, j := range joins {
		halt.Poll(g.job.ctx, i)
		for _, v := range [...]vertex{j.from, j.to} {
			for ; !marked.has(ObjectID(v)); v = parent[v] {
				halt.Poll(g.job.ctx, v)
				marked.add(ObjectID(v))
			}
		}
	}
	inCore := newNumbering(marked)
	coreIndex := func(v vertex) vertex { return vertex(inCore.of(ObjectID(v))) }
	core := bigarray.Alloc[vertex](g.job.pool, 0, inCore.count)
	for v := range marked.members() {
		halt.Poll(g.job.ctx, len(core))
		core = append(core, coreIndex(parent[v]))
	}
	for i, j := range joins {
		halt.Poll(g.job.ctx, i)
		joins[i] = join{coreIndex(j.from), coreIndex(j.to)}
	}
	original := g.job.semiNCA(core, joins)[:0]
	for v := range marked.members() {
		halt.Poll(g.job.ctx, len(original))
		original = append(original, vertex(v))
		tree.idom[v] = original[core[len(original)-1]]
	}
	bigarray.Discard(original)
	bigarray.Discard(core)
	return tree
}

// sharedObjects returns the objects that have two references or more. A search
// can meet only those again, so it need not remember the others.
func sharedObjects(g *Graph) numbering {
	once, twice := newBitset(len(g.Class)), newBitset(len(g.Class))
	count := func(o ObjectID) {
		if once.has(o) {
			twice.add(o)
		}
		once.add(o)
	}
	for _, root := range g.Roots {
		count(root.Object)
	}
	for i, to := range g.EdgeTo {
		halt.Poll(g.job.ctx, i)
		count(to)
	}
	return newNumbering(twice)
}

// depthFirst returns the depth-first tree, with each parent in idom, and the
// edges that it left out.
func depthFirst(g *Graph) (dominatorTree, []join) {
	n, pool := len(g.Class), g.job.pool
	shared := sharedObjects(g)
	number := bigarray.Alloc[vertex](pool, shared.count, shared.count)
	object, parent := bigarray.Alloc[ObjectID](pool, 1, n+1), bigarray.Alloc[vertex](pool, 1, n+1)
	var joins []join
	// A long slice may point at few objects over and over. One join stands for all.
	recent := new([1 << 14]join)
	type frame struct {
		v    vertex
		next uint32
	}
	var stack []frame
	steps := 0
	for _, root := range g.Roots {
		to, at, end := root.Object, frame{}, uint32(0)
		for {
			steps++
			halt.Poll(g.job.ctx, steps)
			v := vertex(len(object))
			if shared.has(to) {
				known := &number[shared.of(to)]
				if *known == 0 {
					*known = v
				}
				v = *known
			}
			if int(v) == len(object) {
				object, parent = append(object, to), append(parent, at.v)
				if first, last := g.FirstEdge[to], g.FirstEdge[to+1]; first < last {
					if at.next < end {
						stack = bigarray.Append(pool, stack, at)
					}
					at, end = frame{v, first}, last
				}
			} else if j, last := (join{at.v, v}), &recent[int(v)%len(recent)]; v != at.v && *last != j {
				*last, joins = j, bigarray.Append(pool, joins, j)
			}
			if at.next == end {
				if len(stack) == 0 {
					break
				}
				at, stack = stack[len(stack)-1], stack[:len(stack)-1]
				end = g.FirstEdge[object[at.v]+1]
			}
			if startsBlock(at.next, end) {
				warmAhead(g, g.EdgeTo[at.next:end], g.FirstEdge)
			}
			to = g.EdgeTo[at.next]
			at.next++
		}
	}
	bigarray.Discard(number)
	bigarray.Discard(stack[:cap(stack)])
	return dominatorTree{object, parent}, joins
}

// semiNCA turns each depth-first parent into the immediate dominator. It
// returns a spare array of the same length.
func (j job) semiNCA(parent []vertex, joins []join) []vertex {
	semi, jump, depth := j.semidominators(parent, joins)
	bigarray.Discard(joins)
	// The plain algorithm climbs one dominator at a time, which is quadratic when
	// a long list's values are also in a map. Skew-binary jump pointers (Myers,
	// "An applicative random-access stack", 1983) make each climb logarithmic.
	idom := parent
	jump[0], depth[0] = 0, 0
	for v := 1; v < len(idom); v++ {
		halt.Poll(j.ctx, v)
		d := idom[v]
		for d > semi[v] {
			if jump[d] > semi[v] {
				d = jump[d]
			} else {
				d = idom[d]
			}
		}
		idom[v], depth[v], jump[v] = d, depth[d]+1, d
		if next := jump[d]; depth[d]-depth[next] == depth[next]-depth[jump[next]] {
			jump[v] = jump[next]
		}
	}
	bigarray.Discard(jump)
	bigarray.Discard(depth)
	return semi
}

// semidominators also returns its two work arrays, for reuse.
func (j job) semidominators(parent []vertex, joins []join) (semi, ancestor, lowest []vertex) {
	n := len(parent)
	// The joins into each vertex form a list, threaded through their own targets.
	// Its head lies in semi until that vertex's turn comes.
	semi = bigarray.Alloc[vertex](j.pool, n, n)
	for i, edge := range joins {
		halt.Poll(j.ctx, i)
		joins[i].to, semi[edge.to] = semi[edge.to], vertex(i+1)
	}
	ancestor, lowest = bigarray.Alloc[vertex](j.pool, n, n), bigarray.Alloc[vertex](j.pool, n, n)
	for v := vertex(n - 1); v > 0; v-- {
		halt.Poll(j.ctx, v)
		best := parent[v]
		for next := semi[v]; next != 0; next = joins[next-1].to {
			halt.Poll(j.ctx, next)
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
