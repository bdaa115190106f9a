package heapgraph

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

func tangle(random *rand.Rand) *Graph {
	const objects = 40
	g := &Graph{
		Classes: []Class{{Name: "a", Bytes: 8}, {Name: "b", Bytes: 50_000}}, FirstEdge: []uint32{0},
		Labels: []Label{{}, {Steps: []snapshot.Step{{Kind: snapshot.StepGlobal, Name: "root"}}},
			{Steps: []snapshot.Step{{Kind: snapshot.StepField, Name: "f"}}}, {Last: true}},
		Roots: []Root{{Object: 0, Label: 1}, {Object: 1, Label: 1, Rank: 1}},
	}
	for range objects {
		for range random.IntN(4) {
			g.EdgeTo, g.EdgeLabel = append(g.EdgeTo, ObjectID(random.IntN(objects))), append(g.EdgeLabel, []LabelID{0, 2, 3}[random.IntN(3)])
		}
		g.Class, g.FirstEdge = append(g.Class, ClassID(random.IntN(2))), append(g.FirstEdge, uint32(len(g.EdgeTo)))
	}
	return g
}

// bytesWithout is the heap that is reachable once an object is gone.
func bytesWithout(g *Graph, gone ObjectID) (bytes int64) {
	seen := map[ObjectID]bool{gone: true}
	for queue := []ObjectID{0, 1}; len(queue) > 0; queue = queue[1:] {
		if o := queue[0]; !seen[o] {
			seen[o], bytes, queue = true, bytes+g.size(o), append(queue, g.EdgeTo[g.FirstEdge[o]:g.FirstEdge[o+1]]...)
		}
	}
	return bytes
}

func TestAnIndexAgreesWithBruteForce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 100 {
		g := tangle(random)
		x, err := NewIndex(t.Context(), g)
		if err != nil {
			t.Fatal(err)
		}
		total, listed := bytesWithout(g, noObject), int64(0)
		if !slices.IsSortedFunc(x.OfType("b"), func(a, b ObjectID) int { return int(x.RetainedBytes(b) - x.RetainedBytes(a)) }) {
			t.Fatal("the largest do not come first")
		}
		for _, o := range slices.Concat(x.OfType("a"), x.OfType("b")) {
			listed += x.ShallowBytes(o)
			below := x.ShallowBytes(o)
			for _, child := range x.Dominated(o) {
				below += x.RetainedBytes(child)
			}
			if want := total - bytesWithout(g, o); x.RetainedBytes(o) != want || below != want {
				t.Fatalf("%d retains %d, and %d by its children; want %d", o, x.RetainedBytes(o), below, want)
			}
			if at, _ := x.Find(x.Path(x.Of(o))); !slices.Contains(x.Objects(at), o) {
				t.Fatalf("%d is not at its place", o)
			}
			for e, ok := x.Via(o); ok; e, ok = x.Via(o) {
				if g.EdgeTo[e] != o || !slices.Contains(x.Referrers(o), e) {
					t.Fatalf("edge %d does not lead to %d", e, o)
				}
				o = x.From(e)
			}
			if o > 1 {
				t.Fatalf("a path ends at %d, which is no root", o)
			}
		}
		if listed != total {
			t.Fatalf("%d bytes are listed, and %d reachable", listed, total)
		}
	}
}
