package explore

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/cli/render"
	"github.com/leakhunt/leakhunt/internal/graph/contents"
	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
)

// This file has the screens that need the heap itself.

// previewValues is how much of a member is read for its row, and so is found by a search.
const previewValues = 150

var objectColumns = [3]string{"retained", "", "object"}

func (b *browser) hasObjects(h contents.Located) bool {
	if b.index == nil {
		return false
	}
	at, ok := b.index.Find(h.Path)
	return ok && len(b.index.Objects(at)) > 0
}

func (b *browser) members(h contents.Located) *screen {
	at, _ := b.index.Find(h.Path)
	title := "Members of " + contents.HolderName(h.Path)
	if count := b.holderRow(h).count; count != "" {
		title += ": " + count
	}
	return &screen{
		title: title, about: []string{"path: " + pathText(h.Path)},
		columns: [3]string{"retained", "", "member"}, list: b.valueList(b.Heap.MembersAt(b.index.Objects(at)), at),
	}
}

func (b *browser) objectsAt(h contents.Located) *screen {
	at, _ := b.index.Find(h.Path)
	s := b.objects("Objects at "+contents.HolderName(h.Path), b.index.Objects(at))
	s.about = []string{"path: " + pathText(h.Path)}
	return s
}

func (b *browser) objects(title string, all []heapgraph.ObjectID) *screen {
	return &screen{title: title, columns: objectColumns, list: listOf(all, b.objectRow)}
}

func (b *browser) dominatedObjects(title string, all []heapgraph.ObjectID) *screen {
	s := &screen{title: title, columns: objectColumns, empty: "It keeps nothing else alive by itself."}
	s.list = listOf(all, func(o heapgraph.ObjectID) row {
		r := b.objectRow(o)
		if below := b.index.Dominated(o); len(below) > 0 {
			r.actions = append(r.actions, action{"f", "fields", r.open})
			r.open = func() *screen { return b.dominatedObjects("What "+b.nameOf(o)+" alone keeps alive", below) }
		}
		return r
	})
	return s
}

// nameOf names an object by its type and address, or a variable by its place.
func (b *browser) nameOf(o heapgraph.ObjectID) string {
	g := b.Heap.Graph
	if addr, ok := b.Heap.Address(o); ok {
		return fmt.Sprintf("%s @%#x", g.Classes[g.Class[o]].Name, addr)
	}
	if path := b.index.Path(b.index.Of(o)); len(path) > 0 && g.Classes[g.Class[o]].Space != heapgraph.SpaceNative {
		return stepText(path[len(path)-1])
	}
	return g.Classes[g.Class[o]].Name
}

func (b *browser) objectRow(o heapgraph.ObjectID) row {
	v := b.Heap.Open(o)
	return row{
		size: units.Bytes(b.index.RetainedBytes(o)), text: b.nameOf(o) + "  " + b.preview(v, 0),
		open: func() *screen { return b.value(v, 0) }, actions: b.objectActions(o),
	}
}

func (b *browser) objectActions(o heapgraph.ObjectID) []action {
	referrers := b.index.Referrers(o)
	return []action{
		{"p", "path", func() *screen { return b.path(o) }},
		{"r", "referrers (" + units.Count(int64(len(referrers))) + ")", func() *screen {
			return &screen{
				title: "Who points at " + b.nameOf(o), columns: [3]string{"retained", "", "field, and its object"},
				list: listOf(referrers, b.referrerRow), empty: "Nothing does: it is a root.",
			}
		}},
		{"d", "retained", func() *screen {
			return b.dominatedObjects("What "+b.nameOf(o)+" alone keeps alive", b.index.Dominated(o))
		}},
		{"e", "pointers", func() *screen { return b.pointers(o) }},
	}
}

// edgeName is empty within a container.
func (b *browser) edgeName(e heapgraph.Edge) string {
	return contents.StepsName(b.Heap.Graph.Labels[b.Heap.Graph.EdgeLabel[e]].Steps)
}

func (b *browser) referrerRow(e heapgraph.Edge) row {
	r := b.objectRow(b.index.From(e))
	if name := b.edgeName(e); name != "" {
		return prefixed(name+" of ", r)
	}
	return r
}

// pointers lists an object's edges as they are, with the insides of containers.
func (b *browser) pointers(o heapgraph.ObjectID) *screen {
	g := b.Heap.Graph
	first := g.FirstEdge[o]
	return &screen{
		title: "What " + b.nameOf(o) + " points at", columns: [3]string{"retained", "", "field and object"},
		list: indexedList(int(g.FirstEdge[o+1]-first), func(i int) row {
			e := heapgraph.Edge(first) + heapgraph.Edge(i)
			return prefixed(cmp.Or(b.edgeName(e), "(inside)")+"  ", b.objectRow(g.EdgeTo[e]))
		}),
	}
}

// path goes up from an object to its root. A run of like links makes one row.
func (b *browser) path(o heapgraph.ObjectID) *screen {
	g := b.Heap.Graph
	// A chain is followed for strideLinks at a time, which takes about a millisecond.
	const strideLinks = 1000
	isAlike := func(e, other heapgraph.Edge) bool {
		return g.EdgeLabel[e] == g.EdgeLabel[other] && g.Class[g.EdgeTo[e]] == g.Class[g.EdgeTo[other]]
	}
	rows := func(yield func(func() row) bool) {
		if !yield(func() row { return b.objectRow(o) }) {
			return
		}
		for e, ok := b.index.Via(o); ok; {
			last, links := e, int64(0)
			for ; ok && isAlike(e, last); e, ok = b.index.Via(b.index.From(e)) {
				if last, links = e, links+1; links%strideLinks == 0 && !yield(nil) {
					return
				}
			}
			prefix := "<- "
			if links > 1 {
				prefix += "(" + units.Count(links) + " times) "
			}
			if !yield(func() row { return prefixed(prefix, b.referrerRow(last)) }) {
				return
			}
		}
	}
	return &screen{
		title: "From " + b.nameOf(o) + " up to a root", about: []string{"holder: " + pathText(b.index.Path(b.index.Of(o)))},
		columns: [3]string{"retained", "", "field, and its object"}, list: lazyList(rows),
	}
}

