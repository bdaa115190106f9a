package explore

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/graph/contents"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

// This file has the screens that a saved summary is enough for.

var holderColumns = [3]string{"held", "members", "holder"}

// suspects starts with what the analyser found. One snapshot shows no growth, so the
// largest collections follow.
func (b *browser) suspects() *screen {
	const largestListed = 100
	g := b.Snapshot.Graph
	var rows []row
	var listed [][]snapshot.Step
	for i, s := range b.Result.Suspects {
		path := contents.MembersPath(g, plumbing.Of(&s).Steps)
		rows, listed = append(rows, b.suspectRow(i+1, s, path)), append(listed, path)
	}
	largest := contents.LargestCollections(g)
	for _, h := range largest[:min(len(largest), largestListed)] {
		if !slices.ContainsFunc(listed, func(path []snapshot.Step) bool { return slices.Equal(path, h.Path) }) {
			rows = append(rows, b.collectionRow(h, contents.HolderName(h.Path)+"  "+holds(h.Holder)))
		}
	}
	s := &screen{
		title: "Suspects, then the largest collections", columns: holderColumns, list: fixedList(rows), searchesNames: true,
		empty: "Nothing stands out. Press 2 for all holders.",
		about: []string{fmt.Sprintf("%s in %s objects", units.Bytes(g.ReachableBytes), units.Count(g.Objects))},
	}
	if len(b.Result.Snapshots) > 1 || len(b.Result.Suspects) > 0 {
		s.about = append(s.about, wrapped(strings.ToUpper(string(b.Result.Verdict))+"  "+b.Result.Summary)...)
	} else {
		s.title = "The largest collections; one snapshot cannot show which of them grow"
	}
	switch { // what this input cannot show, and how to see it
	case b.Heap == nil:
		s.about[0] += "; a summary: to open objects, add --pid"
	case b.flattener == nil:
		s.about[0] += "; for their values, add --show-values"
	case b.Heap.Caveat != "":
		s.about = append(s.about, wrapped(b.Heap.Caveat)...)
	}
	if g.Approximate {
		s.about = append(s.about, "Approximate: the process ran while it was read, or the input is cut short.")
	}
	return s
}

func (b *browser) suspectRow(rank int, s analyze.Suspect, path []snapshot.Step) row {
	text := fmt.Sprintf("#%d %s  %s, %s", rank, cmp.Or(s.Holder, "no known holder"), s.Kind, s.Confidence)
	if s.GrowthBytesPerSecond > 0 {
		text += ", +" + units.Rate(s.GrowthBytesPerSecond)
	}
	about := action{"i", "evidence", func() *screen { return suspectScreen(text, s) }}
	r := row{size: units.Bytes(s.Bytes), text: text, open: about.open}
	if i := slices.IndexFunc(b.holders, func(h contents.Located) bool { return slices.Equal(h.Path, path) }); i >= 0 {
		r = b.collectionRow(b.holders[i], text)
		r.actions = slices.DeleteFunc(r.actions, func(a action) bool { return a.key == about.key })
	}
	r.actions = append(r.actions, about)
	return r
}

func suspectScreen(title string, s analyze.Suspect) *screen {
	var text []string
	if route := slices.Concat(s.Path, s.Holds); len(route) > 0 {
		text = append(text, "Path: "+strings.Join(route, " -> "), "")
	}
	for _, sentence := range s.Evidence {
		text = append(text, "- "+sentence)
	}
	text = append(text, "", "Fix: "+s.Advice)
	for _, site := range s.Sites {
		text = append(text, "", units.Bytes(site.Bytes)+" allocated by")
		for _, f := range site.Stack {
			text = append(text, frameText(f.Function, f.File, f.Line))
		}
	}
	return textScreen(title, text)
}

func frameText(function, file string, line int) string {
	return fmt.Sprintf("  %s  %s:%d", symbol.Short(function), symbol.ShortFile(file), line)
}

