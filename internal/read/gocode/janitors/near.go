package janitors

import (
	"cmp"
	"iter"
	"math/bits"
	"slices"
	"sync"

	"github.com/leakhunt/leakhunt/internal/base/memo"
	"github.com/leakhunt/leakhunt/internal/read/gocode/calls"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/locate"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
)

const (
	// A janitor is given its cache, or something a few pointers above it. Much further
	// on, everything leads to everything.
	nearHops = 5
	// These bound one exploration, and the words that it reads of a large array.
	maxNearObjects, maxNearWords = 1500, 512
)

// A callable is a func value or an interface value.
type callable struct {
	// value is the func value, with the entry of its function. An interface has a table instead.
	value, entry, table uint64
	// fields are its offsets from the start of its object, and from the pointer that led
	// there. They are NoField in a variable.
	fields [2]int64
	// isPassed is set if it is likely to be copied to a variable before it is called, so
	// that the call does not show its offset.
	isPassed bool
}

// funcOf returns the code address of a func value, or zero if value is no func value.
func (sc *scan) funcOf(value uint64) uint64 {
	if sc.Binary.Image.Contains(value) {
		return sc.graph.StaticFunc(value)
	}
	s, slot := sc.Heap.Find(value)
	if s == nil || s.Noscan && !sc.Views.Of(sc.State[s.First+slot]).Closure {
		return 0
	}
	if entry := sc.Copy.Load(value); sc.Binary.Image.Contains(entry) && sc.Binary.IsEntry(entry) {
		return entry
	}
	return 0
}

// appendCallable adds a pointer that is a func value, or the data word of an interface. The word
// before it tells: an interface has its method table there.
func (sc *scan) appendCallable(all []callable, before, pointer uint64, at callable) []callable {
	if sc.Binary.Image.Contains(before) && sc.SegmentAt(before) == nil {
		if iface, _ := sc.Binary.Itab(before); iface != nil {
			method := at
			for i := range method.fields {
				method.fields[i] = max(at.fields[i]-mem.WordSize, calls.NoField)
			}
			// An interface with a single method is passed around as a func is, and often wraps
			// one.
			method.table, method.isPassed = before, at.isPassed || len(sc.Binary.Methods(iface)) == 1
			all, at.isPassed = append(all, method), true
		}
	}
	if at.value, at.entry = pointer, sc.funcOf(pointer); at.entry != 0 {
		all = append(all, at)
	}
	return all
}

// A nearObject lies some hops from a goroutine's variables, or a callback's.
type nearObject struct {
	// pointer led to the object at start.
	pointer, start uint64
	hops           int
}

// explore follows pointers from some words for up to maxHops, and never through the object at avoid. The
// words may be any: what is no pointer is passed over. The objects come nearest first, and are good until
// the next call.
func (sc *scan) explore(words []uint64, maxHops int, avoid uint64) []nearObject {
	sc.near = sc.near[:0]
	clear(sc.isNear)
	reach := func(pointer uint64, hops int) {
		if start := sc.objectAt(pointer); start != 0 && start != avoid && len(sc.near) < maxNearObjects && !sc.isNear[start] {
			sc.isNear[start], sc.near = true, append(sc.near, nearObject{pointer, start, hops})
		}
	}
	for _, word := range words {
		reach(word, 0)
	}
	for i := 0; i < len(sc.near) && sc.near[i].hops < maxHops; i++ {
		o, _, _ := sc.open(sc.near[i].pointer)
		for _, pointer := range pointersIn(o, maxNearWords) {
			reach(pointer, sc.near[i].hops+1)
		}
	}
	sc.budget -= len(sc.near)
	return sc.near
}

// callablesNear returns those among some words, and in the objects that explore finds.
func (sc *scan) callablesNear(words []uint64, maxHops int, avoid uint64) (all []callable) {
	variable := callable{fields: [2]int64{calls.NoField, calls.NoField}}
	var before uint64
	for _, word := range words {
		if sc.Binary.IsEntry(word) { // a closure that lives on the stack
			all = append(all, callable{entry: word, fields: variable.fields})
		}
		all, before = sc.appendCallable(all, before, word, variable), word
	}
	for _, n := range sc.explore(words, maxHops, avoid) {
		o, _, v := sc.open(n.pointer)
		for word, pointer := range pointersIn(o, maxNearWords) {
			offset := int64(word * mem.WordSize)
			at := callable{fields: [2]int64{offset, offset - int64(n.pointer-n.start)}, isPassed: v.Repeat || v.Closure}
			all = sc.appendCallable(all, mem.Word(o.Data, max(word, 1)-1), pointer, at)
		}
	}
	return all
}

