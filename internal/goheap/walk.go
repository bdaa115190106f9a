package goheap

import (
	"context"
	"encoding/binary"
	"math/bits"

	"github.com/leakhunt/leakhunt/internal/flat"
	"github.com/leakhunt/leakhunt/internal/goheap/gobin"
	"github.com/leakhunt/leakhunt/internal/heapgraph"
	"github.com/leakhunt/leakhunt/profile"
)

// A walker turns a capture into a graph. It first visits all that is reachable
// and gives each object a view, from the surest evidence to the least sure, and
// then writes out the edges.
type walker struct {
	*capture
	*glossary
	binary *gobin.Binary
	ctx    context.Context

	// state has each heap object's view. See stateOf.
	state []viewID
	// counted has a bit for each heap object whose pointers its span has counted.
	counted []uint64
	nodes   []*node
	// slab is where the next nodes go.
	slab  []node
	roots []root
	// typed objects wait to be scanned; pending ones wait in case a typed
	// pointer turns up; unknown ones were scanned without a type.
	typed, pending, unknown []ref
	leaves                  leafQueue
	scans                   int
	warmed                  viewID // keeps the loads of warm from being optimised away
	natives                 rangeSet
	firstNative             uint32

	labels                     labels
	unknownLabel, elementLabel heapgraph.LabelID
	forms                      map[heapgraph.Form]heapgraph.FormID

	views      []*view
	viewsByKey map[viewKey]*view
	// The views that need no type.
	untyped, elements, variable, text, bytes, poolLocals, someFunc *view

	boxes       map[*gobin.Type]*slot
	closures    map[uint64]*view
	headers     map[uint64]*header
	receivers   map[gobin.Method]*gobin.Type
	mapsByElems map[[2]*gobin.Type]*gobin.Type
	mapsByGroup map[*gobin.Type]*gobin.Type
	shapes      map[shapeKey]*shape

	measurements
	stackWalk
	profiler
}

// A ref is a heap object, or with a nil span the node of that index.
type ref struct {
	span *span
	slot uint32
}

func newWalker(c *capture) *walker {
	w := &walker{
		capture: c, glossary: newGlossary(c.binary), binary: c.binary, labels: newLabels(),
		forms: map[heapgraph.Form]heapgraph.FormID{}, views: []*view{unreached: {}}, viewsByKey: map[viewKey]*view{},
		boxes: map[*gobin.Type]*slot{}, closures: map[uint64]*view{}, headers: map[uint64]*header{},
		receivers: map[gobin.Method]*gobin.Type{}, shapes: map[shapeKey]*shape{},
		mapsByElems: map[[2]*gobin.Type]*gobin.Type{}, mapsByGroup: map[*gobin.Type]*gobin.Type{},
		stackWalk: newStackWalk(), profiler: newProfiler(),
	}
	// Nodes get their ids after the heap's.
	const typicalGlobals, typicalVariables = 1 << 14, 6
	w.state = flat.Make[viewID](c.heap.slots, c.heap.slots+typicalGlobals+typicalVariables*uint64(len(c.goroutines)))
	w.counted = make([]uint64, c.heap.slots/64+1)
	w.roots = make([]root, 0, cap(w.state)-len(w.state))
	for _, t := range c.binary.Maps() {
		w.mapsByElems[[2]*gobin.Type{t.Key(), t.Elem()}], w.mapsByGroup[t.Group()] = t, t
	}
	w.unknownLabel = w.labels.extend(0, profile.Step{Kind: profile.StepUnknown})
	w.elementLabel = w.labels.extend(0, profile.Step{Kind: profile.StepElement})
	w.untyped = w.newView(view{rest: w.unknownLabel})
	w.elements = w.newView(view{size: 1, repeat: true, trusted: true, vague: true, rest: w.elementLabel})
	w.variable = w.newView(view{size: wordSize, vague: true, gauges: []gauge{{kind: gaugeGuess}}})
	w.text = w.newView(view{name: "string", size: 1, repeat: true})
	w.bytes = w.newView(view{name: "[]uint8", size: 1, repeat: true, vague: true})
	w.someFunc = w.newView(view{name: "func", size: wordSize, trusted: true, closure: true})
	w.roles["func"] = profile.RoleFunc
	w.poolLocals = w.arrayOf(c.binary.Lookup("sync", "poolLocal"))
	return w
}

func (w *walker) build(ctx context.Context) (*heapgraph.Graph, error) {
	w.ctx = ctx
	samples := w.samples() // first: they are read from a process that may be dying
	w.addGlobals()
	w.addGoroutines()
	w.scanTyped()
	w.typeReceivers()
	w.addSpecialRoots()
	w.guessGlobals()
	w.settle()
	w.typeArguments()
	w.addFinalizedObjects()
	w.settle()
	w.inferHeap()
	w.inferStackObjects()
	w.inferGlobals()
	w.addOtherGlobals()
	w.settle()
	w.inferHeap()
	w.finishLeaves()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return w.graph(samples)
}

