// Package emit writes the objects of a finished walk as a [heapgraph.Graph].
package emit

import (
	"context"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/bigarray"
	"github.com/leakhunt/leakhunt/internal/base/halt"
	"github.com/leakhunt/leakhunt/internal/base/parallel"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/goheap/heapcopy"
	"github.com/leakhunt/leakhunt/internal/read/goheap/image"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/read/goheap/spans"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
)

// A writer writes a set as a graph.
type writer struct {
	*objects.Set
	ctx       context.Context
	checkRoom func(edges uint64) error
}

// Graph returns the graph of a set that has been walked. It uses up the copy
// of the heap. checkRoom can end it once the edges have been counted.
func Graph(ctx context.Context, all *objects.Set, checkRoom func(edges uint64) error) (*heapgraph.Graph, error) {
	return (&writer{all, ctx, checkRoom}).graph()
}

func (w *writer) graph() (*heapgraph.Graph, error) {
	g, roots := &heapgraph.Graph{}, w.classifyRoots()
	w.Roots = nil

	count := w.Heap.Slots + uint64(len(w.Nodes))
	g.FirstEdge = bigarray.Alloc[uint32](w.Pool, count+1, count+1)
	var shards []shard
	var err error
	parallel.Do(func() { shards, err = w.addEdges(g) }, func() { g.Roots = rankRoots(roots) })
	if err != nil {
		return nil, err
	}
	parallel.Do(func() { w.closeGaps(g, shards) }, func() { w.addClasses(g) })
	w.dropIdleRoots(g)
	g.Labels, g.Forms = w.Views.Labels.All, w.Views.FormList
	g.Describe = w.Views.Describe
	g.Identify = func(o heapgraph.ObjectID) uint32 {
		if uint64(o) >= w.Heap.Slots {
			return mem.Hash(0)
		}
		return mem.Hash(w.Heap.Address(uint32(o)))
	}
	w.Nodes, w.State = nil, nil
	return g, nil
}

// shardSpans is about a millisecond of work.
const shardSpans = 1024

// A shard is a run of objects whose edges one worker writes.
type shard struct {
	// spans is empty for the shard of the nodes.
	spans      []*spans.Span
	first, end uint64 // object ids
	// The edges start at offset, where there is room for all that were counted.
	offset uint64
	to     []heapgraph.ObjectID
	labels []heapgraph.LabelID
	_      [64]byte // keeps two workers off one cache line
}

func (w *writer) shards() (shards []shard, edges uint64) {
	for spans := range slices.Chunk(w.Heap.Order, shardSpans) {
		last := spans[len(spans)-1]
		shards = append(shards, shard{spans: spans, first: uint64(spans[0].First), end: uint64(last.First + last.Slots),
			offset: edges})
		for _, s := range spans {
			edges += s.Edges
		}
	}
	shards = append(shards, shard{first: w.Heap.Slots, end: w.Heap.Slots + uint64(len(w.Nodes)), offset: edges})
	for _, n := range w.Nodes {
		o := n.Object()
		o.AnyPointer(func(uint64) bool { edges++; return false })
	}
	return shards, edges
}

func (w *writer) addEdges(g *heapgraph.Graph) ([]shard, error) {
	shards, room := w.shards()
	if room > math.MaxUint32 {
		return nil, fmt.Errorf("%w: they have %s pointers", heapcopy.ErrTooManyObjects, units.Count(int64(room)))
	}
	if err := w.checkRoom(room); err != nil {
		return nil, err
	}
	g.EdgeTo, g.EdgeLabel = bigarray.Alloc[heapgraph.ObjectID](w.Pool, room, room), bigarray.Alloc[heapgraph.LabelID](w.Pool, room, room)
	parallel.ForEach(len(shards), func(_, i int) {
		halt.IfDone(w.ctx)
		sh := &shards[i]
		sh.to, sh.labels = g.EdgeTo[sh.offset:sh.offset], g.EdgeLabel[sh.offset:sh.offset]
		if sh.spans != nil {
			w.writeSpans(g, sh)
			return
		}
		for i, n := range w.Nodes {
			halt.Poll(w.ctx, i)
			o := n.Object()
			g.FirstEdge[w.IDOf(n)] = uint32(len(sh.to))
			w.writeObject(sh, w.IDOf(n), &o, n.View)
		}
	})
	return shards, nil
}

