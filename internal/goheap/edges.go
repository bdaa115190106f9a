package goheap

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/leakhunt/leakhunt/internal/flat"
	"github.com/leakhunt/leakhunt/internal/heapgraph"
	"github.com/leakhunt/leakhunt/internal/units"
)

// graph writes out what the walk has found. It uses up the copy of the heap.
func (w *walker) graph(samples []heapgraph.Sample) (*heapgraph.Graph, error) {
	w.addNativeNodes()
	w.measureAll()
	g := &heapgraph.Graph{Waits: w.waits(), Samples: samples, Roots: w.rankRoots(), Collections: w.collections}
	w.roots, w.typed, w.pending = nil, nil, nil

	count := w.heap.slots + uint64(len(w.nodes))
	g.Size, g.FirstEdge = flat.Make[uint32](count, count), flat.Make[uint32](count+1, count+1)
	shards, err := w.addEdges(g)
	if err != nil {
		return nil, err
	}
	parallel(func() { closeGaps(g, shards) }, func() { w.addClasses(g) })
	g.Labels, g.Forms = w.labels.all, make([]heapgraph.Form, len(w.forms))
	for form, id := range w.forms {
		g.Forms[id] = form
	}
	g.Describe = w.describe
	g.Identify = func(o heapgraph.ObjectID) uint32 {
		if uint64(o) >= w.heap.slots {
			return hash(0)
		}
		return hash(w.heap.address(uint32(o)))
	}
	w.nodes, w.slab, w.state = nil, nil, nil
	return g, nil
}

// addNativeNodes makes one node of each stretch of native memory, however many
// slices overlap in it.
func (w *walker) addNativeNodes() {
	slices.SortFunc(w.natives, func(a, b Range) int { return cmp.Compare(a.Start, b.Start) })
	merged := w.natives[:0]
	for _, r := range w.natives {
		if n := len(merged) - 1; n >= 0 && r.Start < merged[n].End {
			merged[n].End = max(merged[n].End, r.End)
		} else {
			merged = append(merged, r)
		}
	}
	w.natives, w.firstNative = merged, uint32(len(w.nodes))
	v := w.newView(view{name: "native memory"})
	for _, r := range merged {
		w.addNode(node{space: heapgraph.SpaceNative, size: r.Size(), view: v})
	}
}

// shardSpans is about a millisecond of work.
const shardSpans = 1024

// A shard is a run of objects whose edges one worker writes.
type shard struct {
	// spans is empty for the shard of the nodes.
	spans      []*span
	first, end uint64 // object ids
	// The edges start at offset, where there is room for all that were counted.
	offset uint64
	to     []heapgraph.ObjectID
	labels []heapgraph.LabelID
	_      [64]byte // keeps two workers off one cache line
}

func (w *walker) shards() (shards []shard, edges uint64) {
	for spans := range slices.Chunk(w.heap.order, shardSpans) {
		last := spans[len(spans)-1]
		shards = append(shards, shard{spans: spans, first: uint64(spans[0].first), end: uint64(last.first + last.slots), offset: edges})
		for _, s := range spans {
			edges += s.edges
		}
	}
	shards = append(shards, shard{first: w.heap.slots, end: w.heap.slots + uint64(len(w.nodes)), offset: edges})
	for _, n := range w.nodes {
		o := n.object()
		o.anyPointer(func(uint64) bool { edges++; return false })
	}
	return shards, edges
}

func (w *walker) addEdges(g *heapgraph.Graph) ([]shard, error) {
	shards, room := w.shards()
	if room > math.MaxUint32 {
		return nil, fmt.Errorf("%w: they have %s pointers", ErrTooManyObjects, units.Count(int64(room)))
	}
	if check := w.options.CheckRoom; check != nil {
		if err := check(w.survey.neededBytes(room)); err != nil {
			return nil, err
		}
	}
	g.EdgeTo, g.EdgeLabel = flat.Make[heapgraph.ObjectID](room, room), flat.Make[heapgraph.LabelID](room, room)
	forEach(len(shards), func(_, i int) {
		sh := &shards[i]
		sh.to, sh.labels = g.EdgeTo[sh.offset:sh.offset], g.EdgeLabel[sh.offset:sh.offset]
		if sh.spans != nil {
			w.writeSpans(g, sh)
			return
		}
		for _, n := range w.nodes {
			o := n.object()
			g.FirstEdge[w.idOf(n)] = uint32(len(sh.to))
			w.writeObject(sh, w.idOf(n), &o, n.view)
		}
	})
	return shards, nil
}

// closeGaps moves the shards' edges together.
func closeGaps(g *heapgraph.Graph, shards []shard) {
	var edges uint32
	for _, sh := range shards {
		copy(g.EdgeTo[edges:], sh.to)
		copy(g.EdgeLabel[edges:], sh.labels)
		for id := sh.first; id < sh.end; id++ {
			g.FirstEdge[id] += edges
		}
		edges += uint32(len(sh.to))
	}
	g.FirstEdge[len(g.FirstEdge)-1] = edges
	g.EdgeTo, g.EdgeLabel = g.EdgeTo[:edges], g.EdgeLabel[:edges]
}