// An object is some memory and its pointer bits.
type object struct {
	data []byte
	mask []byte
	// The bits start at maskAt, or if period is set they repeat.
	maskAt, period uint64
	// node is nil in the heap.
	node *node
}

// bits returns the pointer bits of up to 64 words.
func (o *object) bits(firstWord uint64) uint64 {
	at := o.maskAt + firstWord
	if o.period != 0 {
		at %= o.period
	}
	return bitsAt(o.mask, at) & lowBits(uint64(len(o.data))/wordSize-firstWord)
}

func lowBits(n uint64) uint64 { return 1<<n - 1 }

func bitsAt(mask []byte, at uint64) uint64 {
	i, shift := at/8, at%8
	if i+8 < uint64(len(mask)) {
		return binary.LittleEndian.Uint64(mask[i:])>>shift | uint64(mask[i+8])<<(64-shift)
	}
	if i >= uint64(len(mask)) {
		return 0
	}
	return gobin.Uint(mask, i, uint64(len(mask))-i) >> shift
}

// A header is the type that the allocator stored with a larger object.
type header struct {
	typ *gobin.Type
	// mask has the type's bits and enough repeats to read 64 from any of them.
	mask []byte
}

func (s *span) typeWord(slot uint32) uint64 {
	if s.header != 0 {
		return gobin.Word(s.data, uint64(slot)*s.slotBytes)
	}
	if s.noscan || s.bitmap != 0 {
		return 0
	}
	return s.largeType
}

// headerOf returns an object's header, or nil. Once it has been called for an
// object, it is safe for concurrent use with that object.
func (w *walker) headerOf(s *span, slot uint32) *header {
	addr := s.typeWord(slot)
	if addr == 0 {
		return nil
	}
	h, ok := w.headers[addr]
	if !ok {
		if t := w.binary.TypeAt(addr); t != nil && t.HasPointers && t.Size <= s.room() {
			period, mask := t.Size/wordSize, t.Mask()
			h = &header{typ: t, mask: append(make([]byte, 0, len(mask)+16), mask...)[:len(mask)+16]}
			for i := period; i < period+64; i++ {
				h.mask[i/8] |= h.mask[(i-period)/8] >> ((i - period) % 8) & 1 << (i % 8)
			}
		}
		w.headers[addr] = h
	}
	return h
}

// open returns a heap object that may have pointers.
func (w *walker) open(s *span, slot uint32) (o object) {
	w.openInto(&o, s, slot)
	return o
}

// openInto fills in a zero object. It is for the loops over the whole heap,
// where the copying of open's result would show.
func (w *walker) openInto(o *object, s *span, slot uint32) {
	offset := uint64(slot) * s.slotBytes
	o.data = s.data[offset+uint64(s.header) : offset+s.slotBytes]
	if s.bitmap != 0 {
		o.mask, o.maskAt = s.data[s.bitmap:], offset/wordSize
	} else if h := w.headerOf(s, slot); h != nil {
		o.mask, o.period = h.mask, h.typ.Size/wordSize
	}
}

// scanTyped scans objects until none with a sure type is left.
func (w *walker) scanTyped() {
	for n := len(w.typed); n > 0 && !w.cancelled(); n = len(w.typed) {
		r := w.typed[n-1]
		w.typed = w.typed[:n-1]
		w.scan(r)
	}
}

func (w *walker) cancelled() bool {
	const checkEvery = 1 << 16
	if w.scans++; w.scans%checkEvery != 0 || w.ctx.Err() == nil {
		return false
	}
	w.typed, w.pending, w.unknown = nil, nil, nil
	return true
}

// settle scans all that has been reached. Objects without a type take their
// turn only when no typed pointer is left to give them one.
func (w *walker) settle() {
	w.scanTyped()
	for n := len(w.pending); n > 0 && !w.cancelled(); n = len(w.pending) {
		r := w.pending[n-1]
		w.pending = w.pending[:n-1]
		if r.span == nil {
			w.settleNode(r)
		} else if state := &w.state[r.span.first+r.slot]; *state&tentative != 0 {
			if v := w.recognise(r); v != nil && !v.vague {
				*state = v.id
			} else {
				if v != nil {
					*state = v.id | tentative
				}
				w.unknown = push(w.unknown, r)
			}
			w.scan(r)
		}
		w.scanTyped()
	}
}

