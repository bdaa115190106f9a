package measure

import (
	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
)

// A Meter measures single collections, just as [Collections] does.
type Meter struct{ measurer }

// NewMeter returns a meter for a set that has been walked.
func NewMeter(all *objects.Set) *Meter {
	return &Meter{measurer{Set: all, measuredMaps: map[uint64]bool{}, budget: all.Copy.NewBudget()}}
}

// Read measures the collection at an offset of the object at addr, and reports
// whether there is one.
func (m *Meter) Read(g *views.Gauge, o *objects.Object, addr, offset uint64) (heapgraph.Collection, bool) {
	c := heapgraph.Collection{Label: g.Label, Form: g.Form}
	return c, m.read(g, &c, o, addr, offset/mem.WordSize) && c.Length >= 0 && c.Length < mem.MaxAddress
}

// RingCounter returns the field that counts the members of a ring of plain values, whose
// slice is at an offset of the object at addr. Its own offset is counted from addr too.
func (m *Meter) RingCounter(g *views.Gauge, o *objects.Object, addr, offset uint64) (views.Counter, bool) {
	i := offset / mem.WordSize
	c := heapgraph.Collection{Length: int64(mem.Word(o.Data, i+1)), Capacity: int64(mem.Word(o.Data, i+2))}
	counter, ok := m.readCountedRing(g.Ring, &c, o, addr, i)
	if ok {
		counter.Offset += offset - g.Ring.Slice
	}
	return counter, ok
}
