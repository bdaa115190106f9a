// Package fields sums a heap by field: for each field of a type, global, local and group of goroutines,
// its instances, members, capacity and bytes, over all the paths that lead to it.
package fields

import (
	"cmp"
	"slices"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// leastBytes keeps out of the table the thousands of fields that point at one small object. A row
// that has a collection is always kept. This is under a hundredth of the least growth that counts.
const leastBytes = 256

// A Table sums the nodes of a tree of holders. They must be given to it depth first.
type Table struct {
	containers containers
	rows       map[snapshot.FieldKey]*snapshot.FieldUsage
	// path leads to the latest node, and places has what is known of each node on it.
	path   []*snapshot.Holder
	places []place
}

// A place is what the nodes below need to know of a node.
type place struct {
	row *snapshot.FieldUsage
	// structs counts the objects, or the structs that lie inline, whose fields the node's children are.
	structs int64
	nesting
}

// New returns an empty table. describe looks up a type by its name.
func New(target snapshot.Target, describe func(name string) snapshot.Type) *Table {
	return &Table{containers: newContainers(target, describe), rows: map[snapshot.FieldKey]*snapshot.FieldUsage{}}
}

// Enter adds a node below the latest that has not been left, sets its StepsInside, and returns its
// row. It does not read the node's children.
func (t *Table) Enter(h *snapshot.Holder) *snapshot.FieldUsage {
	t.path = append(t.path, h)
	p := place{nesting: t.containers.nest(t.path, t.places)}
	if IsNamed(h) {
		h.StepsInside = len(t.path) - 1 - p.owner
	}
	key := KeyOf(t.path)
	if p.row = t.rows[key]; p.row == nil {
		p.row = &snapshot.FieldUsage{FieldKey: key}
		if name := NameOf(t.path[:p.holder+1]); name != key.String() && !isOpaque(t.path[0].Step) {
			p.row.Holder = name
		}
		t.rows[key] = p.row
	}
	instances := t.instancesOf(h)
	p.structs = t.structsAt(h, instances)
	depth := len(t.places)
	if depth == 0 || t.places[depth-1].row != p.row {
		add(p.row, h, instances)
		if depth > 0 {
			above := t.places[depth-1].row
			above.Own = above.Own.Minus(h.Sizes())
		}
	}
	t.places = append(t.places, p)
	return p.row
}

// Leave ends the latest node.
func (t *Table) Leave() { t.path, t.places = t.path[:len(t.path)-1], t.places[:len(t.places)-1] }

// instancesOf counts the structs that have the latest node's field, whether it is set or not.
func (t *Table) instancesOf(h *snapshot.Holder) int64 {
	depth := len(t.places)
	if h.Kind != snapshot.StepField || depth == 0 {
		return h.Refs
	}
	above := t.path[depth-1]
	ofOtherTypes := above.Objects > 0 && above.Type != "" && above.Type != h.Owner
	// A ring's slots are all there from the start. One that points at something is in use.
	isSlot := above.IsMember() && above.Objects == 0 && !h.Is(snapshot.ShapeSlice, snapshot.ShapeMap, snapshot.ShapeList)
	if ofOtherTypes || isSlot {
		return h.Refs
	}
	return max(h.Refs, t.places[depth-1].structs)
}

func (t *Table) structsAt(h *snapshot.Holder, instances int64) int64 {
	switch depth := len(t.places); {
	case h.Objects > 0:
		return h.Objects
	case depth > 0 && h.IsMember() && t.path[depth-1].Shape != nil:
		return t.path[depth-1].Shape.Length
	}
	return instances
}

func add(row *snapshot.FieldUsage, h *snapshot.Holder, instances int64) {
	row.Instances += instances
	row.Refs += h.Refs
	row.Own = row.Own.Plus(h.Sizes())
	row.Bytes += h.Sizes().Total()
	if h.Shape != nil {
		row.Shape = sumShapes(row.Shape, h.Shape)
	}
}

// sumShapes takes the form and the ends from the one with more members. a may be nil.
func sumShapes(a, b *snapshot.Shape) *snapshot.Shape {
	if a == nil {
		return b
	}
	if b.Length > a.Length {
		a, b = b, a
	}
	if a.Kind != b.Kind { // a field of an interface type can hold collections of all kinds
		return a
	}
	sum := *a
	sum.Count += b.Count
	sum.Length += b.Length
	sum.Capacity += b.Capacity
	sum.Consumed += b.Consumed
	sum.Longest = max(a.LongestLength(), b.LongestLength())
	sum.Waiters = slices.Clone(a.Waiters)
	for _, w := range b.Waiters {
		sum.AddWaiters(w)
	}
	return &sum
}

// Rows returns the table in the order of its keys.
func (t *Table) Rows() []*snapshot.FieldUsage {
	rows := []*snapshot.FieldUsage{}
	for _, row := range t.rows {
		if row.Shape != nil || row.Bytes >= leastBytes || row.Kind == snapshot.StepGoroutine {
			rows = append(rows, row)
		}
	}
	slices.SortFunc(rows, func(a, b *snapshot.FieldUsage) int { return Compare(a.FieldKey, b.FieldKey) })
	return rows
}

// Compare orders the rows of a table.
func Compare(a, b snapshot.FieldKey) int {
	if order := a.Compare(b.Step); order != 0 {
		return order
	}
	return cmp.Or(a.In.Compare(b.In), cmp.Compare(a.Depth, b.Depth), a.Below.Compare(b.Below))
}

// Tabulate gives a graph that has only its tree of holders a table. That lacks what the tree's cut-off
// left out.
func Tabulate(g *snapshot.Graph, target snapshot.Target) {
	t := New(target, func(name string) snapshot.Type { return g.Types[name] })
	var enter func([]*snapshot.Holder)
	enter = func(holders []*snapshot.Holder) {
		for _, h := range holders {
			t.Enter(h)
			enter(h.Children)
			t.Leave()
		}
	}
	enter(g.Holders)
	g.Fields = t.Rows()
}
