// Package objects holds what the steps after the copy share: every object of one snapshot,
// in the heap or outside it, with its view, and the roots.
package objects

import (
	"github.com/leakhunt/leakhunt/internal/base/bigarray"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/heapcopy"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/spans"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A Set is every object of one snapshot, and what is known of it so far. The walk
// fills it in, and the later steps read it.
type Set struct {
	Copy   *heapcopy.Copy
	Heap   *spans.Heap
	Binary *gobin.Binary
	Views  *views.Catalog
	// Pool holds the large arrays of the set, and of the graph that it becomes.
	Pool *bigarray.Pool

	// State has each heap object's view, by id.
	State []views.ID
	// Nodes get their ids after the heap's.
	Nodes   []*Node
	Roots   []Root
	Globals [2]Segment
	Stacks  []Goroutine
	// Natives is the off-heap memory that slices point at.
	Natives mem.RangeSet
	// ClassViews has the view of each of the graph's classes of heap objects, once there is a graph.
	ClassViews []*views.View
	// UnreadBytes is the size of the objects whose pointer bits could not be found.
	UnreadBytes uint64

	// slab is where the next nodes go.
	slab        []Node
	firstNative uint32
	headers     map[uint64]*Header
}

// NewSet returns the objects of a copy, all unreached.
func NewSet(c *heapcopy.Copy, types *views.Catalog, pool *bigarray.Pool) *Set {
	const typicalGlobals, typicalVariables = 1 << 15, 8
	nodes := typicalGlobals + typicalVariables*uint64(len(c.Goroutines))
	all := &Set{
		Copy: c, Heap: &c.Heap, Binary: c.Binary, Views: types, Pool: pool, headers: map[uint64]*Header{},
		State: bigarray.Alloc[views.ID](pool, c.Heap.Slots, c.Heap.Slots+c.Heap.Slots/8+nodes), Roots: make([]Root, 0, nodes),
		Stacks: make([]Goroutine, len(c.Goroutines)),
	}
	for i := range c.Globals {
		words := c.Globals[i].Size()/mem.WordSize + 1
		all.Globals[i] = Segment{Section: &c.Globals[i], Nodes: bigarray.Alloc[uint32](pool, words, words)}
	}
	for i := range c.Goroutines {
		all.Stacks[i].Stack = &c.Goroutines[i]
	}
	return all
}

// A Goroutine is a stack with what has been found out about it.
type Goroutine struct {
	*heapcopy.Stack
	// Name is that of the function that it runs. EntryName is the full name of
	// the one that its go statement called, if the binary tells.
	Name, EntryName string
	// System is set for the runtime's own goroutines.
	System bool
	State  snapshot.State
	// Objects are the live variables whose address is taken, in order.
	Objects []*Node
}

// A Ref is a heap object, or with a nil span the node of that index.
type Ref struct {
	Span *spans.Span
	Slot uint32
}

// A Header is the type that the allocator stored with a larger object.
type Header struct {
	Type *gobin.Type
	// mask has the type's bits and enough repeats to read 64 from any of them.
	mask []byte
}

// HeaderOf returns an object's header, or nil. Once it has been called for an
// object, it is safe for concurrent use with that object.
func (set *Set) HeaderOf(s *spans.Span, slot uint32) *Header {
	addr := s.TypeWord(slot)
	if addr == 0 {
		return nil
	}
	h, ok := set.headers[addr]
	if !ok {
		if t := set.Binary.TypeAt(addr); t != nil && t.HasPointers && t.Size <= s.Room() {
			period, mask := t.Size/mem.WordSize, t.Mask()
			h = &Header{Type: t, mask: append(make([]byte, 0, len(mask)+16), mask...)[:len(mask)+16]}
			for i := period; i < period+64; i++ {
				h.mask[i/8] |= h.mask[(i-period)/8] >> ((i - period) % 8) & 1 << (i % 8)
			}
		}
		set.headers[addr] = h
	}
	return h
}

// Open returns a heap object that may have pointers.
func (set *Set) Open(s *spans.Span, slot uint32) (o Object) {
	set.OpenInto(&o, s, slot)
	return o
}

// OpenInto fills in a zero object. It is for the loops over the whole heap,
// where the copying of Open's result would show.
func (set *Set) OpenInto(o *Object, s *spans.Span, slot uint32) {
	o.Data, o.Size = s.ObjectData(slot), s.Room()
	if s.Bitmap != 0 {
		o.Mask, o.MaskAt = s.PointerBits(), uint64(slot)*s.SlotBytes/mem.WordSize
	} else if h := set.HeaderOf(s, slot); h != nil {
		o.Mask, o.period = h.mask, h.Type.Size/mem.WordSize
	}
}

// Neighbour returns the word that lies delta words from word i of an object. A
// variable's node may be narrower than the variable.
func (set *Set) Neighbour(o *Object, i uint64, delta int) uint64 {
	i += uint64(delta)
	if o.Node == nil {
		return mem.Word(o.Data, i)
	}
	addr := o.Node.Addr + i*mem.WordSize
	if o.Node.Owner != nil {
		return o.Node.Owner.Word(addr)
	}
	if s := set.SegmentAt(addr); s != nil {
		return gobin.Word(s.Data, addr-s.Start)
	}
	return 0
}
