//go:build linux && (amd64 || arm64)

package emit_test

import (
	"fmt"
	"testing"

	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/goheap/emit"
	"github.com/leakhunt/leakhunt/internal/read/goheap/steptest"
)

type fork struct{ _, right, self *fork }

var kept any

func TestAnObjectHasItsClassAndALabelledEdgeForEachOtherObject(t *testing.T) {
	f := &fork{right: &fork{}}
	f.self, kept = f, f
	set := steptest.Walked(t)
	from, to := steptest.Ref(t, set, f), steptest.Ref(t, set, f.right)
	var counted uint64
	g, err := emit.Graph(t.Context(), set, func(edges uint64) error { counted = edges; return nil })
	steptest.Must(t, err)
	id := from.Span.First + from.Slot
	if class := g.Classes[g.Class[id]]; class != (heapgraph.Class{Name: "emit_test.fork", Record: true, Bytes: 24}) {
		t.Errorf("class = %+v", class)
	}
	e := g.FirstEdge[id]
	if steps := fmt.Sprint(g.Labels[g.EdgeLabel[e]].Steps); g.FirstEdge[id+1] != e+1 || steps != "[emit_test.fork.right]" ||
		uint32(g.EdgeTo[e]) != to.Span.First+to.Slot {
		t.Errorf("%d edges, the first by %s", g.FirstEdge[id+1]-e, steps)
	}
	if counted < uint64(len(g.EdgeTo)) {
		t.Errorf("room was checked for %d edges, and there are %d", counted, len(g.EdgeTo))
	}
}
