package cause

// This file says whose code a holder is, and whose call adds to it.

import (
	"cmp"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A Module is a Go module of the program. Main is set for the user's own.
type Module struct {
	Path    string `json:"path"`
	Version string `json:"version,omitempty"`
	Main    bool   `json:"main"`
}

// standardPath stands for the standard library, which has no module path.
const standardPath = "std"

func (m *Module) name() string { return strings.TrimSpace(m.Path + " " + m.Version) }

// isDependency reports whether a newer version could be had.
func (m *Module) isDependency() bool { return m != nil && !m.Main && m.Path != standardPath }

// holderPackage returns the import path of the package that declares the holder, if it is known.
func holderPackage(w *window.Window, c *candidate.Candidate, added []Activity) string {
	g := w.Last().Graph
	if g == nil || c.Holder == "" {
		return ""
	}
	if len(c.Steps) > 0 && (c.Facts.Goroutines == nil || c.Facts.Goroutines.Handler == "") {
		if pkg := g.Types[c.Steps[len(c.Steps)-1].Owner].Package; pkg != "" {
			return pkg
		}
	}
	// The name of a global, a local or a goroutine has only the short package name. Look for the
	// import path in the stacks.
	stacks := slices.Concat(
		lists.Map(added, func(a Activity) snapshot.Stack { return a.Stack }),
		lists.Map(c.Sites, func(site candidate.Site) snapshot.Stack { return site.Stack }),
		lists.Map(w.Last().Goroutines, func(g snapshot.GoroutineGroup) snapshot.Stack { return g.Stack }),
	)
	short := names.HolderPackage(c.Holder)
	for _, f := range slices.Concat(stacks...) {
		if pkg := symbol.Package(f.Function); short != "" && (symbol.PackageName(pkg) == short || SourceName(w, pkg) == short) {
			return pkg
		}
	}
	return ""
}

// SourceName returns the name by which a package's own source calls it, if its import
// path suggests another and one of its types shows the right one.
func SourceName(w *window.Window, pkg string) string {
	if g := w.Last().Graph; g != nil && !w.Language.Managed && strings.Contains(pkg, "/") {
		for name, t := range g.Types {
			if t.Package == pkg && names.IsNamedType(name) && symbol.Package(name) != symbol.PackageName(pkg) {
				return symbol.Package(name)
			}
		}
	}
	return ""
}

// moduleOf returns the module that has a package, or nil.
func moduleOf(w *window.Window, pkg string) *Module {
	if pkg == "" || w.Last().Graph == nil || w.Language.Managed {
		return nil
	}
	// Modules nest, so the longest path wins.
	var best snapshot.Module
	for _, m := range w.Last().Graph.Modules {
		if (pkg == m.Path || strings.HasPrefix(pkg, m.Path+"/")) && len(m.Path) > len(best.Path) {
			best = m
		}
	}
	switch {
	case w.Target.Owns(pkg) && len(best.Path) <= len(w.Target.Module):
		return &Module{Path: cmp.Or(w.Target.Module, "main"), Version: best.Version, Main: true}
	case best.Path != "":
		return &Module{Path: best.Path, Version: best.Version}
	case symbol.IsStandard(pkg):
		return &Module{Path: standardPath, Version: w.Target.Runtime}
	}
	return nil
}

// ownerOf returns the user's own field or global that is nearest above the holder.
func ownerOf(w *window.Window, c *candidate.Candidate) string {
	for _, step := range slices.Backward(c.Steps) {
		module := moduleOf(w, w.Last().Graph.Types[step.Owner].Package)
		isField := step.Kind == snapshot.StepField && module != nil && module.Main
		if isField || step.Kind == snapshot.StepGlobal && symbol.Package(step.Name) == "main" {
			return step.String()
		}
	}
	return ""
}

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

func (cause Cause) blame() blame {
	w, stack := cause.w, cause.Added[0].Stack[cause.Added[0].Key:]
	first := slices.IndexFunc(stack, names.IsForeign)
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