func (w *walker) writeSpans(g *heapgraph.Graph, sh *shard) {
	var done []byte
	for _, s := range sh.spans {
		firstEdges, sizes := g.FirstEdge[s.first:][:s.slots], g.Size[s.first:][:s.slots]
		size := uint32(min(s.slotBytes, heapgraph.Huge))
		for slot, state := range w.state[s.first:][:s.slots] {
			firstEdges[slot] = uint32(len(sh.to))
			if state == unreached { // garbage gets no size
				continue
			}
			if sizes[slot] = size; !s.noscan {
				var o object
				w.openInto(&o, s, uint32(slot))
				w.writeObject(sh, heapgraph.ObjectID(s.first)+heapgraph.ObjectID(slot), &o, w.views[state&^tentative])
			}
		}
		// The graph takes the copy's place in memory as it grows.
		if joined, ok := join(done, s.data); ok {
			done = joined
		} else if s.data != nil {
			discardMemory(done)
			done = s.data
		}
	}
	discardMemory(done)
}

func (w *walker) writeObject(sh *shard, id heapgraph.ObjectID, o *object, v *view) {
	for first := uint64(0); first < uint64(len(o.data))/wordSize; first += 64 {
		for set := o.bits(first); set != 0; set &= set - 1 {
			i := first + uint64(bits.TrailingZeros64(set))
			pointer := word(o.data, i)
			if pointer == 0 {
				continue
			}
			label, s := v.rest, v.slotAt(i)
			if s != nil {
				label = s.label
			}
			var to heapgraph.ObjectID
			if span, slot := w.heap.find(pointer); span != nil {
				to = heapgraph.ObjectID(span.first + slot)
				// Looking at the target is a cache miss, which its declared type mostly spares.
				if (s == nil || s.target == nil || s.target.owner != "") && w.views[w.state[to]&^tentative].owner != "" {
					label |= takenLast
				}
			} else if n := w.nodeAt(o.node, pointer); n != nil {
				to = w.idOf(n)
				// The slice that gave native memory its size is its holder.
				if n.space == heapgraph.SpaceNative && o.node == nil && (s == nil || s.kind != slotSlice || s.reserves) {
					label |= takenLast
				}
			} else {
				continue
			}
			if to != id {
				sh.to, sh.labels = append(sh.to, to), append(sh.labels, label)
			}
		}
	}
}

// nodeAt returns the node that an edge should lead to, or nil.
func (w *walker) nodeAt(from *node, pointer uint64) *node {
	if n := from.stackObject(pointer); n != nil {
		return n
	}
	if s := w.segmentAt(pointer); s != nil {
		if i := s.nodes[(pointer-s.Start)/wordSize]; i != 0 && !w.nodes[i-1].isRoot {
			return w.nodes[i-1]
		}
	} else if i := w.natives.find(pointer); i >= 0 {
		return w.nodes[w.firstNative+uint32(i)]
	}
	return nil
}

// addClasses turns the walk's state into classes, in place.
func (w *walker) addClasses(g *heapgraph.Graph) {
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
	g.Class, g.HugeSize = w.state, map[heapgraph.ObjectID]int64{}
	byView := make([]heapgraph.ClassID, len(w.views))
	for _, s := range w.heap.order {
		var untyped heapgraph.ClassID
		if s.slotBytes >= heapgraph.Huge && g.Class[s.first] != unreached {
			g.HugeSize[heapgraph.ObjectID(s.first)] = int64(s.slotBytes)
		}
		classes := g.Class[s.first:][:s.slots]
		for slot, state := range classes {
			if state &^= tentative; byView[state] != 0 || state == unreached {
				classes[slot] = byView[state]
			} else if v := w.views[state]; v.name != "" {
				byView[state] = classOf(heapgraph.Class{Name: v.name, Record: v.record})
				classes[slot] = byView[state]
			} else {
				if untyped == 0 {
					untyped = classOf(heapgraph.Class{Name: untypedName(s.slotBytes), Untyped: true})
				}
				classes[slot] = untyped
			}
		}
	}
	for _, n := range w.nodes {
		if g.Size[w.idOf(n)] = uint32(min(n.size, heapgraph.Huge)); n.size >= heapgraph.Huge {
			g.HugeSize[w.idOf(n)] = int64(n.size)
		}
		g.Class = append(g.Class, classOf(heapgraph.Class{Name: n.view.name, Space: n.space, Record: n.view.record, Untyped: n.view.name == ""}))
	}
}

func untypedName(size uint64) string {
	if size > maxSmallBytes {
		return "untyped large object"
	}
	return fmt.Sprintf("untyped %d B", size)
}
