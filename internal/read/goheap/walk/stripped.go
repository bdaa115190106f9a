package walk

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"sort"

	"github.com/leakhunt/leakhunt/internal/base/bigarray"
	"github.com/leakhunt/leakhunt/internal/base/halt"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/read/goheap/spans"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// staticData is the root of static memory that no code is known to use.
var staticData = snapshot.Step{Kind: snapshot.StepGlobal, Name: "static data"}

func firstUse(uses []gobin.Use, addr uint64) int {
	return sort.Search(len(uses), func(i int) bool { return uses[i].Addr >= addr })
}

// usedBy names a stripped global after a function that uses it. The globals of
// one function are numbered by address, whether they are set or not.
func (gr *globalRoots) usedBy(use int) snapshot.Step {
	uses := gr.Binary.Uses()
	if gr.ordinals == nil {
		gr.ordinals, gr.standIns = make([]int, len(uses)), make([]string, len(uses))
		counts := map[string]int{}
		for i, u := range uses {
			if s := gr.SegmentAt(u.Addr); s != nil && (u.Address || mem.BitsAt(s.Mask, (u.Addr-s.Start)/mem.WordSize)&1 != 0) {
				counts[u.Function]++
			}
			gr.ordinals[i] = counts[u.Function]
		}
	}
	if gr.standIns[use] == "" {
		gr.standIns[use] = "global used by " + symbol.Short(uses[use].Function)
		if gr.ordinals[use] > 1 {
			gr.standIns[use] += fmt.Sprintf(" (%d)", gr.ordinals[use])
		}
	}
	return snapshot.Step{Kind: snapshot.StepGlobal, Name: gr.standIns[use]}
}

// guessGlobals follows the pointers that belong to no known global. They get no
// nodes yet, since they may turn out to be fields of a struct; addOtherGlobals
// adds those that remain.
func (gr *globalRoots) guessGlobals() {
	for i := range gr.Globals {
		s := &gr.Globals[i]
		for addr, pointer := range s.Pointers() {
			if gr.isConstant(pointer) {
				continue
			}
			n := s.Node(addr, mem.WordSize)
			n.Runtime = true // keeps it from adding native memory before it has a name
			o := n.Object()
			gr.guess(&o, 0, pointer)
			gr.scanTyped()
		}
	}
}

