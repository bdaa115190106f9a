package heapgraph

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A builder makes small graphs. Labels are written as steps with spaces between
// them: "T.f" is a field, "[]" an element, "$g" a global, "go:f" a goroutine,
// "%v" a local and "?" unknown; "!" sets Last and "^" Restart.
type builder struct {
	Graph
	edges   [][]builtEdge
	labels  map[string]LabelID
	classes map[string]ClassID
}

type builtEdge struct {
	to    ObjectID
	label LabelID
}

func newBuilder() *builder {
	return &builder{Graph: Graph{Labels: []Label{{}}}, labels: map[string]LabelID{"": Inside}, classes: map[string]ClassID{}}
}

// object adds an object. A class with a capital letter is a record.
func (b *builder) object(class string, size uint32) ObjectID {
	id, ok := b.classes[class]
	if !ok {
		id = ClassID(len(b.Classes))
		b.classes[class] = id
		space := map[string]Space{"stack": SpaceStack, "static": SpaceStatic, "native": SpaceNative}[class]
		b.Classes = append(b.Classes, Class{Name: class, Space: space, Record: class != strings.ToLower(class), Untyped: class == "untyped"})
	}
	b.Class, b.Size, b.edges = append(b.Class, id), append(b.Size, size), append(b.edges, nil)
	return ObjectID(len(b.Class) - 1)
}

func (b *builder) label(text string) LabelID {
	if id, ok := b.labels[text]; ok {
		return id
	}
	var label Label
	for word := range strings.FieldsSeq(text) {
		switch word {
		case "!":
			label.Last = true
		case "^":
			label.Restart = true
		default:
			label.Steps = append(label.Steps, parseStep(word))
		}
	}
	b.labels[text], b.Labels = LabelID(len(b.Labels)), append(b.Labels, label)
	return b.labels[text]
}

func parseStep(word string) snapshot.Step {
	for prefix, kind := range map[string]snapshot.StepKind{
		"$": snapshot.StepGlobal, "go:": snapshot.StepGoroutine, "%": snapshot.StepLocal, "[]": snapshot.StepElement, "?": snapshot.StepUnknown,
	} {
		if name, ok := strings.CutPrefix(word, prefix); ok {
			return snapshot.Step{Kind: kind, Name: name}
		}
	}
	owner, name, _ := strings.Cut(word, ".")
	return snapshot.Step{Kind: snapshot.StepField, Owner: owner, Name: name}
}

func (b *builder) edge(from ObjectID, label string, to ObjectID) ObjectID {
	b.edges[from] = append(b.edges[from], builtEdge{to, b.label(label)})
	return to
}

func (b *builder) root(label string, rank uint32, o ObjectID) ObjectID {
	b.Roots = append(b.Roots, Root{Object: o, Label: b.label(label), Rank: rank})
	return o
}

func (b *builder) collection(in ObjectID, label string, kind snapshot.ShapeKind, length int64) {
	form := slices.Index(b.Forms, Form{Kind: kind})
	if form < 0 {
		form, b.Forms = len(b.Forms), append(b.Forms, Form{Kind: kind})
	}
	b.Collections = append(b.Collections, Collection{In: in, Label: b.label(label), Form: FormID(form), Length: length})
}

func (b *builder) graph() *Graph {
	g := b.Graph
	for _, edges := range b.edges {
		g.FirstEdge = append(g.FirstEdge, uint32(len(g.EdgeTo)))
		for _, e := range edges {
			g.EdgeTo, g.EdgeLabel = append(g.EdgeTo, e.to), append(g.EdgeLabel, e.label)
		}
	}
	g.FirstEdge = append(g.FirstEdge, uint32(len(g.EdgeTo)))
	return &g
}

func holderAt(t *testing.T, g *snapshot.Graph, path string) *snapshot.Holder {
	t.Helper()
	h := &snapshot.Holder{Children: g.Holders}
	for word := range strings.FieldsSeq(path) {
		i := slices.IndexFunc(h.Children, func(c *snapshot.Holder) bool { return c.Step == parseStep(word) })
		if i < 0 {
			t.Fatalf("no %s on the path %s", word, path)
		}
		h = h.Children[i]
	}
	return h
}

func coHolders(h *snapshot.Holder) (texts []string) {
	for _, c := range h.CoHolders {
		texts = append(texts, fmt.Sprintf("{%s %d}", c.Step, c.Refs))
	}
	return texts
}

func walk(holders []*snapshot.Holder, visit func(*snapshot.Holder)) {
	for _, h := range holders {
		visit(h)
		walk(h.Children, visit)
	}
}

// expect compares by printed form.
func expect(t *testing.T, what, want string, got ...any) {
	t.Helper()
	if text := strings.TrimSpace(fmt.Sprintln(got...)); text != want {
		t.Errorf("%s: got %s, want %s", what, text, want)
	}
}
