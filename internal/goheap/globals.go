package goheap

import (
	"fmt"
	"iter"
	"math/bits"
	"slices"
	"sort"
	"strings"

	"github.com/leakhunt/leakhunt/internal/goheap/gobin"
	"github.com/leakhunt/leakhunt/internal/heapgraph"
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
	s := segment{Range: r, data: make([]byte, r.Size()), mask: mask, nodes: make([]uint32, r.Size()/wordSize+1)}
	clear(s.data) // takes the page faults before the pause
	return s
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
	for i := range uint64(len(n.data)) / wordSize {
		s.nodes[n.maskAt+i] = added.index + 1
	}
	return added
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
		n, name := s.node(g.Addr, size), gobin.ShortName(g.Name)
		if known(t) {
			n.view, n.sure = w.viewOf(t), true
		} else if o := n.object(); size <= 3*wordSize && bits.OnesCount64(o.bits(0)) == 1 {
			n.view = w.lone(o.bits(0))
		} else {
			n.view = w.anonymous(name, nil, size/wordSize)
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
	n.view, n.sure = v, true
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

var staticData = profile.Step{Kind: profile.StepGlobal, Name: "static data"}

func firstUse(uses []gobin.Use, addr uint64) int {
	return sort.Search(len(uses), func(i int) bool { return uses[i].Addr >= addr })
}

// usedBy names a stripped global after a function that uses it. The globals of
// one function are numbered by address, whether they are set or not.
func (w *walker) usedBy(use int) profile.Step {
	uses := w.binary.Uses()
	if w.ordinals == nil {
		w.ordinals = make([]int, len(uses))
		counts := map[string]int{}
		for i, u := range uses {
			if s := w.segmentAt(u.Addr); s != nil && (u.Address || bitsAt(s.mask, (u.Addr-s.Start)/wordSize)&1 != 0) {
				counts[u.Function]++
			}
			w.ordinals[i] = counts[u.Function]
		}
	}
	name := "global used by " + gobin.ShortName(uses[use].Function)
	if w.ordinals[use] > 1 {
		name += fmt.Sprintf(" (%d)", w.ordinals[use])
	}
	return profile.Step{Kind: profile.StepGlobal, Name: name}
}

// guessGlobals follows the pointers that belong to no known global. They get
// their nodes last, when no struct is left to claim them.
func (w *walker) guessGlobals() {
	for i := range w.globals {
		s := &w.globals[i]
		for addr, pointer := range s.pointers() {
			n := s.node(addr, wordSize)
			n.runtime = true // keeps it from adding native memory before it has a name
			o := n.object()
			w.guess(&o, 0, pointer)
			w.scanTyped()
		}
	}
}

// A start is where a global or a literal is known to begin.
type start struct {
	addr uint64
	// use indexes the code's uses, or is -1.
	use int
	// referrer is the address of a global pointer to it, or zero.
	referrer uint64
}

// starts lists, by address, what code refers to and what other globals point at.
func (w *walker) starts() []start {
	referrers := map[uint64]uint64{}
	for i := range w.globals {
		for addr, pointer := range w.globals[i].pointers() {
			if w.binary.Data.Contains(pointer) && referrers[pointer] == 0 {
				referrers[pointer] = addr
			}
		}
	}
	var starts []start
	for i, use := range w.binary.Uses() {
		if !use.Initial || w.binary.BSS.Contains(use.Addr) { // in Data, it may be filling in a literal
			starts = append(starts, start{addr: use.Addr, use: i})
			delete(referrers, use.Addr)
		}
	}
	for addr, referrer := range referrers {
		starts = append(starts, start{addr: addr, use: -1, referrer: referrer})
	}
	sort.Slice(starts, func(i, j int) bool { return starts[i].addr < starts[j].addr })
	return starts
}

// startBefore returns the index of the last start at or before addr, or -1.
func startBefore(starts []start, addr uint64) int {
	return sort.Search(len(starts), func(i int) bool { return starts[i].addr > addr }) - 1
}

// origin returns the use by which a start is named, or -1.
func origin(starts []start, i int) int {
	const maxHops = 4
	for range maxHops {
		if i < 0 {
			break
		}
		if starts[i].use >= 0 {
			return starts[i].use
		}
		i = startBefore(starts, starts[i].referrer)
	}
	return -1
}

// inferGlobals looks for structs where an address is taken.
func (w *walker) inferGlobals() {
	starts, uses := w.starts(), w.binary.Uses()
	whole := slices.DeleteFunc(slices.Clone(starts), func(st start) bool { return st.use >= 0 && !uses[st.use].Address })
	for i, st := range whole {
		s, use := w.segmentAt(st.addr), origin(starts, startBefore(starts, st.addr))
		if s == nil || use < 0 || gobin.InRuntime(uses[use].Function) || !s.isFree(st.addr, wordSize) {
			continue
		}
		size := min(s.End-st.addr, maxBitmapBytes) &^ (wordSize - 1)
		// A struct's methods may take the address of a field, but then the
		// struct's own pointer is a literal's.
		for _, next := range whole[i+1 : min(len(whole), i+maxAnonymousWords)] {
			if next.use < 0 || st.use < 0 {
				size = min(size, next.addr-st.addr) &^ (wordSize - 1)
				break
			}
		}
		n := s.node(st.addr, size)
		o := n.object()
		if !w.pointsIntoHeap(&o) {
			continue
		}
		if v := w.inferOutside(w.prefixCandidates(size, o.bits(0)), &o, uses[use].Function); v != nil {
			w.claim(s, st.addr, v, v.size)
			w.settle()
		}
	}
}

func (w *walker) pointsIntoHeap(o *object) bool {
	for set := o.bits(0); set != 0; set &= set - 1 {
		if w.heap.spanAt(word(o.data, uint64(bits.TrailingZeros64(set)))) != nil {
			return true
		}
	}
	return false
}

// prefixCandidates returns the structs of up to size bytes whose pointer bits start the given ones.
func (w *walker) prefixCandidates(size, pointerBits uint64) []*view {
	var views []*view
	for words := uint64(1); words <= size/wordSize; words++ {
		views = append(views, w.exactCandidates(words*wordSize, pointerBits&lowBits(words))...)
	}
	return views
}

func (w *walker) exactCandidates(size, pointerBits uint64) []*view {
	key := shapeKey{size + 2, pointerBits} // no size class has this size
	if w.shapes[key] == nil {
		w.shapes[key] = &shape{candidates: w.candidates(size-1, size, pointerBits)}
	}
	return w.shapes[key].candidates
}

// addOtherGlobals makes a root of each pointer that is still in no node.
func (w *walker) addOtherGlobals() {
	starts, uses := w.starts(), w.binary.Uses()
	for i := range w.globals {
		s := &w.globals[i]
		for addr := range s.pointers() {
			at := startBefore(starts, addr)
			use, steps, function := origin(starts, at), []profile.Step{staticData}, ""
			n := s.node(addr, wordSize)
			n.view = w.variable
			if use >= 0 {
				steps[0], function = w.usedBy(use), uses[use].Function
				end := s.End
				if at+1 < len(starts) {
					end = min(end, starts[at+1].addr)
				}
				switch offset := addr - starts[at].addr; {
				case end-starts[at].addr > maxAnonymousWords*wordSize && offset > 2*wordSize:
					n = s.node(addr, s.freeFrom(addr, end))
					n.view = w.elements
				case offset > wordSize || starts[at].use < 0:
					steps = append(steps, offsetStep(steps[0].Name, offset))
				}
			}
			w.addGlobalRoot(w.addStatic(s, n), function, steps...)
		}
	}
}

// freeFrom returns how many bytes from addr on, up to end, are in no node.
func (s *segment) freeFrom(addr, end uint64) uint64 {
	size := uint64(wordSize)
	for addr+size+wordSize <= end && s.nodes[(addr+size-s.Start)/wordSize] == 0 {
		size += wordSize
	}
	return size
}
