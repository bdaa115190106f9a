package emit

import (
	"fmt"

	"github.com/leakhunt/leakhunt/internal/base/bigarray"
	"github.com/leakhunt/leakhunt/internal/base/halt"
	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/goheap/spans"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
)

// addClasses turns the walk's state into classes, in place. A class is one view
// in slots of one size, which spares the graph a size for each object.
func (w *writer) addClasses(g *heapgraph.Graph) {
	ids := map[classKey]heapgraph.ClassID{}
	classOf := func(class heapgraph.Class, v *views.View) heapgraph.ClassID {
		key := keyOf(class, v)
		id, ok := ids[key]
		if !ok {
			id, g.Classes, w.ClassViews = heapgraph.ClassID(len(g.Classes)), append(g.Classes, class), append(w.ClassViews, v)
			ids[key] = id
		}
		return id
	}
	classOf(heapgraph.Class{Name: "garbage", Untyped: true}, nil) // its id is that of the state Unreached
	// Each view remembers its class for the size that it had last.
	type sized struct {
		bytes uint64
		class heapgraph.ClassID
	}
	byView := make([]sized, len(w.Views.All))
	g.Class = w.State
	for i, s := range w.Heap.Order {
		halt.Poll(w.ctx, i<<8)
		classes := g.Class[s.First:][:s.Slots]
		for slot, state := range classes {
			if state == views.Unreached {
				continue
			}
			last := &byView[state&^views.Tentative]
			if last.bytes != s.SlotBytes {
				v := w.Views.Of(state)
				*last = sized{s.SlotBytes, classOf(heapClass(v, s.SlotBytes), v)}
			}
			classes[slot] = last.class
		}
	}
	for _, n := range w.Nodes {
		g.Class = bigarray.Append(w.Pool, g.Class, classOf(heapgraph.Class{
			Name: n.View.Name, Space: n.Space, Record: n.View.Record, Untyped: n.View.Name == "", Bytes: int64(n.Size),
		}, nil))
	}
}

// A classKey keeps apart the views that read an object differently, such as a map's header and its
// groups. Two views of one struct are one class, so that a chain of them stays whole.
type classKey struct {
	heapgraph.Class
	view      *views.View
	pkg       string
	typeBytes uint64
}

func keyOf(class heapgraph.Class, v *views.View) classKey {
	if v != nil && v.Record && v.Type != nil {
		return classKey{Class: class, pkg: v.Type.Package, typeBytes: v.Size}
	}
	return classKey{Class: class, view: v}
}

func heapClass(v *views.View, size uint64) heapgraph.Class {
	if v.Name == "" {
		return heapgraph.Class{Name: untypedName(size), Untyped: true, Bytes: int64(size)}
	}
	return heapgraph.Class{Name: v.Name, Record: v.Record, Bytes: int64(size)}
}

func untypedName(size uint64) string {
	if size > spans.MaxSmallBytes {
		return "untyped large object"
	}
	return fmt.Sprintf("untyped %d B", size)
}
