// Package frames takes goroutines' stacks apart into frames and live variables, by the
// compiler's stack maps.
package frames

import (
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/heapcopy"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/read/goheap/spans"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
)

// An Unwinder finds the frames and live variables of goroutines. What it learns
// of the code serves a whole series of snapshots.
type Unwinder struct {
	binary     *gobin.Binary
	abi        arch.ABI
	views      *views.Catalog
	plans      map[planKey]*Plan
	entryNames map[uint64]string
	shortNames map[string]string

	// These belong to the snapshot at hand.
	copy         *heapcopy.Copy
	heap         *spans.Heap
	budget       mem.Budget
	deepestStack uint64
	planless     map[planKey]bool

	// These describe the goroutine at hand.
	frames []Frame
	slots  []StackSlot
	marked []int
}

// NewUnwinder returns an unwinder for the executable of a catalog.
func NewUnwinder(types *views.Catalog) *Unwinder {
	return &Unwinder{
		binary: types.Binary, abi: types.Binary.Arch.ABI(), views: types,
		plans: map[planKey]*Plan{}, entryNames: map[uint64]string{}, shortNames: map[string]string{},
	}
}

// Begin turns to the goroutines of a new copy.
func (u *Unwinder) Begin(c *heapcopy.Copy) {
	u.copy, u.heap, u.budget, u.planless = c, &c.Heap, c.NewBudget(), map[planKey]bool{}
	for i := range c.Goroutines {
		u.deepestStack = max(u.deepestStack, uint64(len(c.Goroutines[i].Data)))
	}
}

// End lets go of the copy.
func (u *Unwinder) End() { u.copy, u.heap, u.planless = nil, nil, nil }

// A Frame is one call in progress.
type Frame struct {
	*Plan
	// PC is where its code goes on.
	SP, PC uint64
}

// A Trace is one goroutine's stack, taken apart. It is valid until the next one.
type Trace struct {
	// Calls are the frames that were found, innermost first. Frames also has a
	// stand-in for the rest of a stack that could not be unwound.
	Calls, Frames []Frame
	// Slots are the variables whose address is taken, by address.
	Slots []StackSlot
	// Hidden has, as words, the pointers outside the frames. Those of deferred
	// calls start at word FirstDeferred.
	Hidden        []byte
	FirstDeferred uint64
}

// Trace unwinds a goroutine, and gives it its name.
func (u *Unwinder) Trace(g *objects.Goroutine) Trace {
	whole := u.unwind(g, g.Base, g.Link, planKey{g.PC, g.Interrupted})
	if !whole {
		u.searchFrames(g)
	}
	u.nameGoroutine(g)
	t := Trace{Calls: u.frames}
	if !whole {
		u.addUnknownFrame(g)
		t.Calls = u.frames[1:]
	}
	t.Hidden, t.FirstDeferred = u.hiddenPointers(g)
	u.markObjects(g, t.Hidden)
	t.Frames, t.Slots = u.frames, u.slots
	return t
}

// Calls returns a goroutine's frames, innermost first, or none if it cannot be
// unwound. They are valid until the next call or trace.
func (u *Unwinder) Calls(g *objects.Goroutine) []Frame {
	if !u.unwind(g, g.Base, g.Link, planKey{g.PC, g.Interrupted}) {
		return nil
	}
	return u.frames
}

// unwind lists g's frames from sp on, innermost first, and reports whether they
// lead to the end of the stack. link is the link register in the first of them.
func (u *Unwinder) unwind(g *objects.Goroutine, sp, link uint64, key planKey) bool {
	// The outermost return address has a few words above it.
	const endBytes = 64
	u.frames = u.frames[:0]
	for {
		p := u.planAt(key)
		if p != nil && p.Function.IsOutermost() {
			return g.Extent.End-sp <= endBytes
		}
		if p == nil || p.Size+p.ArgBytes > g.Extent.End-sp {
			return false
		}
		u.frames = append(u.frames, Frame{p, sp, key.pc})
		if !p.ReturnsByLink {
			link = g.Word(sp + p.ReturnAddress)
		}
		key, link = planKey{link, p.interrupts}, 0
		if sp += p.Size; p.interrupts {
			link, sp = g.Word(sp), min(sp+u.abi.InterruptBytes, g.Extent.End)
		}
	}
}

// searchFrames finds the frames of a goroutine that ran while it was read, or is
// in a signal handler. The inner ones may be of calls that have returned, but
// the outer ones, where holders live, are right.
func (u *Unwinder) searchFrames(g *objects.Goroutine) {
	for at := g.Base; at+mem.WordSize < g.Extent.End; at += mem.WordSize {
		pc := g.Word(at)
		if !u.binary.FuncAt(pc).Valid() {
			continue
		}
		sp := u.binary.Arch.CallerSP(at, g.Word)
		if sp <= at || sp >= g.Extent.End || sp%mem.WordSize != 0 {
			continue
		}
		if u.unwind(g, sp, 0, planKey{pc: pc}) {
			return
		}
		if !u.budget.Spend(uint64(len(u.frames))) {
			break
		}
	}
	u.frames = u.frames[:0]
}

// addUnknownFrame adds the whole stack as the innermost frame, in which any
// word may be a pointer, so that nothing is lost with a frame that was not found.
func (u *Unwinder) addUnknownFrame(g *objects.Goroutine) {
	p := &Plan{Conservative: true, InRuntime: true, Fleeting: true, Name: g.Name}
	p.Size = g.Extent.End - g.Base
	for offset := uint64(0); offset < p.Size; offset += mem.WordSize {
		if u.heap.SpanAt(g.Word(g.Base+offset)) != nil {
			p.Variables = append(p.Variables, Variable{Plan: p, Offset: offset, Size: mem.WordSize, mask: OnePointer})
		}
	}
	u.frames = slices.Insert(u.frames, 0, Frame{Plan: p, SP: g.Base})
}

// OnePointer is the mask of a single word that is a pointer.
var OnePointer = []byte{1}

// nameGoroutine names g after the function that its go statement called.
func (u *Unwinder) nameGoroutine(g *objects.Goroutine) {
	name, ok := u.entryNames[g.Entry]
	if !ok {
		if f := u.binary.FuncAt(g.Entry).Wrapped(); !f.IsWrapper() && !symbol.Launches(f.Name()) {
			name = f.Name()
		}
		u.entryNames[g.Entry] = name
	}
	g.EntryName = name
	// If the go statement called a func value, its wrapper does not name the
	// function, so take the outermost real frame.
	for i := len(u.frames) - 1; name == "" && i >= 0; i-- {
		for _, call := range slices.Backward(u.frames[i].Calls) {
			if !call.Wrapper && name == "" && call.Function != "runtime.goexit" && !symbol.Launches(call.Function) {
				name = call.Function
			}
		}
	}
	switch name {
	case "runtime.main":
		name = "main.main"
	case "", "runtime.goexit", "runtime.cgocallback":
		if name = u.binary.FuncAt(g.Entry).Name(); name == "" || symbol.InRuntime(name) {
			name = "callback from C"
		}
	}
	if u.shortNames[name] == "" {
		u.shortNames[name] = symbol.Short(name)
	}
	g.Name, g.System = u.shortNames[name], symbol.InRuntime(name)
}
