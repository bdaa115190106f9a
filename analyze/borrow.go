package analyze

import (
	"slices"

	"github.com/leakhunt/leakhunt/profile"
)

// borrowHolders names the holders of what profiles found, where some snapshots
// have graphs: too few to judge growth by, as in a watch near its limit.
func borrowHolders(w *window, findings []*finding) {
	graphs := slices.DeleteFunc(slices.Clone(w.snapshots), func(s *profile.Snapshot) bool { return s.Graph == nil })
	if len(graphs) < 2 {
		return
	}
	held := findHolders(newHolderTree(newWindow(graphs, run{0, len(graphs)})))
	for _, f := range findings {
		owners := slices.DeleteFunc(slices.Clone(held), func(h *finding) bool { return h.holder == "" || !sameOrigin(h, f) })
		// One line of code can feed several holders, and then none speaks for it.
		if f.holder != "" || len(owners) != 1 {
			continue
		}
		h := owners[0]
		held = slices.DeleteFunc(held, func(other *finding) bool { return other == h })
		f.kind, f.evidence, f.advice = h.kind, h.evidence, h.advice
		f.holder, f.path, f.holds, f.sharedWith = h.holder, h.path, h.holds, h.sharedWith
		f.note("the holder and the kind come from the %d snapshots that have a heap graph", len(graphs))
	}
}

// sameOrigin reports whether two findings have the same main allocation stack.
// An endpoint's stacks and those read from memory differ in the runtime's frames.
func sameOrigin(a, b *finding) bool {
	origin := func(f *finding) []Frame {
		sites := topSites(f.sites, profile.Target{})
		if len(sites) == 0 {
			return nil
		}
		return slices.DeleteFunc(sites[0].Stack, func(f Frame) bool { return isStandard(packageOf(f.Function)) })
	}
	x, y := origin(a), origin(b)
	return len(x) > 0 && slices.EqualFunc(x, y, func(x, y Frame) bool { return x.Function == y.Function && x.Line == y.Line })
}
