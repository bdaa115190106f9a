package cause

import (
	"cmp"
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A blame says whose call adds to a holder. It follows the call, and not who declares the field.
type blame struct {
	// line is the first call of the adding stack outside the standard library, or nil.
	line *snapshot.Frame
	// library has that line, unless the user can edit it.
	library *Module
	// call is the user's own line that leads there, and callee what it calls. They are nil if the library
	// acts by itself.
	call, callee *snapshot.Frame
}

// nearCalls is how deep in a library a call of the user's still asks for what happens. A query through
// database/sql reaches its driver's C code in twelve.
const nearCalls = 12

func blameOf(w *window.Window, cause Cause) blame {
	stack := cause.Added[0].Stack[cause.Added[0].Key:]
	first := slices.IndexFunc(stack, func(f *snapshot.Frame) bool { return !names.IsStandard(f) })
	if first < 0 {
		return blame{}
	}
	stack = stack[first:]
	own := slices.IndexFunc(stack, func(f *snapshot.Frame) bool { return w.Target.Owns(symbol.Package(f.Function)) })
	// If the holder is the user's own field, a library's container only does the adding.
	if own > 0 && cause.Module != nil && cause.Module.Main {
		return blame{line: stack[own]}
	}
	b := blame{line: stack[0]}
	if module := moduleOf(w, symbol.Package(b.line.Function)); module.isDependency() {
		if b.library = module; own > 0 && own <= nearCalls && !slices.ContainsFunc(stack[:own], names.RunsOn) {
			b.call, b.callee = stack[own], stack[own-1]
		}
	}
	return b
}

// yours returns the nearest line that the user can edit or, without one, the adding line.
func (b blame) yours() *snapshot.Frame { return cmp.Or(b.call, b.line) }

func (b blame) yourCall() string {
	return "Your call to " + names.Method(b.callee.Function) + " at " + names.Position(b.call)
}

// orLibrary ends advice that the user may have no way to follow.
func (b blame) orLibrary() string {
	if b.call == nil {
		return b.inLibrary()
	}
	return " If " + names.Method(b.callee.Function) + " leaves you nothing to close, the fault is in " + b.library.name() + "."
}

// inLibrary ends advice on a line that only the library can change.
func (b blame) inLibrary() string {
	if b.library == nil {
		return ""
	}
	return " That code is in " + b.library.name() + ": look for a newer version."
}