// value shows a value's parts. It is a member of the collection at in, if that is not zero.
func (b *browser) value(v contents.Value, in heapgraph.Place) *screen {
	s := &screen{columns: [3]string{"retained", "", "field"}, list: fixedList(nil)}
	v = contents.MarkSecrets(v)
	switch {
	case v.Parts != nil:
		s.list = b.valueList(v.Parts, in)
	case v.Text != "":
		s = textScreen("", []string{b.shown(v)})
	}
	s.title = strings.TrimSpace(v.Name + "  " + v.Type)
	if v.Kind == contents.Entry {
		s.title = "Member " + s.title
	}
	if v.Kind == contents.List {
		s.title, s.columns[2] = s.title+"  "+v.Text, "member"
	}
	if o := v.Object; o != contents.NoObject {
		s.actions, s.title = b.objectActions(o), strings.TrimSpace(v.Name+"  "+b.nameOf(o))
		s.about = []string{
			fmt.Sprintf("%s of its own, %s retained", units.Bytes(b.index.ShallowBytes(o)), units.Bytes(b.index.RetainedBytes(o))),
			"holder: " + pathText(b.index.Path(b.index.Of(o))),
		}
		if b.flattener == nil {
			s.empty = "It points at nothing. To see what it holds, add --show-values."
			if v.Kind == contents.Record {
				s.stop()
				s.list = b.valueList(b.withDeclaredFields(v), in)
			}
		}
	}
	return s
}

// withDeclaredFields follows an object's pointers with the names of its other fields.
func (b *browser) withDeclaredFields(v contents.Value) iter.Seq[contents.Value] {
	return func(yield func(contents.Value) bool) {
		shown := map[string]bool{}
		if v.Parts != nil {
			for part := range v.Parts {
				if !yield(part) {
					return
				}
				shown[part.Name[:strings.IndexAny(part.Name+".", ".[")]] = true
			}
		}
		if b.Heap.Graph.Describe == nil {
			return
		}
		t, _ := b.Heap.Graph.Describe(v.Type)
		for _, f := range t.Fields {
			if !shown[f.Name] && !yield(contents.Value{Name: f.Name, Type: f.Type, Object: contents.NoObject}) {
				return
			}
		}
	}
}

func (b *browser) valueList(parts iter.Seq[contents.Value], in heapgraph.Place) *list {
	return lazyList(func(yield func(func() row) bool) {
		for v := range parts {
			if !yield(func() row { return b.valueRow(v, in) }) {
				return
			}
		}
	})
}

// valueRow puts the type last, where it does not crowd out the value.
func (b *browser) valueRow(v contents.Value, in heapgraph.Place) row {
	v = contents.MarkSecrets(v)
	typeName := v.Type
	if b.flattener == nil && v.Object != contents.NoObject {
		typeName = b.nameOf(v.Object)
	}
	r := row{text: strings.Join(render.Present([]string{v.Name, b.preview(v, in), typeName}), "  ")}
	if v.Parts != nil || v.Kind == contents.String || v.Object != contents.NoObject {
		r.open = func() *screen { return b.value(v, in) }
	}
	o := v.Object
	if v.Kind == contents.Entry { // it is no object, so its value stands for it
		for part := range v.Parts {
			o = part.Object
		}
	}
	if o != contents.NoObject {
		r.size, r.actions = units.Bytes(b.index.RetainedBytes(o)), b.objectActions(o)
	}
	return r
}

// shown hides a marked value's credentials, until the user asks for them.
func (b *browser) shown(v contents.Value) string {
	if !b.revealsSecrets {
		v = v.Hidden()
	}
	return v.Shown()
}

// preview is a value in one line: its strings and peers if it has any, since those say
// which one it is, and else its numbers.
func (b *browser) preview(v contents.Value, in heapgraph.Place) string {
	switch {
	case v.Kind == contents.Entry:
		var sides []string
		for part := range v.Parts {
			sides = append(sides, cmp.Or(b.preview(part, in), part.Type))
		}
		return strings.Join(sides, " => ")
	case b.flattener == nil:
		return ""
	case v.Parts == nil || v.Kind == contents.Peer || v.Kind == contents.Plain:
		return b.shown(v)
	}
	var texts, numbers []string
	for _, leaf := range b.flattener.Leaves(v, in, previewValues) {
		switch {
		case leaf.IsZero():
		case leaf.Kind == contents.Plain:
			numbers = append(numbers, strings.TrimPrefix(leaf.Name+"="+b.shown(leaf.Value), "="))
		case !slices.Contains(texts, b.shown(leaf.Value)):
			texts = append(texts, b.shown(leaf.Value))
		}
	}
	if len(texts) == 0 {
		texts = numbers
	}
	if len(texts) == 0 {
		return b.shown(v)
	}
	return "{" + strings.Join(texts, " ") + "}"
}
