package emit

import (
	"slices"

	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
)

// dropIdleRoots leaves out the globals that lead to no memory but the executable's.
// A large program has tens of thousands, and each would be a holder of nothing.
func (w *writer) dropIdleRoots(g *heapgraph.Graph) {
	first := heapgraph.ObjectID(w.Heap.Slots)
	holds := make([]bool, len(w.Nodes))
	leadsToMemory := func(o heapgraph.ObjectID) bool { return o < first || holds[o-first] }
	var idle []heapgraph.ObjectID
	for i, n := range w.Nodes {
		if holds[i] = n.Space != heapgraph.SpaceStatic; !holds[i] {
			idle = append(idle, w.IDOf(n))
		}
	}
	// Literals nest only a few deep. In a long static list, all are kept.
	const maxRounds = 16
	for range maxRounds {
		before := len(idle)
		idle = slices.DeleteFunc(idle, func(o heapgraph.ObjectID) bool {
			holds[o-first] = slices.ContainsFunc(g.EdgeTo[g.FirstEdge[o]:g.FirstEdge[o+1]], leadsToMemory)
			return holds[o-first]
		})
		if len(idle) == before {
			g.Roots = slices.DeleteFunc(g.Roots, func(r heapgraph.Root) bool { return !leadsToMemory(r.Object) })
			return
		}
		slices.Reverse(idle) // a referrer may come before or after its target
	}
}
