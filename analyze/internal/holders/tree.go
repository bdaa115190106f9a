package holders

import (
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A tree is the last snapshot's holders, with the earlier ones laid over them.
type tree struct {
	w     *window.Window
	root  *node
	types map[string]snapshot.Type
	// fields finds a field's nodes wherever they are, and children a node's by step.
	fields   map[snapshot.Step][]*node
	children map[childKey]*node
	// goneBytes is the memory under roots that the last snapshot no longer has.
	goneBytes trend.Series
}

type childKey struct {
	parent *node
	step   snapshot.Step
}

// A record is one holder in one snapshot.
type record struct {
	sizes
	present       bool
	refs, objects int64
	shape         *snapshot.Shape
	sites         []snapshot.Site
}

// sizes count a holder and all below it.
type sizes struct {
	// all is heap, native and stack memory. used is all less the capacity that
	// collections have not filled.
	all, used, heap, native int64
}

func (s *sizes) add(other sizes, sign int64) {
	*s = sizes{s.all + sign*other.all, s.used + sign*other.used, s.heap + sign*other.heap, s.native + sign*other.native}
}

func newTree(w *window.Window) *tree {
	g := w.Last().Graph
	t := &tree{w: w, types: g.Types, fields: map[snapshot.Step][]*node{}, children: map[childKey]*node{}, goneBytes: w.Zeros()}
	t.root = t.build(&snapshot.Holder{Children: g.Holders, Refs: 1}, nil)
	path := make([]snapshot.Step, 0, 64) // deep enough to be allocated only once
	for i, s := range w.Snapshots {
		for place, h := range s.Graph.Holders {
			if _, moved := t.overlay(i, h, t.childOf(t.root, h.Step, place), path); t.children[childKey{t.root, h.Step}] == nil {
				t.goneBytes[i] += h.Bytes + h.NativeBytes + h.StackBytes - moved.all
			}
		}
	}
	t.root.walk(t.fillGaps)
	return t
}

func (t *tree) build(h *snapshot.Holder, parent *node) *node {
	n := &node{Holder: h, parent: parent, history: make([]record, t.w.Size())}
	t.children[childKey{parent, h.Step}] = n
	if h.Kind == snapshot.StepField {
		t.fields[h.Step] = append(t.fields[h.Step], n)
	}
	for _, c := range h.Children {
		n.children = append(n.children, t.build(c, n))
	}
	return n
}

// overlay records h, of snapshot i, at n, the node that stands for it. It returns
// the bytes that h leaves unused, and what was recorded under another parent.
//
// The way to an object can change while the object stays, as when the stack
// that leads to it moves on. So a field that is not found under the same parent
// is looked for elsewhere, by the longest matching end of its path.
func (t *tree) overlay(i int, h *snapshot.Holder, n *node, path []snapshot.Step) (spareBytes int64, moved sizes) {
	path = append(path, h.Step)
	elsewhere := n == nil
	if elsewhere && h.Kind == snapshot.StepField {
		n = t.closest(path)
	}
	spareBytes = spare(h)
	for place, c := range h.Children {
		childSpare, childMoved := t.overlay(i, c, t.childOf(n, c.Step, place), path)
		spareBytes += childSpare
		moved.add(childMoved, 1)
	}
	if n == nil {
		return spareBytes, moved
	}
	bytes := h.Bytes + h.NativeBytes + h.StackBytes
	own := sizes{all: bytes, used: bytes - spareBytes, heap: h.Bytes, native: h.NativeBytes}
	own.add(moved, -1)
	r := &n.history[i]
	r.add(own, 1)
	r.present, r.refs, r.objects, r.sites = true, r.refs+h.Refs, r.objects+h.Objects, slices.Concat(r.sites, h.Sites)
	if h.Shape != nil && (r.shape == nil || h.Shape.Length > r.shape.Length) {
		r.shape = h.Shape
	}
	if elsewhere {
		for up := n.parent; up != nil; up = up.parent {
			up.history[i].add(own, 1)
			up.history[i].present = true
		}
		moved.add(own, 1)
	}
	return spareBytes, moved
}

// childOf also matches a field of a generic type, whose arguments a snapshot may not know.
// It first tries the place that the step has among its siblings, which seldom changes.
func (t *tree) childOf(parent *node, step snapshot.Step, place int) *node {
	if parent == nil {
		return nil
	}
	if place < len(parent.children) && parent.children[place].Step == step {
		return parent.children[place]
	}
	if n := t.children[childKey{parent, step}]; n != nil || step.Kind != snapshot.StepField {
		return n
	}
	for _, c := range parent.children {
		if c.Name == step.Name && names.SameGeneric(c.Owner, step.Owner) {
			return c
		}
	}
	return nil
}

// closest returns the node whose path ends most like this one, or nil on a tie.
func (t *tree) closest(path []snapshot.Step) *node {
	var best *node
	longest := 0
	for _, n := range t.fields[path[len(path)-1]] {
		common := 0
		for up := n; up != nil && common < len(path) && up.Step == path[len(path)-1-common]; up = up.parent {
			common++
		}
		if common > longest {
			best, longest = n, common
		} else if common == longest {
			best = nil
		}
	}
	return best
}

// spare returns the bytes of a collection's own memory that hold nothing yet.
func spare(h *snapshot.Holder) int64 {
	s := h.Shape
	if s == nil || s.Unlimited || s.Limited || s.Capacity <= s.Length || s.Kind == snapshot.ShapeMap {
		return 0
	}
	return int64(float64(h.ShallowBytes) * float64(s.Capacity-s.Length) / float64(s.Capacity))
}

// fillGaps gives a size to the snapshots that lack the node. A graph leaves out holders under its
// cut-off, so the node is taken to have been at the cut-off, or at its next known size if that is
// less.
func (t *tree) fillGaps(n *node) {
	var next sizes
	for i, r := range slices.Backward(n.history) {
		if r.present {
			next = r.sizes
			continue
		}
		cutoff := t.w.Snapshots[i].Graph.CutoffBytes
		n.history[i].sizes = sizes{all: min(next.all, cutoff), used: min(next.used, cutoff), heap: min(next.heap, cutoff)}
	}
}
