package goheap

import (
	"sort"
	"strconv"

	"github.com/leakhunt/leakhunt/internal/goheap/gobin"
	"github.com/leakhunt/leakhunt/internal/heapgraph"
	"github.com/leakhunt/leakhunt/profile"
)

// A node is an object outside the heap: a variable, a stack or native memory.
type node struct {
	index uint32
	space heapgraph.Space
	// runtime is set for the runtime's own variables.
	runtime bool
	// isRoot is set for a global, which needs no edge to it.
	isRoot bool
	// sure is set once view is final.
	sure bool
	// claimed is set for static memory that only a typed pointer has revealed.
	claimed bool

	addr   uint64
	data   []byte
	mask   []byte
	maskAt uint64
	// size is that of a stack or of native memory.
	size uint64
	view *view
	// owner is the goroutine of a variable on a stack.
	owner *goroutine
	// named is the type of a struct that is known by name only.
	named *gobin.Type
}

func (n *node) object() object { return object{data: n.data, mask: n.mask, maskAt: n.maskAt, node: n} }

// stackObject returns the variable on n's stack that a pointer leads into, or
// nil. The receiver may be nil.
func (n *node) stackObject(pointer uint64) *node {
	if n == nil || n.owner == nil || !n.owner.stack.Contains(pointer) {
		return nil
	}
	objects := n.owner.objects
	i := sort.Search(len(objects), func(i int) bool { return objects[i].addr > pointer }) - 1
	if i < 0 || pointer-objects[i].addr >= uint64(len(objects[i].data)) {
		return nil
	}
	return objects[i]
}

// addNode adds a node, which is scanned later if it has data.
func (w *walker) addNode(n node) *node {
	const slabNodes = 1024
	if len(w.slab) == cap(w.slab) {
		w.slab = make([]node, 0, slabNodes)
	}
	n.index = uint32(len(w.nodes))
	w.slab = append(w.slab, n)
	w.nodes = push(w.nodes, &w.slab[len(w.slab)-1])
	if n.sure {
		w.typed = push(w.typed, ref{slot: n.index})
	} else if n.data != nil {
		w.pending = push(w.pending, ref{slot: n.index})
	}
	return w.nodes[n.index]
}

func (w *walker) idOf(n *node) heapgraph.ObjectID {
	return heapgraph.ObjectID(w.heap.slots) + heapgraph.ObjectID(n.index)
}

// typeNode gives a variable the view of a pointer to its start, if that fits.
func (w *walker) typeNode(n *node, v *view, extent uint64) {
	size := uint64(len(n.data))
	if n.sure || n.view == v {
		return
	}
	if v.vague && v.size == 0 {
		n.named = v.typ
		return
	}
	if v.size == 0 || v.size > size || !v.trusted && (extent != size || !n.bitsAgree(v)) {
		return
	}
	if n.sure = !v.vague; n.sure || n.view == w.untyped || n.view == w.variable {
		n.view = v
		w.typed = append(w.typed, ref{slot: n.index})
	}
}

func (n *node) bitsAgree(v *view) bool {
	o := n.object()
	return v.hasPointers && o.bits(0) == v.ready().bits&lowBits(uint64(len(n.data))/wordSize)
}

// settleNode scans a variable that no typed pointer leads to.
func (w *walker) settleNode(r ref) {
	n := w.nodes[r.slot]
	if n.sure {
		return
	}
	if o := n.object(); n.owner != nil && len(n.data) > wordSize {
		if v := w.recogniseObject(&o); v != nil {
			n.view, n.sure = v, !v.vague
		}
	}
	w.scan(r)
}

// From these sizes on, an untyped variable is more likely an array than a
// struct, even if a method has been called on it.
const maxAnonymousWords, maxNamedWords = 64, 1024

// looksLikeArray reports whether an untyped variable is very long, or long and
// with pointer bits that repeat.
func (o *object) looksLikeArray() bool {
	const minWords, maxPeriod = 16, 4
	words, set := uint64(len(o.data))/wordSize, o.bits(0)
	for period := uint64(1); words >= minWords && period <= maxPeriod; period++ {
		if words > maxAnonymousWords || set != 0 && (set>>period^set)&lowBits(words-period) == 0 {
			return true
		}
	}
	return false
}

// anonymous returns the view of a struct whose fields are known only by their offsets.
func (w *walker) anonymous(owner string, named *gobin.Type, o *object) *view {
	words := uint64(len(o.data)) / wordSize
	if o.looksLikeArray() && (named == nil || words > maxNamedWords) {
		return w.elements
	}
	if named != nil {
		owner = w.mention(named)
	}
	return w.memo(viewKey{role: "anonymous " + owner, number: words}, func() view {
		v := view{name: owner, size: words * wordSize, record: true, slots: make([]*slot, words)}
		for i := range words {
			p := w.inside(place{view: &v}, i*wordSize, offsetStep(owner, i*wordSize))
			p.put(slot{})
			p.measure(gauge{kind: gaugeGuess})
		}
		return v
	})
}

func offsetStep(owner string, offset uint64) profile.Step {
	return profile.Step{Kind: profile.StepField, Owner: owner, Name: "field+" + strconv.FormatUint(offset, 10)}
}

// A root is a heapgraph.Root whose rank is still to be worked out.
type root struct {
	object heapgraph.ObjectID
	label  heapgraph.LabelID
	tier   tier
	// node, owner and depth are set for a variable on a stack. The outermost
	// frame has depth 0.
	node  *node
	owner *goroutine
	depth uint32
	// fleeting is set for a word that is a root only while its goroutine runs.
	fleeting bool
}

// A tier is the first key of a root's rank. It makes the same field the holder
// in every snapshot, whichever locals happen to point there too.
type tier uint8

const (
	tierGlobal  tier = iota
	tierRecord       // a stack variable that is, or points at, a named struct or a closure
	tierBare         // any other stack variable
	tierPassing      // a variable of one of the runtime's functions
	tierOwned        // timers and pools
	tierRuntime
)

func (w *walker) runtimeLabel(name string) heapgraph.LabelID {
	if name == rootPools {
		return w.labels.extend(0, profile.Step{Kind: profile.StepWeak, Name: name})
	}
	return w.labels.extend(0, profile.Step{Kind: profile.StepRuntime, Name: name})
}

// addRuntimeRoot roots the target of a pointer, if it is in the heap.
func (w *walker) addRuntimeRoot(name string, pointer uint64) {
	if s, slot := w.heap.find(pointer); s != nil {
		w.point(nil, pointer, w.untyped, 0)
		w.roots = append(w.roots, root{object: heapgraph.ObjectID(s.first + slot), label: w.runtimeLabel(name), tier: tierRuntime})
	}
}