// objectAt returns the start of the reachable object that a pointer leads into, or zero.
// The runtime's records do not count, for they link every goroutine to every other.
func (sc *scan) objectAt(pointer uint64) uint64 {
	if segment := sc.SegmentAt(pointer); segment != nil {
		if i := segment.Nodes[(pointer-segment.Start)/mem.WordSize]; i != 0 && !sc.Nodes[i-1].Runtime {
			return sc.Nodes[i-1].Addr
		}
		return 0
	}
	s, slot := sc.Heap.Find(pointer)
	if s == nil || sc.State[s.First+slot] == views.Unreached || sc.Views.Of(sc.State[s.First+slot]).Owner != "" {
		return 0
	}
	return s.Object(slot)
}

// open returns an object that objectAt has accepted.
func (sc *scan) open(pointer uint64) (o objects.Object, start uint64, v *views.View) {
	if segment := sc.SegmentAt(pointer); segment != nil {
		n := sc.Nodes[segment.Nodes[(pointer-segment.Start)/mem.WordSize]-1]
		return n.Object(), n.Addr, cmp.Or(n.View, sc.Views.Untyped)
	}
	s, slot := sc.Heap.Find(pointer)
	if !s.Noscan {
		o = sc.Open(s, slot)
	}
	return o, s.Object(slot), sc.Views.Of(sc.State[s.First+slot])
}

// pointersIn yields the index and value of the pointers among an object's first words.
func pointersIn(o objects.Object, maxWords uint64) iter.Seq2[uint64, uint64] {
	return func(yield func(word, pointer uint64) bool) {
		for first := uint64(0); first < min(uint64(len(o.Data))/mem.WordSize, maxWords); first += 64 {
			for set := o.Bits(first); set != 0; set &= set - 1 {
				word := first + uint64(bits.TrailingZeros64(set))
				if pointer := mem.Word(o.Data, word); pointer != 0 && !yield(word, pointer) {
					return
				}
			}
		}
	}
}

// resolver assumes that an indirect call goes to any func value or interface near the
// words that lies at the field offset which the call loads from.
func (sc *scan) resolver(words []uint64, maxHops int) calls.Resolver {
	// Most code makes no indirect call that matters, so the heap is explored on demand.
	callables := sync.OnceValue(func() []callable { return sc.callablesNear(words, maxHops, 0) })
	known := map[calls.Indirect][]uint64{}
	return func(call calls.Indirect) []uint64 {
		return memo.Get(known, call, func() []uint64 { return sc.entriesFor(call, callables()) })
	}
}

func (sc *scan) entriesFor(call calls.Indirect, callables []callable) (entries []uint64) {
	for _, c := range callables {
		fits := slices.Contains(c.fields[:], call.Field) || c.isPassed && call.Field <= 0
		entry := c.entry
		if !fits || (call.Method == 0) != (c.table == 0) {
			continue
		}
		if c.table != 0 {
			entry = sc.methodAt(c.table, uint64(call.Method))
		}
		if entry != 0 && !slices.Contains(entries, entry) {
			entries = append(entries, entry)
		}
	}
	return entries
}

// methodAt returns the function at an offset in a method table, or zero if that has fewer.
func (sc *scan) methodAt(table, offset uint64) uint64 {
	const headerBytes = 3 * gobin.WordSize // the two types and a hash
	iface, _ := sc.Binary.Itab(table)
	if offset < headerBytes || (offset-headerBytes)/gobin.WordSize >= uint64(len(sc.Binary.Methods(iface))) {
		return 0
	}
	return sc.graph.StaticFunc(table + offset)
}

// A target is the objects that make up the collections of one focus, and those that own them.
type target struct {
	objects map[uint64]bool
	// owners are the views of the structs among them, by which tiedBy recognises another
	// cache of the same type.
	owners map[*views.View]bool
	// places are the addresses of the holder itself, which may be on a stack.
	places []uint64
}

func (sc *scan) targetOf(found locate.Found) target {
	t := target{objects: map[uint64]bool{}, owners: map[*views.View]bool{}}
	add := func(addr uint64) {
		if start := sc.objectAt(addr); start != 0 {
			t.objects[start] = true
			if _, _, v := sc.open(start); v.Record {
				t.owners[v] = true
			}
		}
	}
	for _, instance := range found.Instances {
		add(instance.Address)
		t.places = append(t.places, instance.Address)
		for _, hop := range instance.Hops {
			add(hop.Address)
			t.places = append(t.places, hop.Address)
		}
	}
	return t
}

// tiedBy reports whether words lead to the target, with no other object of its type nearer: a janitor
// can often reach a second cache through its own. It tries one hop first, since most targets are that near.
func (sc *scan) tiedBy(words []uint64, t target) bool {
	for _, hops := range []int{1, nearHops} {
		near := sc.explore(words, hops, 0)
		if i := slices.IndexFunc(near, func(n nearObject) bool { return t.objects[n.start] }); i >= 0 {
			return !slices.ContainsFunc(near[:i], func(n nearObject) bool {
				_, _, v := sc.open(n.start)
				return n.hops < near[i].hops && t.owners[v]
			})
		}
	}
	return false
}
