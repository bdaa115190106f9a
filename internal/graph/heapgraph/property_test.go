package heapgraph

import (
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

func randomGraph(t *rapid.T) *Graph {
	b := newBuilder()
	n := rapid.IntRange(1, 40).Draw(t, "objects")
	object := rapid.Map(rapid.IntRange(0, n-1), func(i int) ObjectID { return ObjectID(i) })
	label := rapid.SampledFrom([]string{"", "!", "A.x", "A.y", "B.z", "[]", "[] B.z", "A.x B.w", "?", "! A.weak", "! ^ $weak"})
	for i := range n {
		o := b.object(rapid.SampledFrom([]string{"A", "B", "C", "array", "stack"}).Draw(t, "class"), rapid.Uint32Range(1, 1000).Draw(t, "size"))
		if back := rapid.IntRange(0, min(i, 4)).Draw(t, "parent"); back > 0 {
			b.edge(o-ObjectID(back), label.Draw(t, "label"), o)
		}
	}
	for range rapid.IntRange(0, 2*n).Draw(t, "edges") {
		b.edge(object.Draw(t, "from"), label.Draw(t, "label"), object.Draw(t, "to"))
	}
	// Long runs of edges take other ways through the code.
	for range rapid.IntRange(0, 2).Draw(t, "fans") {
		from, step := object.Draw(t, "from"), label.Draw(t, "label")
		for i := range rapid.IntRange(0, 2*warmBlock).Draw(t, "width") {
			b.edge(from, step, ObjectID(i%n))
		}
	}
	for range rapid.IntRange(0, 4).Draw(t, "roots") {
		b.root(rapid.SampledFrom([]string{"$a", "$b", "go:f", "go:f %v", "! $c"}).Draw(t, "root"), rapid.Uint32Range(0, 2).Draw(t, "rank"), object.Draw(t, "object"))
	}
	return b.graph()
}

// reachable is the brute force. cut is asked about each root and edge.
func reachable(g *Graph, cut func(from, to ObjectID, index int) bool) []bool {
	seen := make([]bool, len(g.Class))
	var visit func(from, to ObjectID, index int)
	visit = func(from, to ObjectID, index int) {
		if seen[to] || cut != nil && cut(from, to, index) {
			return
		}
		seen[to] = true
		for e := g.FirstEdge[to]; e < g.FirstEdge[to+1]; e++ {
			visit(to, g.EdgeTo[e], int(e))
		}
	}
	for i, root := range g.Roots {
		visit(noObject, root.Object, i)
	}
	return seen
}

// dominated returns, for each object, the objects that go when it does.
func dominated(g *Graph) [][]ObjectID {
	alive := reachable(g, nil)
	lost := make([][]ObjectID, len(alive))
	for d := range lost {
		for o, kept := range reachable(g, func(_, to ObjectID, _ int) bool { return to == ObjectID(d) }) {
			if alive[o] && !kept {
				lost[d] = append(lost[d], ObjectID(o))
			}
		}
	}
	return lost
}

func TestDominatorsMatchBruteForce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := randomGraph(t)
		tree := dominators(g)
		got := make([][]ObjectID, len(g.Class))
		for v := 1; v < len(tree.object); v++ {
			for d := vertex(v); d != 0; d = tree.idom[d] {
				got[tree.object[d]] = append(got[tree.object[d]], tree.object[v])
			}
		}
		for d, want := range dominated(g) {
			if slices.Sort(got[d]); !slices.Equal(got[d], want) {
				t.Fatalf("object %d dominates %v, want %v", d, got[d], want)
			}
		}
	})
}

func TestATypeRetainsOnceWhatItsObjectsDominate(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := randomGraph(t)
		lost := dominated(g)
		for _, row := range Summarize(g).Histogram {
			var want int64
			counted := map[ObjectID]bool{}
			for d := range lost {
				for _, o := range lost[d] {
					if g.Classes[g.Class[d]].Name == row.Type && !counted[o] {
						counted[o] = true
						want += g.heapSize(o)
					}
				}
			}
			if row.RetainedBytes != want {
				t.Fatalf("%s retains %d, want %d", row.Type, row.RetainedBytes, want)
			}
		}
	})
}

func TestAHolderRetainsWhatCuttingItFrees(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := randomGraph(t)
		c := measure(searchPaths(g))
		leavesSubtree := false
		for i, r := range c.routes.values {
			leavesSubtree = leavesSubtree || r.folded != unreached || g.Labels[c.routes.keys[i].b].Restart
		}
		for n := top + 1; int(n) < len(c.nodes); n++ {
			depth := c.nodes[n].depth
			kept := reachable(g, func(from, _ ObjectID, i int) bool {
				var r *route
				if from == noObject {
					r = c.routes.find(uint32(top), uint32(g.Roots[i].Label))
				} else {
					r = c.routes.find(uint32(c.at[from]), uint32(c.label(g.Class[from], uint32(i))))
				}
				return r != nil && c.sharedDepth(r.to, n) == depth && r.through>>(depth-1)&1 != 0
			})
			var want int64
			for o, at := range c.at {
				if at != unreached && !kept[o] && c.sharedDepth(at, n) == depth {
					want += g.heapSize(ObjectID(o))
				}
			}
			// Where a path folds back or restarts, a cut also frees objects outside its
			// subtree, and what those alone keep alive within it is not counted.
			if got := c.tallies[n].bytes - c.tallies[n].surviving; got > want || got < want && !leavesSubtree {
				t.Fatalf("%v retains %d, want %d", c.path(n), got, want)
			}
		}
	})
}

func TestEveryReachableObjectCountsOnceAndTheSummaryRepeats(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := randomGraph(t)
		var want, inHolders, inDominators int64
		for o, alive := range reachable(g, nil) {
			if alive {
				want += g.heapSize(ObjectID(o))
			}
		}
		summary := Summarize(g)
		walk(summary.Holders, func(h *snapshot.Holder) {
			inHolders += h.ShallowBytes
			sum := h.ShallowBytes
			for _, child := range h.Children {
				sum += child.Bytes
			}
			if sum != h.Bytes {
				t.Fatalf("%v has %d bytes, its parts %d", h.Step, h.Bytes, sum)
			}
		})
		for _, d := range summary.Dominators {
			inDominators += d.RetainedBytes
		}
		if summary.ReachableBytes != want || inHolders != want || inDominators != want {
			t.Fatalf("reachable %d, in holders %d, in dominators %d, want %d", summary.ReachableBytes, inHolders, inDominators, want)
		}
		if !reflect.DeepEqual(summary, Summarize(g)) {
			t.Fatal("a second summary differs")
		}
	})
}
