package analyze

import (
	"cmp"
	"math"
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A Tree is a node of the dominator, holder or allocation tree, with what lies
// below it. The top node has no name, and stands for the whole.
type Tree struct {
	// Name is a type, a step of a path, or a function.
	Name string `json:"name,omitempty"`
	// Member is set for a collection's elements or keys, whose Name means little without its parent's.
	Member bool `json:"-"`
	// Type is what a holder points at.
	Type string `json:"type,omitempty"`
	// Bytes counts this node and all below it: for a dominator its retained size,
	// and for a holder NativeBytes and StackBytes too.
	Bytes       int64 `json:"bytes"`
	NativeBytes int64 `json:"native_bytes,omitempty"`
	StackBytes  int64 `json:"stack_bytes,omitempty"`
	// RetainedBytes is the heap that cutting a holder alone would free.
	RetainedBytes int64 `json:"retained_bytes,omitempty"`
	// ChangeBytes is nil for a node that the first snapshot does not have.
	ChangeBytes *int64 `json:"change_bytes,omitempty"`
	// Objects and ShallowBytes count this node alone.
	Objects      int64 `json:"objects,omitempty"`
	ShallowBytes int64 `json:"shallow_bytes,omitempty"`
	// Length sums the lengths of a holder's collections.
	Length *int64 `json:"length,omitempty"`
	// SharedWith names whatever else holds a holder's objects.
	SharedWith []string `json:"shared_with,omitempty"`
	// Children come largest first.
	Children []*Tree `json:"children,omitempty"`
	// OmittedChildren, which hold OmittedBytes, were too deep or too small.
	OmittedChildren int   `json:"omitted_children,omitempty"`
	OmittedBytes    int64 `json:"omitted_bytes,omitempty"`
}

func treeOfDominators(before, dominators []*snapshot.Dominator) []*Tree {
	earlier := lists.Index(before, func(d *snapshot.Dominator) string { return d.Type })
	var nodes []*Tree
	for _, d := range dominators {
		node := &Tree{Name: d.Type, Bytes: d.RetainedBytes, Objects: d.Objects, ShallowBytes: d.ShallowBytes}
		var earlierChildren []*snapshot.Dominator
		if e := earlier[d.Type]; e != nil {
			node.ChangeBytes, earlierChildren = new(d.RetainedBytes-e.RetainedBytes), e.Children
		}
		node.Children = treeOfDominators(earlierChildren, d.Children)
		nodes = append(nodes, node)
	}
	return nodes
}

func treeOfHolders(before, holders []*snapshot.Holder) []*Tree {
	earlier := holdersByStep(before)
	var nodes []*Tree
	for _, h := range holders {
		node := &Tree{
			Name: inspectedStepName(h.Step), Type: h.Type, Member: h.Kind == snapshot.StepElement || h.Kind == snapshot.StepKey,
			Bytes: h.Sizes().Total(), NativeBytes: h.NativeBytes, StackBytes: h.StackBytes, RetainedBytes: h.RetainedBytes,
			Objects: h.Objects, ShallowBytes: h.ShallowBytes,
		}
		if h.Shape != nil {
			node.Length = new(h.Shape.Length)
		}
		for _, other := range h.CoHolders {
			node.SharedWith = append(node.SharedWith, inspectedStepName(other.Step))
		}
		var earlierChildren []*snapshot.Holder
		// Each snapshot sums different siblings into "other".
		if e := earlier[h.Step]; e != nil && h.Kind != snapshot.StepOther {
			node.ChangeBytes, earlierChildren = new(node.Bytes-e.Sizes().Total()), e.Children
		}
		node.Children = treeOfHolders(earlierChildren, h.Children)
		nodes = append(nodes, node)
	}
	return nodes
}

func holdersByStep(all []*snapshot.Holder) map[snapshot.Step]*snapshot.Holder {
	return lists.Index(all, func(h *snapshot.Holder) snapshot.Step { return h.Step })
}

// inspectedStepName tells a function's goroutines and nameless variables from a
// global of the same name.
func inspectedStepName(s snapshot.Step) string {
	switch {
	case s.Kind == snapshot.StepGoroutine:
		return s.String() + " (stack)"
	case s.Name == "" && (s.Kind == snapshot.StepLocal || s.Kind == snapshot.StepCapture || s.Kind == snapshot.StepGlobal):
		return cmp.Or(s.Owner, "?") + " (" + string(s.Kind) + ")"
	default:
		return s.String()
	}
}

// prune puts the roots under one top node, and applies the options.
func (in *inspector) prune(roots []*Tree) *Tree {
	bytesOf := func(t *Tree) int64 { return t.Bytes }
	top := &Tree{Children: roots, Bytes: lists.Sum(roots, bytesOf)}
	matches, levels := []*Tree{top}, cmp.Or(max(in.Depth, 0), math.MaxInt)
	if in.Name != "" {
		matches, levels = in.keepMatches(top), levels-1 // a match is itself the first level
	}
	minBytes := int64(in.MinShare * float64(lists.Sum(matches, bytesOf)))
	for _, m := range matches {
		m.limit(levels, minBytes)
	}
	return top
}

// keepMatches removes the branches that lead to no match, and returns the
// highest match of each that is left.
func (in *inspector) keepMatches(t *Tree) (matches []*Tree) {
	t.sortChildren()
	t.Children = slices.DeleteFunc(t.Children, func(child *Tree) bool {
		if in.matches(child.Name) || child.Type != "" && in.matches(child.Type) {
			matches = append(matches, child)
			return false
		}
		matches = append(matches, in.keepMatches(child)...)
		return len(child.Children) == 0
	})
	return matches
}

// limit keeps the given levels below t, and sums up the children that are too deep or too small.
func (t *Tree) limit(levels int, minBytes int64) {
	t.sortChildren()
	t.Children = slices.DeleteFunc(t.Children, func(child *Tree) bool {
		if levels > 0 && child.Bytes >= minBytes {
			child.limit(levels-1, minBytes)
			return false
		}
		t.OmittedChildren++
		t.OmittedBytes += child.Bytes
		return true
	})
}

func (t *Tree) sortChildren() {
	slices.SortStableFunc(t.Children, func(a, b *Tree) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Name, b.Name))
	})
}
