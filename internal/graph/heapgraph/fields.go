package heapgraph

import (
	"github.com/leakhunt/leakhunt/internal/graph/fields"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// fields sums the whole tree by field, before any of it is cut off.
func (c *census) fields() []*snapshot.FieldUsage {
	table := fields.New(c.g.Target, func(name string) (t snapshot.Type) {
		if c.g.Describe != nil {
			t, _ = c.g.Describe(name)
		}
		return t
	})
	children := newBuckets(len(c.nodes), func(add func(uint32, nodeID)) {
		for n := top + 1; int(n) < len(c.nodes); n++ {
			add(uint32(c.nodes[n].parent), n)
		}
	})
	counters := map[nodeID][]*Counter{}
	for i := range c.g.Counters {
		counter := &c.g.Counters[i]
		collection := &c.g.Collections[counter.Collection]
		if n := c.nodeOf(collection); n != unreached && c.tallies[n].shape.Kind == c.g.Forms[collection.Form].Kind {
			counters[n] = append(counters[n], counter)
		}
	}
	var path [maxDepth]snapshot.Holder
	var enter func(above nodeID)
	enter = func(above nodeID) {
		for _, n := range children.of(uint32(above)) {
			c.poll()
			h, t := &path[c.nodes[above].depth], &c.tallies[n]
			*h = c.holder(n)
			t.addTo(h, true)
			t.row = table.Enter(h)
			for _, counter := range counters[n] {
				counter.Field = t.row
			}
			t.stepsInside = uint8(h.StepsInside)
			enter(n)
			table.Leave()
		}
	}
	enter(top)
	return table.Rows()
}