// closeGaps moves the shards' edges together.
func (w *writer) closeGaps(g *heapgraph.Graph, shards []shard) {
	var edges uint32
	for _, sh := range shards {
		halt.IfDone(w.ctx)
		if uint64(edges) != sh.offset {
			copy(g.EdgeTo[edges:], sh.to)
			copy(g.EdgeLabel[edges:], sh.labels)
		}
		for id := sh.first; id < sh.end; id++ {
			g.FirstEdge[id] += edges
		}
		edges += uint32(len(sh.to))
	}
	g.FirstEdge[len(g.FirstEdge)-1] = edges
	bigarray.Discard(g.EdgeTo[edges:])
	bigarray.Discard(g.EdgeLabel[edges:])
	g.EdgeTo, g.EdgeLabel = g.EdgeTo[:edges], g.EdgeLabel[:edges]
}

func (w *writer) writeSpans(g *heapgraph.Graph, sh *shard) {
	// Spans of small and of larger objects lie in different parts of the copy.
	var small, larger spent
	for _, s := range sh.spans {
		firstEdges := g.FirstEdge[s.First:][:s.Slots]
		for slot, state := range w.State[s.First:][:s.Slots] {
			if firstEdges[slot] = uint32(len(sh.to)); !s.Noscan && state != views.Unreached {
				var o objects.Object
				w.OpenInto(&o, s, uint32(slot))
				w.writeObject(sh, heapgraph.ObjectID(s.First)+heapgraph.ObjectID(slot), &o, w.Views.Of(state))
			}
		}
		if s.Bitmap != 0 {
			small.add(s.Data)
		} else if !s.Noscan {
			larger.add(s.Data)
		}
	}
	bigarray.Discard(small)
	bigarray.Discard(larger)
}

// spent is a part of the copy that has been written as edges. Giving it back
// lets the graph take the copy's place in memory as it grows.
type spent []byte

// spentBytes is how much is given back at a time.
const spentBytes = 4 << 20

func (s *spent) add(data []byte) {
	if joined, ok := image.Join(*s, data); ok && len(*s) < spentBytes {
		*s = joined
		return
	}
	bigarray.Discard(*s)
	*s = data
}

func (w *writer) writeObject(sh *shard, id heapgraph.ObjectID, o *objects.Object, v *views.View) {
	for first := uint64(0); first < uint64(len(o.Data))/mem.WordSize; first += 64 {
		if at := first * mem.WordSize; at%spentBytes == 0 && at > 0 && o.Node == nil { // within a huge array
			halt.IfDone(w.ctx)
			bigarray.Discard(o.Data[at-spentBytes : at])
		}
		for set := o.Bits(first); set != 0; set &= set - 1 {
			i := first + uint64(bits.TrailingZeros64(set))
			pointer := mem.Word(o.Data, i)
			if pointer == 0 {
				continue
			}
			label, s := v.Rest, v.SlotAt(i)
			if s != nil {
				label = s.Label
			}
			var to heapgraph.ObjectID
			if span, slot := w.Heap.Find(pointer); span != nil {
				to = heapgraph.ObjectID(span.First + slot)
				// The runtime's bookkeeping makes a poor holder. Checking the target's view is
				// a cache miss, so it is done only if the declared type leaves that open.
				if (s == nil || s.Target == nil || s.Target.Owner != "") && w.Views.Of(w.State[to]).Owner != "" {
					label |= views.TakenLast
				}
			} else if n := w.NodeAt(o.Node, pointer); n != nil {
				to = w.IDOf(n)
				// The slice that gave native memory its size is its holder.
				if n.Space == heapgraph.SpaceNative && o.Node == nil && (s == nil || s.Kind != views.SlotSlice || s.Reserves) {
					label |= views.TakenLast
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
