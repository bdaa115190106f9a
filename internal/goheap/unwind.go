package goheap

import (
	"slices"

	"github.com/leakhunt/leakhunt/internal/goheap/gobin"
	"github.com/leakhunt/leakhunt/internal/symbol"
)

// unwind lists g's frames from sp on, innermost first, and reports whether they
// lead to the end of the stack.
func (w *walker) unwind(g *goroutine, sp uint64, key planKey) bool {
	// The outermost return address has a few words above it.
	const endBytes = 64
	w.frames = w.frames[:0]
	for {
		p := w.planAt(key)
		if p != nil && p.function.IsOutermost() {
			return g.stack.End-sp <= endBytes
		}
		if p == nil || p.Size+p.ArgBytes > g.stack.End-sp {
			return false
		}
		w.frames = append(w.frames, frame{p, sp})
		sp += p.Size
		key = planKey{g.word(sp - wordSize), p.interrupts}
	}
}

// searchFrames finds the frames of a goroutine that ran while it was read, or is
// in a signal handler. The inner ones may be of calls that have returned, but
// the outer ones, where holders live, are right.
func (w *walker) searchFrames(g *goroutine) {
	for sp := g.base + wordSize; sp < g.stack.End; sp += wordSize {
		pc := g.word(sp - wordSize)
		if !w.binary.FuncAt(pc).Valid() {
			continue
		}
		if w.unwind(g, sp, planKey{pc: pc}) {
			return
		}
		if !w.spend(uint64(len(w.frames))) {
			break
		}
	}
	w.frames = w.frames[:0]
}

// addUnknownFrame adds the whole stack as the innermost frame, in which any
// word may be a pointer, so that nothing is lost with a frame that was not found.
func (w *walker) addUnknownFrame(g *goroutine) {
	p := &plan{Frame: gobin.Frame{Size: g.stack.End - g.base}, conservative: true, inRuntime: true, fleeting: true, name: g.name}
	for offset := uint64(0); offset < p.Size; offset += wordSize {
		if w.heap.spanAt(g.word(g.base+offset)) != nil {
			p.variables = append(p.variables, variable{plan: p, offset: offset, size: wordSize, mask: onePointer})
		}
	}
	w.frames = slices.Insert(w.frames, 0, frame{p, g.base})
}

var onePointer = []byte{1}

// nameGoroutine names g after the function that its go statement called.
func (w *walker) nameGoroutine(g *goroutine) {
	name, ok := w.entryNames[g.entry]
	if !ok {
		if f := w.binary.FuncAt(g.entry).Wrapped(); !f.IsWrapper() && !symbol.Launches(f.Name()) {
			name = f.Name()
		}
		w.entryNames[g.entry] = name
	}
	// A wrapper that calls a func value does not know which.
	for i := len(w.frames) - 1; name == "" && i >= 0; i-- {
		for _, call := range slices.Backward(w.frames[i].calls) {
			if !call.Wrapper && name == "" && call.Function != "runtime.goexit" && !symbol.Launches(call.Function) {
				name = call.Function
			}
		}
	}
	switch name {
	case "runtime.main":
		name = "main.main"
	case "", "runtime.goexit", "runtime.cgocallback":
		if name = w.binary.FuncAt(g.entry).Name(); name == "" || gobin.InRuntime(name) {
			name = "callback from C"
		}
	}
	g.name, g.system = symbol.Short(name), gobin.InRuntime(name)
}
