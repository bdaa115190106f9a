package heapgraph

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
)

var benchObjects = flag.Int("objects", 1_000_000, "objects in each benchmark's graph")

// generate builds a graph whose root is object 0. fill names an object's class,
// and adds its edges.
func generate(n int, fill func(o int, edge func(label string, to int)) string) *Graph {
	b := newBuilder()
	g := &b.Graph
	b.root("$root", 0, 0)
	edge := func(label string, to int) {
		if to >= 0 && to < n {
			g.EdgeTo, g.EdgeLabel = append(g.EdgeTo, ObjectID(to)), append(g.EdgeLabel, b.label(label))
		}
	}
	for o := range n {
		g.FirstEdge = append(g.FirstEdge, uint32(len(g.EdgeTo)))
		b.object(fill(o, edge), 48)
		b.edges = b.edges[:0]
	}
	g.FirstEdge = append(g.FirstEdge, uint32(len(g.EdgeTo)))
	return g
}

func BenchmarkSummarize(b *testing.B) {
	n := *benchObjects
	random := rand.New(rand.NewPCG(1, 2))
	var names [16]string
	for i := range names {
		names[i] = fmt.Sprintf("T%d.f", i)
	}
	fanOut := func(edge func(string, int), first, stride int) string {
		for to := first; to < n; to += stride {
			edge("[]", to)
		}
		return "map"
	}
	for _, shape := range []struct {
		name string
		fill func(o int, edge func(string, int)) string
	}{
		{"list", func(o int, edge func(string, int)) string {
			edge("Node.next", o+1)
			return "Node"
		}},
		{"doubly-linked", func(o int, edge func(string, int)) string {
			edge("Node.next", (o+1)%n)
			edge("Node.prev", (o+n-1)%n)
			return "Node"
		}},
		{"map", func(o int, edge func(string, int)) string {
			switch {
			case o == 0:
				return fanOut(edge, 1, 2)
			case o%2 == 0:
				return "string"
			}
			edge("Entry.name", o+1)
			edge("Entry.peer", 2+2*random.IntN(n/2))
			return "Entry"
		}},
		{"list-with-index", func(o int, edge func(string, int)) string {
			switch {
			case o == 0:
				edge("Cache.head", 1)
				return fanOut(edge, 2, 2)
			case o%2 == 0:
				return "Value"
			}
			edge("Node.next", o+2)
			edge("Node.value", o+1)
			return "Node"
		}},
		{"only-pointers", func(o int, edge func(string, int)) string {
			for i := range 4 {
				edge("[]", 4*o+i+1)
			}
			return "array"
		}},
		{"random", func(_ int, edge func(string, int)) string {
			edge("Node.a", random.IntN(n))
			edge("Node.b", random.IntN(n))
			return "Node"
		}},
		{"random-types", func(o int, edge func(string, int)) string {
			edge(names[o%len(names)], random.IntN(n))
			edge(names[o%len(names)], random.IntN(n))
			return names[o%len(names)]
		}},
	} {
		b.Run(shape.name, func(b *testing.B) {
			g := generate(n, shape.fill)
			b.ReportAllocs()
			for b.Loop() {
				Summarize(g)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/object")
		})
	}
}
