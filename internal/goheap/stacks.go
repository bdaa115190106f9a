package goheap

import (
	"math/bits"
	"sort"

	"github.com/leakhunt/leakhunt/internal/heapgraph"
	"github.com/leakhunt/leakhunt/profile"
)

// stackWalk is the walker's state for goroutines.
type stackWalk struct {
	plans        map[planKey]*plan
	deepestStack uint64
	entryNames   map[uint64]string
	// frames and slots describe the goroutine at hand.
	frames []frame
	slots  []stackSlot
	marked []int
	// receiverNodes and untypedObjects are looked at again when more is known.
	receiverNodes, untypedObjects []placed
	untypedWords                  []*node
	// ordinals numbers the uses of stripped globals.
	ordinals []int
}

func newStackWalk() stackWalk {
	return stackWalk{plans: map[planKey]*plan{}, entryNames: map[uint64]string{}}
}

type frame struct {
	*plan
	sp uint64
}

// A stackSlot is a variable whose address is taken, in one frame.
type stackSlot struct {
	*variable
	addr  uint64
	depth uint32
	live  bool
	// held is set when the application's own variables point at it.
	held bool
}

// placed is a variable with its node in one frame.
type placed struct {
	*variable
	node *node
}

func (w *walker) addGoroutines() {
	for i := range w.goroutines {
		w.deepestStack = max(w.deepestStack, uint64(len(w.goroutines[i].data)))
	}
	gView := w.viewOf(w.layout.g.typ)
	for i := range w.goroutines {
		g := &w.goroutines[i]
		whole := w.unwind(g, g.base, planKey{g.pc, g.interrupted})
		if !whole {
			w.searchFrames(g)
		}
		w.nameGoroutine(g)
		w.countGoroutine(g)
		if !whole {
			w.addUnknownFrame(g)
		}
		w.addStack(g)
		w.point(nil, g.addr, gView, gView.size)
		for sudog := range w.sudogs(g) {
			if channel := w.load(sudog + w.layout.sudog.channel.offset); w.heap.spanAt(channel) != nil {
				if v := w.recogniseChannel(channel); v != nil {
					w.point(nil, channel, v, 0)
				}
			}
		}
	}
}

// addStack adds g's stack and its live variables.
func (w *walker) addStack(g *goroutine) {
	label := w.runtimeLabel(rootRuntime)
	if !g.system {
		label = w.labels.extend(0, profile.Step{Kind: profile.StepGoroutine, Name: g.name})
	}
	stack := w.addNode(node{space: heapgraph.SpaceStack, size: g.stack.Size(), view: w.untyped})
	w.roots = push(w.roots, root{object: w.idOf(stack), label: label, tier: tierGlobal})

	extra, firstDeferred := w.hiddenPointers(g)
	w.markObjects(g, extra)
	for i := range w.slots {
		if s := &w.slots[i]; s.live {
			n := w.addVariable(g, s.variable, s.addr)
			g.objects = append(g.objects, n)
			w.addStackRoot(g, n, label, s.variable, s.depth, s.held && s.name == "")
			if !n.sure {
				w.untypedObjects = push(w.untypedObjects, placed{s.variable, n})
			}
		}
	}
	for i, f := range w.frames {
		for j := range f.variables {
			if v := &f.variables[j]; w.isWorthANode(g, v, f.sp+v.offset) {
				w.addStackRoot(g, w.addVariable(g, v, f.sp+v.offset), label, v, uint32(len(w.frames)-1-i), false)
			}
		}
	}
	for i := range uint64(len(extra)) / wordSize {
		if w.heap.spanAt(word(extra, i)) != nil {
			n := w.addNode(node{space: heapgraph.SpaceStack, data: extra[i*wordSize:][:wordSize], mask: onePointer, view: w.variable, owner: g})
			w.addStackRoot(g, n, label, &variable{plan: &plan{name: g.name, inRuntime: true, fleeting: i < firstDeferred}}, 0, false)
		}
	}
}

// hiddenPointers returns, as words, the pointers that g holds outside its
// frames: its registers, the closure that it is about to run, its panic and its
// deferred calls, which come last.
func (w *walker) hiddenPointers(g *goroutine) (words []byte, firstDeferred uint64) {
	add := func(pointer uint64) {
		for i := 0; pointer != 0 && i < wordSize; i++ {
			words = append(words, byte(pointer>>(8*i)))
		}
	}
	for _, register := range g.registers {
		if !g.system && !w.isFree(register) {
			add(register)
		}
	}
	add(g.context)
	add(g.panicking)
	firstDeferred = uint64(len(words)) / wordSize
	l := &w.layout.deferred
	// Records on the heap are reached from the g, and so is the rest of the list.
	for d, last := g.deferred, uint64(0); d != 0 && w.spend(1); {
		next, fn := w.load(d+l.link.offset), w.load(d+l.fn.offset)
		if g.stack.Contains(d) {
			if d <= last {
				break
			}
			next, fn, last = g.word(d+l.link.offset), g.word(d+l.fn.offset), d
			add(next)
		}
		add(fn)
		d = next
	}
	return words, firstDeferred
}