// collectionRow opens a holder's members, if there is a heap to take them from.
func (b *browser) collectionRow(h contents.Located, text string) row {
	r := b.holderRow(h)
	tree := action{"t", "tree", func() *screen { return b.holder(h) }}
	r.text, r.open, r.actions = text, tree.open, append(r.actions, tree)
	if b.hasObjects(h) {
		r.open = func() *screen { return b.members(h) }
	}
	return r
}

// holds describes what a holder points at.
func holds(h *snapshot.Holder) string {
	switch s := h.Shape; {
	case s != nil && s.Count > 1:
		return fmt.Sprintf("%s x %s", units.Count(s.Count), cmp.Or(h.Type, string(s.Kind)))
	case s != nil:
		return cmp.Or(h.Type, string(s.Kind))
	case h.Refs > 1:
		return strings.TrimSuffix(fmt.Sprintf("%s x %s", units.Count(h.Refs), h.Type), " x ")
	}
	return h.Type
}

// stepText is the step with what sort it is, where its name does not say.
func stepText(s snapshot.Step) string {
	switch s.Kind {
	case snapshot.StepGoroutine, snapshot.StepLocal, snapshot.StepCapture:
		return string(s.Kind) + " " + s.String()
	case snapshot.StepElement:
		return "[members]"
	case snapshot.StepKey:
		return "[keys]"
	}
	return s.String()
}

func pathText(path []snapshot.Step) string {
	return strings.Join(lists.Map(path, snapshot.Step.String), " -> ")
}

func (b *browser) holderRow(h contents.Located) row {
	r := row{size: units.Bytes(h.Sizes().Total()), text: stepText(h.Step) + "  " + holds(h.Holder)}
	if h.Shape != nil && h.Shape.Kind != snapshot.ShapeBytes && h.Shape.Kind != snapshot.ShapeHandle {
		r.count = units.Count(h.Shape.Length)
	}
	r.open = func() *screen { return b.holder(h) }
	if b.hasObjects(h) {
		members := action{"m", "members", func() *screen { return b.members(h) }}
		r.actions = []action{members, {"o", "objects", func() *screen { return b.objectsAt(h) }}}
		r.actions = append(r.actions, b.pastActions(h)...)
		if len(h.Children) == 0 {
			r.open = members.open
		}
	} else if len(h.Children) == 0 {
		r.open = func() *screen { return holderFacts(h) }
	}
	r.actions = append(r.actions, action{"i", "facts", func() *screen { return holderFacts(h) }})
	return r
}

func byHeld(a, b contents.Located) int { return cmp.Compare(b.Sizes().Total(), a.Sizes().Total()) }

func (b *browser) holderList(children []*snapshot.Holder, above []snapshot.Step) *list {
	holders := contents.Locate(children, above)
	slices.SortStableFunc(holders, byHeld)
	return listOf(holders, b.holderRow)
}

func (b *browser) roots() *screen {
	return &screen{
		title: "Holders: globals, goroutines and the runtime", columns: holderColumns, searchesNames: true,
		list: b.holderList(b.Snapshot.Graph.Holders, nil),
	}
}

func (b *browser) holder(h contents.Located) *screen {
	return &screen{
		title: fmt.Sprintf("%s holds %s", contents.HolderName(h.Path), units.Bytes(h.Sizes().Total())), about: []string{"path: " + pathText(h.Path)},
		columns: holderColumns, list: b.holderList(h.Children, h.Path), searchesNames: true,
		empty: "Its objects point at nothing further.",
	}
}