// isConstant reports whether a pointer leads to code, a string or other data of the
// executable that can hold no pointer into the heap. Most of a large program's do.
func (gr *globalRoots) isConstant(pointer uint64) bool {
	return gr.Binary.Image.Contains(pointer) && gr.SegmentAt(pointer) == nil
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
func (gr *globalRoots) starts() []start {
	referrers := map[uint64]uint64{}
	for i := range gr.Globals {
		for addr, pointer := range gr.Globals[i].Pointers() {
			if gr.Binary.Data.Contains(addr) && gr.SegmentAt(pointer) != nil && referrers[pointer] == 0 {
				referrers[pointer] = addr
			}
		}
	}
	uses := gr.Binary.Uses()
	all := bigarray.Alloc[start](gr.Pool, 0, len(uses)+len(referrers))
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
	// Init code stores to each field of a literal. Those uses are not the
	// starts of other globals.
	starts := all[:0]
	for _, st := range all {
		n := len(starts) - 1
		if st.use < 0 || !uses[st.use].Initial || n < 0 || starts[n].use >= 0 ||
			st.addr-starts[n].addr >= objects.MaxAnonymousWords*mem.WordSize {
			starts = append(starts, st)
		}
	}
	return starts
}

// startBefore returns the index of the last start at or before addr, or -1.
func startBefore(starts []start, addr uint64) int {
	return sort.Search(len(starts), func(i int) bool { return starts[i].addr > addr }) - 1
}

// origin returns the index of the use after which a start is named, or -1. A
// literal is named after the global that points at it.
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

// inferGlobals tries to type the stripped globals whose address is taken, since
// those may be structs.
func (gr *globalRoots) inferGlobals(starts []start) {
	uses := gr.Binary.Uses()
	if gr.inferred == nil {
		gr.inferred = map[uint64]inference{}
	}
	whole := slices.DeleteFunc(slices.Clone(starts), func(st start) bool { return st.use >= 0 && !uses[st.use].Address })
	for i, st := range whole {
		halt.IfDone(gr.ctx) // one search can read thousands of types
		s, use := gr.SegmentAt(st.addr), origin(starts, startBefore(starts, st.addr))
		if s == nil || use < 0 || symbol.InRuntime(uses[use].Function) || !s.IsFree(st.addr, mem.WordSize) {
			continue
		}
		size := min(s.End-st.addr, spans.MaxBitmapBytes) &^ (mem.WordSize - 1)
		// The struct ends at the next start. If code refers to both, though,
		// the second may be a field whose address is taken, so it is passed over.
		for _, next := range whole[i+1 : min(len(whole), i+objects.MaxAnonymousWords)] {
			if next.use < 0 || st.use < 0 {
				size = min(size, next.addr-st.addr) &^ (mem.WordSize - 1)
				break
			}
		}
		n := s.Node(st.addr, size)
		o := n.Object()
		if !gr.pointsIntoHeap(&o) {
			continue
		}
		if v := gr.inferStruct(&o, uses[use].Function); v != nil {
			gr.claim(s, st.addr, v, v.Size)
			gr.settle()
		}
	}
}

// typePools types the pools that no field or inference has, by the lists of all pools.
// Those are the only slices among the globals that a pool's own code uses.
func (gr *globalRoots) typePools() {
	pool := gr.Views.ViewOf(gr.Binary.Lookup("sync", "Pool"))
	for _, use := range gr.Binary.Uses() {
		s := gr.SegmentAt(use.Addr)
		if s == nil || runtimeOwner(use.Function) != views.RootPools || !s.IsFree(use.Addr, 3*mem.WordSize) {
			continue
		}
		list, length := gr.Load(use.Addr), gr.Load(use.Addr+mem.WordSize)
		members := gr.Heap.Bytes(list, length*mem.WordSize)
		for i := range uint64(len(members)) / mem.WordSize {
			gr.point(nil, mem.Word(members, i), pool, pool.Size)
		}
	}
	gr.settle()
}

// An inference is the type that was found for a global, if any, when its pointers
// had this hash.
type inference struct {
	pointers uint64
	view     *views.View
}

// inferStruct searches again only when a global's pointers have changed.
func (gr *globalRoots) inferStruct(o *objects.Object, function string) *views.View {
	const prime = 0x100000001b3 // the 64-bit FNV prime
	pointers := o.Size
	o.AnyPointer(func(pointer uint64) bool { pointers = (pointers ^ pointer) * prime; return false })
	last, ok := gr.inferred[o.Node.Addr]
	if !ok || last.pointers != pointers {
		last = inference{pointers, gr.judge.Outside(o, mem.WordSize, function)}
		gr.inferred[o.Node.Addr] = last
	}
	return last.view
}

func (gr *globalRoots) pointsIntoHeap(o *objects.Object) bool {
	for set := o.Bits(0); set != 0; set &= set - 1 {
		if gr.Heap.SpanAt(mem.Word(o.Data, uint64(bits.TrailingZeros64(set)))) != nil {
			return true
		}
	}
	return false
}

// addOtherGlobals makes a root of each pointer that is still in no node.
func (gr *globalRoots) addOtherGlobals(starts []start) {
	uses := gr.Binary.Uses()
	for i := range gr.Globals {
		s := &gr.Globals[i]
		for addr, pointer := range s.Pointers() {
			if gr.Binary.Image.Contains(pointer) && gr.NodeAt(nil, pointer) == nil { // it would have no edge
				continue
			}
			n := s.Node(addr, mem.WordSize)
			n.View = gr.Views.Variable
			at := startBefore(starts, addr)
			use := origin(starts, at)
			// Code that only loads a word says nothing of what follows that word.
			spreads := use >= 0 && (starts[at].use < 0 || uses[use].Address)
			if use < 0 || !s.Contains(starts[at].addr) || !spreads && addr-starts[at].addr > mem.WordSize {
				gr.addGlobalRoot(gr.addStatic(s, n), "", staticData)
				continue
			}
			steps, first, end := []snapshot.Step{gr.usedBy(use)}, starts[at].addr, s.End
			if at+1 < len(starts) {
				end = min(end, starts[at+1].addr)
			}
			whole := s.Node(first, end-first)
			if o := whole.Object(); spreads && o.LooksLikeArray() {
				n = s.Node(addr, s.FreeFrom(addr, end))
				n.View = gr.Views.Elements
			} else if spreads && bits.OnesCount64(o.Bits(0)) > 1 {
				steps = append(steps, views.OffsetStep(steps[0].Name, addr-first))
			}
			gr.addGlobalRoot(gr.addStatic(s, n), uses[use].Function, steps...)
		}
	}
}
