package heapgraph

import (
	"fmt"
	"slices"
	"testing"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// rowsOf describes the rows of a field as "owner instances members longest".
func rowsOf(g *snapshot.Graph, field string) (rows []string) {
	for _, row := range g.Fields {
		if row.String() == field && row.Depth == 0 {
			rows = append(rows, fmt.Sprint(row.In, " ", row.Instances, row.Shape.Length, row.Shape.LongestLength()))
		}
	}
	return rows
}

func TestTheTableSumsAFieldOverAllPaths(t *testing.T) {
	b := newBuilder()
	for i, way := range []string{"$a", "$b", "go:f %v"} {
		b.collection(b.root(way, 0, b.object("Store", 8)), "Store.items", snapshot.ShapeSlice, int64(10*(i+1)))
	}
	expect(t, "rows", "[ 3 60 30]", rowsOf(Summarize(b.graph()), "Store.items"))
}

func TestTheTableTellsContainersApartByTheirOwners(t *testing.T) {
	b := newBuilder()
	app := b.root("$app", 0, b.object("App", 8))
	for i, field := range []string{"App.a", "App.b"} {
		b.collection(b.edge(app, field, b.object("Deque", 8)), "Deque.items", snapshot.ShapeSlice, int64(10*(i+1)))
	}
	expect(t, "rows", "[App.a 1 10 10 App.b 1 20 20]", rowsOf(Summarize(b.graph()), "Deque.items"))
}

func TestNoCutOffHidesACollectionFromTheTable(t *testing.T) {
	b := newBuilder()
	app := b.root("$app", 0, b.object("App", 8))
	for i := range maxHolders + 1 {
		b.edge(app, fmt.Sprint("App.large", i), b.object("array", 1000))
	}
	b.collection(app, "App.small", snapshot.ShapeSlice, 3)
	deep := app
	for i := range 2 * maxDepth {
		deep = b.edge(deep, fmt.Sprintf("T%d.next", i), b.object(fmt.Sprint("T", i+1), 8))
	}
	b.collection(deep, "Deep.items", snapshot.ShapeSlice, 5)
	g := Summarize(b.graph())
	walk(g.Holders, func(h *snapshot.Holder) {
		if slices.Contains([]string{"App.small", "Deep.items"}, h.String()) {
			t.Errorf("the tree has %s, so it was not cut off", h)
		}
	})
	expect(t, "rows", "[ 1 3 3] [ 1 5 5]", rowsOf(g, "App.small"), rowsOf(g, "Deep.items"))
}

func TestEveryByteIsOneRowsOwn(t *testing.T) {
	b := newBuilder()
	table := b.edge(b.root("$app", 0, b.object("App", 1000)), "App.users", b.object("map", 2000))
	for range 10 {
		b.edge(b.edge(table, "[]", b.object("User", 300)), "User.photo", b.object("array", 4000))
	}
	var own []int64
	for _, row := range Summarize(b.graph()).Fields {
		own = append(own, row.Own.HeapBytes)
	}
	expect(t, "App.users, its elements, User.photo and app", "[2000 3000 40000 1000]", own)
}
