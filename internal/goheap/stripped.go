package goheap

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"sort"

	"github.com/leakhunt/leakhunt/internal/goheap/gobin"
	"github.com/leakhunt/leakhunt/internal/symbol"
	"github.com/leakhunt/leakhunt/profile"
)

// staticData is the root of static memory that no code is known to use.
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
	name := "global used by " + symbol.Short(uses[use].Function)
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
			if w.binary.Data.Contains(addr) && w.segmentAt(pointer) != nil && referrers[pointer] == 0 {
				referrers[pointer] = addr
			}
		}
	}
	var all []start
	uses := w.binary.Uses()
	for i, use := range uses {
		if !use.Initial {
			delete(referrers, use.Addr)
		}
		if referrers[use.Addr] == 0 {
			all = append(all, start{addr: use.Addr, use: i})
		}
	}
	for addr, referrer := range referrers {
		all = append(all, start{addr: addr, use: -1, referrer: referrer})
	}
	slices.SortFunc(all, func(a, b start) int { return cmp.Compare(a.addr, b.addr) })
	// Initialisation fills in the fields of a literal one by one.
	starts := all[:0]
	for _, st := range all {
		n := len(starts) - 1
		if st.use < 0 || !uses[st.use].Initial || n < 0 || starts[n].use >= 0 || st.addr-starts[n].addr >= maxAnonymousWords*wordSize {
			starts = append(starts, st)
		}
	}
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
			n := s.node(addr, wordSize)
			n.view = w.variable
			at := startBefore(starts, addr)
			use := origin(starts, at)
			// Code that only loads a word says nothing of what follows that word.
			spreads := use >= 0 && (starts[at].use < 0 || uses[use].Address)
			if use < 0 || !s.Contains(starts[at].addr) || !spreads && addr-starts[at].addr > wordSize {
				w.addGlobalRoot(w.addStatic(s, n), "", staticData)
				continue
			}
			steps, first, end := []profile.Step{w.usedBy(use)}, starts[at].addr, s.End
			if at+1 < len(starts) {
				end = min(end, starts[at+1].addr)
			}
			whole := s.node(first, end-first)
			if o := whole.object(); spreads && o.looksLikeArray() {
				n = s.node(addr, s.freeFrom(addr, end))
				n.view = w.elements
			} else if spreads && bits.OnesCount64(o.bits(0)) > 1 {
				steps = append(steps, offsetStep(steps[0].Name, addr-first))
			}
			w.addGlobalRoot(w.addStatic(s, n), uses[use].Function, steps...)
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
