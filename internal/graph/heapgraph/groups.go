package heapgraph

import (
	"cmp"
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/bigarray"
	"github.com/leakhunt/leakhunt/internal/base/halt"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	// Past exactGroupDepth or exactGroups, a type that is already among its own
	// dominators gets no new group. That bounds chains of alternating types.
	exactGroupDepth = 32
	exactGroups     = 1 << 18
	// maxGroups bounds memory. Past it, types' retained sizes are lower bounds.
	maxGroups = 1 << 20
	// maxDominators is how many groups are saved: more than anyone browses.
	maxDominators = 3000
)

// A group is the objects of one type whose immediate dominators are in its
// parent. Group 0 is the top.
type group struct {
	parent, depth uint32
	name          nameID
	// nested is set when a group above has the same type.
	nested                     bool
	objects, shallow, retained int64
}

type groups []group

// groupDominators merges the dominator tree by type. Stacks and globals are
// left out: what they dominate moves up.
func groupDominators(g *Graph, names *typeNames) groups {
	tree := dominators(g)
	// Each vertex's group takes the place of its dominator, which is needed only once.
	all, groupOf := groups{{name: noName}}, tree.idom
	groupOf[0] = 0
	var children pairTable[uint32]
	for v := 1; v < len(tree.object); v++ {
		if v%warmBlock == 0 {
			halt.Poll(g.job.ctx, v)
			g.warmSizes(tree.object[v:min(v+warmBlock, len(tree.object))])
		}
		o, in := tree.object[v], uint32(groupOf[tree.idom[v]])
		if class := g.Class[o]; g.Classes[class].Space == SpaceHeap {
			name, size := names.ofClass[class], g.size(o)
			if all[in].name != name {
				i, added := children.index(in, uint32(name))
				if added {
					children.values[i] = all.child(in, name)
				}
				in = children.values[i]
			}
			to := &all[in]
			to.retained += size
			if to.name == name {
				to.objects++
				to.shallow += size
			}
		}
		groupOf[v] = vertex(in)
	}
	bigarray.Discard(tree.object)
	bigarray.Discard(tree.idom)
	for i := len(all) - 1; i > 0; i-- {
		all[all[i].parent].retained += all[i].retained
	}
	return all
}

// child adds a group under parent or, at a limit, returns parent.
func (gs *groups) child(parent uint32, name nameID) uint32 {
	all := *gs
	if len(all) >= maxGroups {
		return parent
	}
	nested := false
	for i := parent; i != 0 && !nested; i = all[i].parent {
		nested = all[i].name == name
	}
	if nested && (all[parent].depth >= exactGroupDepth || len(all) >= exactGroups) {
		return parent
	}
	*gs = append(*gs, group{parent: parent, depth: all[parent].depth + 1, name: name, nested: nested})
	return uint32(len(all))
}

// retainedByType counts once whatever an object of each type dominates.
func (gs groups) retainedByType(names *typeNames) []int64 {
	retained := make([]int64, len(names.text))
	for _, g := range gs[1:] {
		if !g.nested {
			retained[g.name] += g.retained
		}
	}
	return retained
}

// largest returns the top of the tree.
func (gs groups) largest(names *typeNames) []*snapshot.Dominator {
	order := make([]uint32, 0, len(gs))
	for i, g := range gs {
		if i > 0 && g.depth <= exactGroupDepth {
			order = append(order, uint32(i))
		}
	}
	// A parent retains at least what its child does, and so comes before it.
	slices.SortFunc(order, func(a, b uint32) int {
		return cmp.Or(cmp.Compare(gs[b].retained, gs[a].retained), cmp.Compare(a, b))
	})
	shown := map[uint32]*snapshot.Dominator{0: {}}
	for _, i := range order[:min(len(order), maxDominators)] {
		g := gs[i]
		shown[i] = &snapshot.Dominator{
			Type: names.text[g.name], Objects: g.objects, ShallowBytes: g.shallow, RetainedBytes: g.retained,
		}
		shown[g.parent].Children = append(shown[g.parent].Children, shown[i])
	}
	return shown[0].Children
}
