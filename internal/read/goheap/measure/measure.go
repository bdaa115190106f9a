// Package measure reads the lengths, capacities and ends of slices, maps, channels and
// the standard containers.
package measure

import (
	"context"
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/bigarray"
	"github.com/leakhunt/leakhunt/internal/base/halt"
	"github.com/leakhunt/leakhunt/internal/base/parallel"
	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/read/goheap/spans"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
)

// A measurer reads the lengths and ends of collections.
type measurer struct {
	*objects.Set
	ctx         context.Context
	collections []heapgraph.Collection
	counters    []heapgraph.Counter
	// leastCounted is the weight of the shortest collection that is worth a counter, once there are many.
	leastCounted int64
	// entryMaps are the inner maps of sync.Maps. They are reported only if they
	// are not in measuredMaps, which has those measured with their sync.Map.
	entryMaps    []entryMap
	measuredMaps map[uint64]bool
	// usedBytes sums the strings and slices of each sampled array, by its address.
	usedBytes map[uint64]uint64
	budget    mem.Budget
	padded    [spans.MaxBitmapBytes]byte
}

// Measured has the collections, the counters of the longest, and the arrays of which little is in use.
type Measured struct {
	Collections []heapgraph.Collection
	Counters    []heapgraph.Counter
	Pins        []heapgraph.Pin
}

// Collections measures those in all reachable objects. As it meets running timers, it adds them to the roots.
func Collections(ctx context.Context, all *objects.Set) Measured {
	m := &measurer{Set: all, ctx: ctx, measuredMaps: map[uint64]bool{}, usedBytes: map[uint64]uint64{}, budget: all.Copy.NewBudget()}
	m.measureAll()
	m.keepLongestCounters()
	return Measured{m.collections, m.counters, m.pins()}
}

type entryMap struct {
	addr uint64
	heapgraph.Collection
}

// measureAll measures the collections in all reachable objects, and roots the
// runtime's own.
func (m *measurer) measureAll() {
	for _, s := range m.notableSpans() {
		halt.IfDone(m.ctx)
		for slot, state := range m.State[s.First:][:s.Slots] {
			v := m.Views.Of(state)
			if !v.IsNotable() {
				continue
			}
			var o objects.Object
			if !s.Noscan {
				m.OpenInto(&o, s, uint32(slot))
			}
			id := s.First + uint32(slot)
			m.measure(heapgraph.ObjectID(id), s.Object(uint32(slot)), v.Ready(), &o)
			if v.IsTimer() {
				m.addTimerRoot(id, v, &o)
			}
		}
	}
	m.measureNodes()
	for _, e := range m.entryMaps {
		if !m.measuredMaps[e.addr] { // its sync.Map has no type
			m.collections = bigarray.Append(m.Pool, m.collections, e.Collection)
		}
	}
}

// notableSpans sifts the heap on all cores for the spans that may have something
// to measure. Most have only short strings and small byte slices.
func (m *measurer) notableSpans() []*spans.Span {
	const runSpans = 1024 // about a millisecond of work
	notable := slices.Clone(m.Heap.Order)
	runs := slices.Collect(slices.Chunk(notable, runSpans))
	parallel.ForEach(len(runs), func(_, run int) {
		halt.IfDone(m.ctx)
		for i, s := range runs[run] {
			if !m.isNotable(s) {
				runs[run][i] = nil
			}
		}
	})
	return slices.DeleteFunc(notable, func(s *spans.Span) bool { return s == nil })
}

func (m *measurer) isNotable(s *spans.Span) bool {
	dull := views.Unreached
	for slot, state := range m.State[s.First:][:s.Slots] {
		if state == dull {
			continue
		}
		v := m.Views.Of(state)
		if !v.IsNotable() {
			dull = state
		} else if s.Noscan || v.Fill != nil || v.IsTimer() || !m.hasOnlySmallBytes(v, s.ObjectData(uint32(slot)), s.Room()) {
			return true
		}
	}
	return false
}

// hasOnlySmallBytes reports whether measuring an object would come to nothing.
func (m *measurer) hasOnlySmallBytes(v *views.View, data []byte, size uint64) bool {
	for base, n := uint64(0), 1; ; base, n = base+v.Size, n+1 {
		halt.Poll(m.ctx, n)
		for i := range v.Gauges {
			g := &v.Gauges[i]
			switch at := (base + g.Offset) / mem.WordSize; {
			case g.Kind == views.GaugeString && mem.Word(data, at+1) < views.MinMeasuredBytes && m.sampledArray(mem.Word(data, at)) == 0:
			case g.Kind == views.GaugeSlice && (mem.Word(data, at) == 0 || isSmallBytes(m.Heap.SpanAt(mem.Word(data, at)), g.Elem)):
			default:
				return false
			}
		}
		if !v.Repeat || base+2*v.Size > size {
			return true
		}
	}
}

func isSmallBytes(s *spans.Span, elem *views.View) bool {
	return s != nil && s.SlotBytes < views.MinMeasuredBytes && !elem.HasPointers && elem.Size == 1
}

// measureNodes measures a slice once even if the compiler keeps several copies
// of it. The outermost comes last, and is the one that holds it.
func (m *measurer) measureNodes() {
	var owner *objects.Goroutine
	seen := map[uint64]bool{}
	for i, n := range slices.Backward(m.Nodes) {
		halt.Poll(m.ctx, i)
		if n.Data == nil || n.Runtime {
			continue
		}
		if n.Owner != owner {
			owner = n.Owner
			clear(seen)
		}
		if pointer := mem.Word(n.Data, 0); owner != nil && n.View == m.Views.Variable {
			if seen[pointer] {
				continue
			}
			seen[pointer] = true
		}
		o := n.Object()
		m.measure(m.IDOf(n), n.Addr, n.View, &o)
	}
}

func (m *measurer) measure(id heapgraph.ObjectID, addr uint64, v *views.View, o *objects.Object) {
	for base, n := uint64(0), 1; len(v.Gauges) > 0; base, n = base+v.Size, n+1 {
		halt.Poll(m.ctx, n)
		for i := range v.Gauges {
			g := &v.Gauges[i]
			c := heapgraph.Collection{In: id, Label: g.Label, Form: g.Form}
			if m.read(g, &c, o, addr, (base+g.Offset)/mem.WordSize) && c.Length >= 0 && c.Length < mem.MaxAddress {
				m.collections = bigarray.Append(m.Pool, m.collections, c)
				if o.Node == nil || o.Node.Space == heapgraph.SpaceStatic { // a stack moves
					m.addCounter(g, &c, addr+base+g.Offset)
				}
			}
		}
		if !v.Repeat || base+2*v.Size > o.Size {
			return
		}
	}
}

// addTimerRoot roots a running timer, so that it counts under one name and not under
// whatever else points at it.
func (m *measurer) addTimerRoot(id uint32, v *views.View, o *objects.Object) {
	offset, known := m.Views.TimerQueueOffset(v)
	if known && mem.Word(o.Data, v.Shift+offset/mem.WordSize) != 0 {
		m.Roots = bigarray.Push(m.Roots, objects.Root{Object: heapgraph.ObjectID(id), Label: m.Views.RuntimeLabel(v.Owner),
			Tier: objects.TierTimer})
	}
}
