package goheap

import (
	"iter"
	"math/bits"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/goheap/gobin"
	"github.com/leakhunt/leakhunt/internal/heapgraph"
	"github.com/leakhunt/leakhunt/internal/symbol"
	"github.com/leakhunt/leakhunt/profile"
)

// A segment is the copy of Data or BSS.
type segment struct {
	Range
	data, mask []byte
	// nodes has, for each word, one more than the index of its node.
	nodes []uint32
}

func newSegment(r Range, mask []byte) segment {
	return segment{Range: r, data: touched[byte](r.Size())[:r.Size()], mask: mask, nodes: make([]uint32, r.Size()/wordSize+1)}
}

func (w *walker) segmentAt(addr uint64) *segment {
	for i := range w.globals {
		if w.globals[i].Contains(addr) {
			return &w.globals[i]
		}
	}
	return nil
}

func (s *segment) node(addr, size uint64) node {
	offset := addr - s.Start
	return node{space: heapgraph.SpaceStatic, addr: addr, data: s.data[offset:][:size], mask: s.mask, maskAt: offset / wordSize}
}

// isFree reports whether size bytes at addr are in the segment and in no node.
func (s *segment) isFree(addr, size uint64) bool {
	offset := addr - s.Start
	return offset%wordSize == 0 && size%wordSize == 0 && size > 0 && size <= s.End-addr &&
		!slices.ContainsFunc(s.nodes[offset/wordSize:][:size/wordSize], func(n uint32) bool { return n != 0 })
}

// pointers yields the address and value of the pointers that are in no node.
func (s *segment) pointers() iter.Seq2[uint64, uint64] {
	return func(yield func(addr, pointer uint64) bool) {
		all := object{data: s.data, mask: s.mask}
		for first := uint64(0); first < s.Size()/wordSize; first += 64 {
			for set := all.bits(first); set != 0; set &= set - 1 {
				i := first + uint64(bits.TrailingZeros64(set))
				if pointer := word(s.data, i); pointer != 0 && s.nodes[i] == 0 && !yield(s.Start+i*wordSize, pointer) {
					return
				}
			}
		}
	}
}

func (w *walker) addStatic(s *segment, n node) *node {
	added := w.addNode(n)
	s.assign(added)
	return added
}

func (s *segment) assign(n *node) {
	for i := range uint64(len(n.data)) / wordSize {
		s.nodes[n.maskAt+i] = n.index + 1
	}
}

// addGlobalRoot roots a global. Its full name, or its user's, may show that it
// is the runtime's.
func (w *walker) addGlobalRoot(n *node, fullName string, steps ...profile.Step) {
	r := root{object: w.idOf(n)}
	if owner := runtimeOwner(fullName); owner != "" {
		r.label, r.tier, n.runtime = w.runtimeLabel(owner), tierRuntime, true
	} else {
		r.label = w.labels.extend(0, steps...)
	}
	n.isRoot = true
	w.roots = append(w.roots, r)
}

func runtimeOwner(name string) string {
	switch {
	case gobin.InRuntime(name):
		return rootRuntime
	case name == "sync.allPools", name == "sync.oldPools", name == "sync.poolCleanup", strings.HasPrefix(name, "sync.(*Pool)."):
		return rootPools
	default:
		return ""
	}
}

// addGlobals adds the globals that have names and are not all zero.
func (w *walker) addGlobals() {
	for _, g := range w.debug.Globals() {
		s, t, size := w.segmentAt(g.Addr), w.debug.TypeOf(g), g.Size
		if t != nil {
			size = t.Size
		}
		if s == nil || !s.isFree(g.Addr, size) {
			continue
		}
		n, name := s.node(g.Addr, size), symbol.Short(g.Name)
		if known(t) {
			n.view, n.sure = w.viewOf(t), true
		} else if o := n.object(); size <= 3*wordSize && bits.OnesCount64(o.bits(0)) == 1 {
			n.view = w.lone(o.bits(0))
		} else {
			n.view = w.anonymous(name, nil, &o)
		}
		w.addGlobalRoot(w.addStatic(s, n), g.Name, profile.Step{Kind: profile.StepGlobal, Name: name})
	}
}

// lone returns the view of an untyped variable with one pointer.
func (w *walker) lone(pointerBits uint64) *view {
	if pointerBits == 1 {
		return w.variable
	}
	return w.memo(viewKey{role: "interface"}, func() view { return view{size: wordSize, vague: true} })
}

// claim makes a node of the nameless static memory that a typed pointer leads to.
func (w *walker) claim(s *segment, addr uint64, v *view, extent uint64) {
	w.releaseParts(s, addr, v, extent)
	if i := s.nodes[(addr-s.Start)/wordSize]; i != 0 {
		if n := w.nodes[i-1]; n.addr == addr && !v.vague {
			w.typeNode(n, v, extent)
		}
		return
	}
	if v.trusted || v.vague || extent < v.size || !s.isFree(addr, extent) {
		return
	}
	n := s.node(addr, extent)
	if !n.bitsAgree(v) {
		return
	}
	n.view, n.sure, n.claimed = v, true, true
	added := w.addStatic(s, n)
	uses := w.binary.Uses()
	for i := firstUse(uses, addr); i < len(uses) && uses[i].Addr < addr+extent; i++ {
		if !uses[i].Initial {
			w.addGlobalRoot(added, uses[i].Function, w.usedBy(i))
			return
		}
	}
	// The compiler laid out a literal here. It lives by itself, but the variable
	// that points at it makes the better path.
	w.roots = append(w.roots, root{object: w.idOf(added), label: w.labels.extend(0, staticData) | takenLast, tier: tierRuntime})
}

// releaseParts gives up the nodes that were claimed for a struct's fields before
// a pointer to the whole struct was found.
func (w *walker) releaseParts(s *segment, addr uint64, v *view, extent uint64) {
	if v.repeat || v.trusted || v.vague || extent != v.size || extent > s.End-addr || (addr|extent)%wordSize != 0 {
		return
	}
	words := s.nodes[(addr-s.Start)/wordSize:][:extent/wordSize]
	for _, i := range words {
		if i == 0 {
			continue
		}
		n := w.nodes[i-1]
		size := uint64(len(n.data))
		if !n.claimed || n.addr < addr || n.view.typ == v.typ || n.addr+size > addr+extent || !contains(v.typ, n.addr-addr, n.view.typ) {
			return
		}
	}
	if whole := s.node(addr, extent); !whole.bitsAgree(v) {
		return
	}
	for _, i := range words {
		if i != 0 {
			w.nodes[i-1].data, w.nodes[i-1].view = nil, w.untyped
		}
	}
	clear(words)
}