func (w *walker) scan(r ref) {
	var o object
	var v *view
	if r.span != nil {
		w.openInto(&o, r.span, r.slot)
		v = w.views[w.state[r.span.first+r.slot]&^tentative]
	} else {
		n := w.nodes[r.slot]
		o, v = n.object(), n.view
	}
	v.ready()
	var edges uint64
	for first := uint64(0); first < uint64(len(o.data))/wordSize; first += 64 {
		set := o.bits(first)
		if set&(set-1) != 0 {
			w.warm(o.data[first*wordSize:], set)
		}
		for ; set != 0; set &= set - 1 {
			i := first + uint64(bits.TrailingZeros64(set))
			if pointer := word(o.data, i); pointer != 0 {
				edges++
				w.follow(&o, i, pointer, v.slotAt(i))
			}
		}
	}
	if r.span != nil {
		id := r.span.first + r.slot
		if set, bit := &w.counted[id/64], uint64(1)<<(id%64); *set&bit == 0 {
			*set |= bit
			r.span.edges += edges
			if o.mask == nil && r.span.typeWord(r.slot) != 0 {
				w.lostBytes += r.span.slotBytes // its pointers cannot be told
			}
		}
	}
}

// warm loads what following several pointers will need. In a loop this short,
// the processor overlaps the cache misses that it would else take one by one.
func (w *walker) warm(data []byte, set uint64) {
	var sum viewID
	var last page
	for h := &w.heap; set != 0; set &= set - 1 {
		pointer := word(data, uint64(bits.TrailingZeros64(set)))
		p := h.pageAt(pointer)
		if p == last || p.isPlain() {
			continue
		}
		last = p
		if s, slot := h.findIn(p, pointer); s != nil {
			sum += w.state[s.first+slot] + viewID(w.counted[(s.first+slot)/64]+s.edges)
			if offset := uint64(slot) * s.slotBytes; offset < uint64(len(s.data)) {
				sum += viewID(s.data[offset]) + viewID(s.data[uint64(s.bitmap)+offset/64])
			}
		}
	}
	w.warmed = sum
}

// follow visits what word i of an object points at.
func (w *walker) follow(o *object, i, pointer uint64, s *slot) {
	if s == nil {
		w.guess(o, i, pointer)
		return
	}
	switch s.kind {
	case slotUnknown:
		w.guess(o, i, pointer)
	case slotPointer:
		w.point(o.node, pointer, s.target, s.extent)
	case slotSlice:
		if !w.point(o.node, pointer, s.target, word(o.data, i+2)*s.target.size) && !s.target.hasPointers && !s.reserves {
			w.addNative(o.node, pointer, word(o.data, i+1)*s.target.size)
		}
	case slotString:
		w.point(o.node, pointer, s.target, word(o.data, i+1)*s.target.size)
	case slotAny, slotInterface:
		if typeWord := word(o.data, i-1); typeWord != s.lastType || s.lastSlot == nil {
			s.lastType, s.lastSlot = typeWord, w.boxed(w.dynamicType(s, typeWord))
		}
		w.follow(o, i, pointer, s.lastSlot)
	case slotFunc:
		w.point(o.node, pointer, w.closureAt(o.node, pointer), 0)
	case slotReflect:
		const flagIndirect = 1 << 7
		if t := w.binary.TypeAt(word(o.data, i-1)); t != nil && word(o.data, i+1)&flagIndirect != 0 {
			w.point(o.node, pointer, w.viewOf(t), t.Size)
		} else {
			w.follow(o, i, pointer, w.boxed(t))
		}
	case slotDirectory:
		w.point(o.node, pointer, either(word(o.data, i+1) != 0, s), 0)
	case slotTrie:
		v := w.trieNode(s, pointer)
		w.point(o.node, pointer, v, v.size)
	}
}

// trieNode goes by the node's first byte, isEntry.
func (w *walker) trieNode(s *slot, pointer uint64) *view { return either(w.load(pointer)&0xff != 0, s) }

func either(first bool, s *slot) *view {
	if first {
		return s.target
	}
	return s.other
}

func (w *walker) dynamicType(s *slot, typeWord uint64) *gobin.Type {
	if s.kind == slotAny {
		return w.binary.TypeAt(typeWord)
	}
	_, concrete := w.binary.Itab(typeWord)
	return concrete
}

// maxPeeks bounds the pages that are read one by one to name objects without
// pointers. It is about a tenth of a second's worth.
const maxPeeks = 1 << 15

// closureAt returns the view of the closure that a func value points at.
func (w *walker) closureAt(from *node, pointer uint64) *view {
	var entry uint64
	switch s := w.heap.spanAt(pointer); {
	case s == nil && from != nil && from.owner != nil:
		entry = from.owner.word(pointer)
	case s == nil:
	case s.noscan && w.memory.misses >= maxPeeks:
		return w.someFunc
	default:
		entry = w.load(pointer)
	}
	if v := w.closureOf(entry); v != nil {
		return v
	}
	return w.untyped
}

// load returns a word of the heap, even one that was not copied.
func (w *walker) load(addr uint64) uint64 {
	s := w.heap.spanAt(addr)
	switch {
	case s == nil:
		return 0
	case s.noscan:
		return w.memory.peek(addr)
	default:
		return gobin.Word(s.data, addr-s.start)
	}
}
