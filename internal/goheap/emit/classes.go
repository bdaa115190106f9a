package emit

import (
	"fmt"

	"github.com/leakhunt/leakhunt/internal/goheap/spans"
	"github.com/leakhunt/leakhunt/internal/goheap/views"
	"github.com/leakhunt/leakhunt/internal/heapgraph"
)

// addClasses turns the walk's state into classes, in place.
func (w *writer) addClasses(g *heapgraph.Graph) {
	ids := map[heapgraph.Class]heapgraph.ClassID{}
	classOf := func(class heapgraph.Class) heapgraph.ClassID {
		id, ok := ids[class]
		if !ok {
			id, g.Classes = heapgraph.ClassID(len(g.Classes)), append(g.Classes, class)
			ids[class] = id
		}
		return id
	}
	classOf(heapgraph.Class{Name: "garbage", Untyped: true})
	g.Class, g.HugeSize = w.State, map[heapgraph.ObjectID]int64{}
	byView := make([]heapgraph.ClassID, len(w.Views.All))
	for _, s := range w.Heap.Order {
		var untyped heapgraph.ClassID
		if s.SlotBytes >= heapgraph.Huge && g.Class[s.First] != views.Unreached {
			g.HugeSize[heapgraph.ObjectID(s.First)] = int64(s.SlotBytes)
		}
		classes := g.Class[s.First:][:s.Slots]
		for slot, state := range classes {
			if state &^= views.Tentative; byView[state] != 0 || state == views.Unreached {
				classes[slot] = byView[state]
			} else if v := w.Views.All[state]; v.Name != "" {
				byView[state] = classOf(heapgraph.Class{Name: v.Name, Record: v.Record})
				classes[slot] = byView[state]
			} else {
				if untyped == 0 {
					untyped = classOf(heapgraph.Class{Name: untypedName(s.SlotBytes), Untyped: true})
				}
				classes[slot] = untyped
			}
		}
	}
	for _, n := range w.Nodes {
		if g.Size[w.IDOf(n)] = uint32(min(n.Size, heapgraph.Huge)); n.Size >= heapgraph.Huge {
			g.HugeSize[w.IDOf(n)] = int64(n.Size)
		}
		g.Class = append(g.Class, classOf(heapgraph.Class{Name: n.View.Name, Space: n.Space, Record: n.View.Record, Untyped: n.View.Name == ""}))
	}
}

func untypedName(size uint64) string {
	if size > spans.MaxSmallBytes {
		return "untyped large object"
	}
	return fmt.Sprintf("untyped %d B", size)
}