// markObjects finds which of g's variables whose address is taken are live.
func (w *walker) markObjects(g *goroutine, extra []byte) {
	w.slots = w.slots[:0]
	for i, f := range w.frames {
		if f.conservative {
			w.clearStale(g, f)
		}
		for j := range f.objects {
			v := &f.objects[j]
			if n := len(w.slots); n == 0 || f.sp+v.offset >= w.slots[n-1].addr+w.slots[n-1].size {
				w.slots = append(w.slots, stackSlot{variable: v, addr: f.sp + v.offset, depth: uint32(len(w.frames) - 1 - i)})
			}
		}
	}
	if len(w.slots) == 0 {
		return
	}
	for i := range uint64(len(extra)) / wordSize {
		w.mark(word(extra, i), false)
	}
	for _, f := range w.frames {
		for j := range f.objects {
			v := &f.objects[j]
			if live := (object{data: g.data[:v.size], mask: f.Live, maskAt: v.offset / wordSize}); live.hasPointers() {
				w.mark(f.sp+v.offset, false)
			}
		}
		for j := range f.variables {
			w.markFrom(g, &f.variables[j], f.sp+f.variables[j].offset)
		}
	}
	for len(w.marked) > 0 {
		s := &w.slots[w.marked[len(w.marked)-1]]
		w.marked = w.marked[:len(w.marked)-1]
		w.markFrom(g, s.variable, s.addr)
	}
}

func (o *object) hasPointers() bool {
	for first := uint64(0); first < uint64(len(o.data))/wordSize; first += 64 {
		if o.bits(first) != 0 {
			return true
		}
	}
	return false
}

// anyPointer reports whether f is true of one of the object's pointers.
func (o *object) anyPointer(f func(pointer uint64) bool) bool {
	for first := uint64(0); first < uint64(len(o.data))/wordSize; first += 64 {
		for set := o.bits(first); set != 0; set &= set - 1 {
			if pointer := word(o.data, first+uint64(bits.TrailingZeros64(set))); pointer != 0 && f(pointer) {
				return true
			}
		}
	}
	return false
}

func (v *variable) object(g *goroutine, addr uint64) object {
	return object{data: g.data[addr-g.base:][:v.size], mask: v.mask, maskAt: v.maskAt}
}

func (w *walker) markFrom(g *goroutine, v *variable, addr uint64) {
	o := v.object(g, addr)
	o.anyPointer(func(pointer uint64) bool {
		if g.stack.Contains(pointer) {
			w.mark(pointer, !v.plan.inRuntime && pointer-addr >= v.size)
		}
		return false
	})
}

func (w *walker) mark(pointer uint64, held bool) {
	i := sort.Search(len(w.slots), func(i int) bool { return w.slots[i].addr > pointer }) - 1
	if i < 0 || pointer-w.slots[i].addr >= w.slots[i].size {
		return
	}
	s := &w.slots[i]
	if s.held = s.held || held; !s.live {
		s.live = true
		w.marked = append(w.marked, i)
	}
}

// clearStale zeroes the words of our copy of a frame that lead to free slots.
func (w *walker) clearStale(g *goroutine, f frame) {
	for addr := f.sp; addr < f.sp+f.Size+f.ArgBytes; addr += wordSize {
		if w.isFree(g.word(addr)) {
			clear(g.data[addr-g.base:][:wordSize])
		}
	}
}

func (w *walker) isWorthANode(g *goroutine, v *variable, addr uint64) bool {
	if g.system && v.plan.conservative { // the collector's workers handle garbage
		return false
	}
	o := v.object(g, addr)
	return o.anyPointer(func(pointer uint64) bool {
		if v.plan.inRuntime || v.plan.conservative && v.view == nil && !g.stack.Contains(pointer) {
			return w.heap.spanAt(pointer) != nil
		}
		return !w.binary.Image.Contains(pointer) || w.segmentAt(pointer) != nil
	})
}

func (w *walker) addVariable(g *goroutine, v *variable, addr uint64) *node {
	o := v.object(g, addr)
	n := node{
		space: heapgraph.SpaceStack, addr: addr, data: o.data, mask: o.mask, maskAt: o.maskAt,
		owner: g, runtime: v.plan.inRuntime, view: v.view, sure: v.view != nil,
	}
	if !n.sure {
		if n.view = w.variable; v.size > wordSize {
			n.view = w.untyped
		}
	}
	added := w.addNode(n)
	if v.receiver != nil {
		w.receiverNodes = append(w.receiverNodes, placed{v, added})
	}
	if n.view == w.variable && !n.runtime && !v.plan.conservative {
		w.untypedWords = push(w.untypedWords, added)
	}
	return added
}

// addStackRoot roots a variable. One that is a part of another, as a slice's
// array is, is a root only if it turns out to be a record.
func (w *walker) addStackRoot(g *goroutine, n *node, label heapgraph.LabelID, v *variable, depth uint32, isPart bool) {
	r := root{object: w.idOf(n), label: label, tier: tierRuntime, node: n, owner: g, depth: depth, fleeting: v.plan.fleeting}
	if !g.system {
		if v.goroutineLabel != label {
			v.goroutineLabel, v.label = label, w.labels.extend(label, profile.Step{Kind: profile.StepLocal, Owner: v.plan.name, Name: v.name})
		}
		r.label = v.label
		if r.tier = tierBare; v.plan.inRuntime {
			r.tier = tierPassing
		}
	}
	if isPart {
		r.label |= takenLast
	}
	w.roots = push(w.roots, r)
}
