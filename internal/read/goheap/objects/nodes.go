package objects

import (
	"cmp"
	"slices"
	"sort"

	"github.com/leakhunt/leakhunt/internal/base/bigarray"
	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
)

// A Node is an object outside the heap: a variable, a stack or native memory.
type Node struct {
	Index uint32
	Space heapgraph.Space
	// Runtime is set for the runtime's own variables.
	Runtime bool
	// IsRoot is set for a global, which needs no edge to it.
	IsRoot bool
	// Sure is set once View is final.
	Sure bool
	// Claimed is set for static memory that only a typed pointer has revealed.
	Claimed bool

	Addr   uint64
	Data   []byte
	Mask   []byte
	MaskAt uint64
	// Size is that of a stack or of native memory.
	Size uint64
	View *views.View
	// Owner is the goroutine of a variable on a stack.
	Owner *Goroutine
	// Named is the type of a struct that is known by name only.
	Named *gobin.Type
}

// Object returns the node's memory and pointer bits.
func (n *Node) Object() Object {
	return Object{Data: n.Data, Size: uint64(len(n.Data)), Mask: n.Mask, MaskAt: n.MaskAt, Node: n}
}

// StackObject returns the variable on n's stack that a pointer leads into, or
// nil. The receiver may be nil.
func (n *Node) StackObject(pointer uint64) *Node {
	if n == nil || n.Owner == nil || !n.Owner.Extent.Contains(pointer) {
		return nil
	}
	objects := n.Owner.Objects
	i := sort.Search(len(objects), func(i int) bool { return objects[i].Addr > pointer }) - 1
	if i < 0 || pointer-objects[i].Addr >= uint64(len(objects[i].Data)) {
		return nil
	}
	return objects[i]
}

// BitsAgree reports whether the node has pointers just where a view says.
func (n *Node) BitsAgree(v *views.View) bool {
	o := n.Object()
	return v.HasPointers && o.Bits(0) == v.Ready().Bits&mem.LowBits(uint64(len(n.Data))/mem.WordSize)
}

// NewNode gives a node its place and its id.
func (set *Set) NewNode(n Node) *Node {
	const slabNodes = 1024
	if len(set.slab) == cap(set.slab) {
		set.slab = make([]Node, 0, slabNodes)
	}
	n.Index = uint32(len(set.Nodes))
	set.slab = append(set.slab, n)
	set.Nodes = bigarray.Push(set.Nodes, &set.slab[len(set.slab)-1])
	return set.Nodes[n.Index]
}

// IDOf returns a node's id in the graph.
func (set *Set) IDOf(n *Node) heapgraph.ObjectID {
	return heapgraph.ObjectID(set.Heap.Slots) + heapgraph.ObjectID(n.Index)
}

// NodeOf is the reverse of IDOf. It returns nil for an object of the heap.
func (set *Set) NodeOf(id heapgraph.ObjectID) *Node {
	if uint64(id) < set.Heap.Slots {
		return nil
	}
	return set.Nodes[uint64(id)-set.Heap.Slots]
}

// NodeAt returns the node that an edge should lead to, or nil.
func (set *Set) NodeAt(from *Node, pointer uint64) *Node {
	if n := from.StackObject(pointer); n != nil {
		return n
	}
	if s := set.SegmentAt(pointer); s != nil {
		if i := s.Nodes[(pointer-s.Start)/mem.WordSize]; i != 0 && !set.Nodes[i-1].IsRoot {
			return set.Nodes[i-1]
		}
	} else if i := set.Natives.Find(pointer); i >= 0 && set.firstNative != 0 {
		return set.Nodes[set.firstNative+uint32(i)]
	}
	return nil
}

// AddNative notes memory outside Go's that a slice points at. A mapped file is
// the kernel's to evict, and a read-only mapping is not the program's to fill: both are left out.
func (set *Set) AddNative(from *Node, start, size uint64) {
	if size > 0 && (from == nil || !from.Runtime) && set.Copy.Fileless.Holds(start, size) {
		set.Natives = append(set.Natives, addrspace.Range{Start: start, End: start + size})
	}
}

// AddNativeNodes makes one node of each range of native memory, however many
// slices overlap in it.
func (set *Set) AddNativeNodes() {
	slices.SortFunc(set.Natives, func(a, b addrspace.Range) int { return cmp.Compare(a.Start, b.Start) })
	merged := set.Natives[:0]
	for _, r := range set.Natives {
		if n := len(merged) - 1; n >= 0 && r.Start < merged[n].End {
			merged[n].End = max(merged[n].End, r.End)
		} else {
			merged = append(merged, r)
		}
	}
	set.Natives, set.firstNative = merged, uint32(len(set.Nodes))
	v := set.Views.Native
	for _, r := range merged {
		set.NewNode(Node{Space: heapgraph.SpaceNative, Size: r.Size(), View: v})
	}
}

// A Root is a heapgraph.Root whose rank is still to be worked out. It has no pointers, so that
// the collector skips them: each goroutine brings tens.
type Root struct {
	Object heapgraph.ObjectID
	Label  heapgraph.LabelID
	// Depth is set for a variable on a stack. The outermost frame has depth 0.
	Depth uint32
	Tier  Tier
	// Fleeting is set for a word that is a root only while its goroutine runs.
	Fleeting bool
}

// A Tier is the first key of a root's rank. It makes the same field the holder
// in every snapshot, whichever locals happen to point there too.
type Tier uint8

// The tiers, from the best holder to the worst.
const (
	TierGlobal  Tier = iota
	TierRecord       // a stack variable that is, or points at, a named struct or a closure
	TierBare         // any other stack variable
	TierPassing      // a variable of one of the runtime's functions
	TierTimer
	TierRuntime
)
