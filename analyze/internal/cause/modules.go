package cause

import (
	"cmp"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A Module is a Go module of the program. Main is set for the user's own.
type Module struct {
	Path    string `json:"path"`
	Version string `json:"version,omitempty"`
	Main    bool   `json:"main"`
}

// StandardPath stands for the standard library, which has no module path.
const StandardPath = "std"

func (m *Module) name() string { return strings.TrimSpace(m.Path + " " + m.Version) }

// isDependency reports whether a newer version could be had.
func (m *Module) isDependency() bool { return m != nil && !m.Main && m.Path != StandardPath }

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
	var stacks []snapshot.Stack
	for _, a := range added {
		stacks = append(stacks, a.Stack)
	}
	for _, site := range c.Sites {
		stacks = append(stacks, site.Stack)
	}
	for _, group := range w.Last().Goroutines {
		stacks = append(stacks, group.Stack)
	}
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
		return &Module{Path: StandardPath, Version: w.Target.Runtime}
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