func holderFacts(h contents.Located) *screen {
	text := []string{
		"Path: " + pathText(h.Path), "",
		fmt.Sprintf("It holds %s, and alone retains %s.", units.Bytes(h.Bytes), units.Bytes(h.RetainedBytes)),
		fmt.Sprintf("Pointers: %s. Its own objects: %s, of %s, mostly %s.",
			units.Count(h.Refs), units.Count(h.Objects), units.Bytes(h.ShallowBytes), cmp.Or(h.Type, "of no known type")),
	}
	if s := h.Shape; s != nil {
		text = append(text, fmt.Sprintf("Collections (%s): %s, with a length of %s in all.", s.Kind, units.Count(s.Count), units.Count(s.Length)))
	}
	for _, other := range h.CoHolders {
		text = append(text, fmt.Sprintf("Also held by %s (%s pointers).", other.Step, units.Count(other.Refs)))
	}
	for _, site := range h.Sites {
		text = append(text, "", units.Bytes(site.Bytes)+" allocated by")
		for _, f := range site.Stack {
			text = append(text, frameText(f.Function, f.File, f.Line))
		}
	}
	return textScreen(contents.HolderName(h.Path), text)
}

func (b *browser) dominators() *screen {
	if b.index != nil {
		return b.dominatedObjects("Dominators: what each object alone keeps alive", b.index.Undominated())
	}
	s := dominatedTypes("Dominators: what the objects of each type alone keep alive", b.Snapshot.Graph.Dominators)
	s.empty = "This snapshot was saved without them."
	return s
}

func dominatedTypes(title string, all []*snapshot.Dominator) *screen {
	return &screen{title: title, columns: [3]string{"retained", "objects", "type"}, list: listOf(all, func(d *snapshot.Dominator) row {
		r := row{size: units.Bytes(d.RetainedBytes), count: units.Count(d.Objects), text: d.Type}
		if len(d.Children) > 0 {
			r.open = func() *screen { return dominatedTypes("What "+d.Type+" alone keeps alive", d.Children) }
		}
		return r
	})}
}

func (b *browser) types() *screen {
	return &screen{
		title: "Types, by the size of their own objects", columns: [3]string{"size", "objects", "type"},
		list: listOf(b.Snapshot.Graph.Histogram, b.typeRow),
	}
}

func (b *browser) typeRow(t snapshot.TypeUsage) row {
	paths := action{"p", "paths", func() *screen { return b.typePaths(t) }}
	r := row{size: units.Bytes(t.ShallowBytes), count: units.Count(t.Objects), text: t.Type, open: paths.open, actions: []action{paths}}
	if t.RetainedBytes > t.ShallowBytes {
		r.text += "  (retains " + units.Bytes(t.RetainedBytes) + ")"
	}
	if b.index != nil {
		r.open = func() *screen { return b.objects("Objects of "+t.Type, b.index.OfType(t.Type)) }
	}
	return r
}

func (b *browser) typePaths(t snapshot.TypeUsage) *screen {
	return &screen{
		title: "Main paths to " + t.Type, columns: [3]string{"size", "objects", "holder, and its path"},
		empty: "Paths are saved only for the largest types.",
		list: listOf(t.Paths, func(p snapshot.TypePath) row {
			var r row
			if i := slices.IndexFunc(b.holders, func(h contents.Located) bool { return slices.Equal(h.Path, p.Steps) }); i >= 0 {
				r = b.holderRow(b.holders[i])
			}
			r.size, r.count, r.text = units.Bytes(p.ShallowBytes), units.Count(p.Objects), contents.HolderName(p.Steps)+"  "+pathText(p.Steps)
			return r
		}),
	}
}

// names lists every named holder and every type, largest first, to be searched.
func (b *browser) names() *screen {
	holders := slices.DeleteFunc(slices.Clone(b.holders), func(h contents.Located) bool { return h.Name == "" })
	slices.SortStableFunc(holders, byHeld)
	types := b.Snapshot.Graph.Histogram
	rows := indexedList(len(holders)+len(types), func(i int) row {
		if i >= len(holders) {
			return prefixed("type ", b.typeRow(types[i-len(holders)]))
		}
		r := b.holderRow(holders[i])
		if holders[i].Shape != nil {
			return b.collectionRow(holders[i], r.text)
		}
		return r
	})
	return &screen{title: "holders and types", columns: [3]string{"size", "count", "holder or type"}, list: rows}
}

func prefixed(prefix string, r row) row {
	r.text = prefix + r.text
	return r
}
