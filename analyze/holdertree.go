package analyze

import (
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/profile"
)

// A node follows one holder of the last snapshot back through the window.
type node struct {
	*profile.Holder
	parent   *node
	children []*node
	// history has what stood for this holder in each snapshot.
	history []record
}

// A record is one holder in one snapshot.
type record struct {
	present bool
	// bytes counts heap, native and stack memory; usedBytes leaves out the
	// capacity that collections have not filled.
	bytes, usedBytes, nativeBytes, refs int64
	shape                               *profile.Shape
}

// A holderTree is the last snapshot's tree, with the earlier ones laid over it.
type holderTree struct {
	w     *window
	root  *node
	types map[string]profile.Type
	named map[profile.Step][]*node
	child map[childKey]*node
	// gone is the memory under roots that the last snapshot no longer has.
	gone series
}

type childKey struct {
	parent *node
	step   profile.Step
}

func newHolderTree(w *window) *holderTree {
	g := w.last().Graph
	t := &holderTree{w: w, types: g.Types, named: map[profile.Step][]*node{}, child: map[childKey]*node{}}
	t.root = t.build(&profile.Holder{Children: g.Holders, Refs: 1}, nil)
	t.gone = w.zeros()
	for i, s := range w.snapshots {
		for _, h := range s.Graph.Holders {
			if _, moved := t.overlay(i, h, t.root, nil); t.child[childKey{t.root, h.Step}] == nil {
				t.gone[i] += h.Bytes + h.NativeBytes + h.StackBytes - moved.bytes
			}
		}
	}
	t.root.walk(func(n *node) { n.fillGaps(w) })
	return t
}

func (t *holderTree) build(h *profile.Holder, parent *node) *node {
	n := &node{Holder: h, parent: parent, history: make([]record, t.w.size())}
	t.child[childKey{parent, h.Step}] = n
	if h.Kind == profile.StepField {
		t.named[h.Step] = append(t.named[h.Step], n)
	}
	for _, c := range h.Children {
		n.children = append(n.children, t.build(c, n))
	}
	return n
}

// overlay records h, of snapshot i, at the node that stands for it. It returns
// the bytes that h leaves unused, and what was recorded under another parent.
//
// The way to an object can change while the object stays, as when the stack
// that leads to it moves on. So a field that is not found under the same parent
// is looked for elsewhere, by the longest matching end of its path.
func (t *holderTree) overlay(i int, h *profile.Holder, parent *node, path []profile.Step) (spareBytes int64, moved record) {
	path = append(path, h.Step)
	n := t.child[childKey{parent, h.Step}]
	if parent == nil {
		n = nil
	} else if n == nil {
		n = parent.instantiation(h.Step)
	}
	elsewhere := n == nil
	if elsewhere && h.Kind == profile.StepField {
		n = t.closest(path)
	}
	spareBytes = spare(h)
	for _, c := range h.Children {
		s, m := t.overlay(i, c, n, path)
		spareBytes += s
		moved.add(m, 1)
	}
	if n == nil {
		return spareBytes, moved
	}
	bytes := h.Bytes + h.NativeBytes + h.StackBytes
	own := record{bytes: bytes, usedBytes: bytes - spareBytes, nativeBytes: h.NativeBytes}
	own.add(moved, -1)
	r := &n.history[i]
	r.add(own, 1)
	r.present, r.refs = true, r.refs+h.Refs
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

// instantiation returns the child that is the same field of a generic type. A
// snapshot may know the type only by its shape, as "T[...]".
func (n *node) instantiation(step profile.Step) *node {
	base, args, generic := strings.Cut(step.Owner, "[")
	if !generic || step.Kind != profile.StepField {
		return nil
	}
	for _, c := range n.children {
		if b, a, _ := strings.Cut(c.Owner, "["); b == base && c.Name == step.Name && (a == "...]" || args == "...]") {
			return c
		}
	}
	return nil
}

func (r *record) add(other record, sign int64) {
	r.bytes += sign * other.bytes
	r.usedBytes += sign * other.usedBytes
	r.nativeBytes += sign * other.nativeBytes
}

// closest returns the node whose path ends most like this one. Between equals
// there is no telling, and no answer.
func (t *holderTree) closest(path []profile.Step) *node {
	var best *node
	longest := 0
	for _, n := range t.named[path[len(path)-1]] {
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
func spare(h *profile.Holder) int64 {
	s := h.Shape
	if s == nil || s.Unlimited || s.Capacity <= s.Length || s.Kind == profile.ShapeMap {
		return 0
	}
	return int64(float64(h.ShallowBytes) * float64(s.Capacity-s.Length) / float64(s.Capacity))
}

// fillGaps gives a size to the snapshots that lack the node. It may have been
// just under the cut-off, so it is taken to be as large as that allows.
func (n *node) fillGaps(w *window) {
	next := n.history[len(n.history)-1]
	for i, r := range slices.Backward(n.history) {
		if r.present {
			next = r
			continue
		}
		cutoff := w.snapshots[i].Graph.CutoffBytes
		n.history[i].bytes, n.history[i].usedBytes = min(next.bytes, cutoff), min(next.usedBytes, cutoff)
	}
}

func (n *node) walk(visit func(*node)) {
	visit(n)
	for _, c := range n.children {
		c.walk(visit)
	}
}

func (n *node) series(figure func(record) int64) series {
	out := make(series, len(n.history))
	for i, r := range n.history {
		out[i] = figure(r)
	}
	return out
}

func (n *node) bytes() series { return n.series(func(r record) int64 { return r.bytes }) }
func (n *node) refs() series  { return n.series(func(r record) int64 { return r.refs }) }

func (n *node) lengths() series {
	return n.series(func(r record) int64 {
		if r.shape == nil {
			return 0
		}
		return r.shape.Length
	})
}

// String names the holder. A field of an unnamed struct goes by its variable.
func (n *node) String() string {
	if above := n.namedParent(); n.Kind == profile.StepField && n.Owner == "struct" && above != nil {
		return above.String() + "." + n.Name
	}
	if n.isBareCapture() {
		return n.Owner + ".(" + string(n.Shape.Kind) + ")"
	}
	return n.Step.String()
}

// isBareCapture reports whether a closure holds one collection in a variable
// without a name. The closure says more than the stack that leads to it.
func (n *node) isBareCapture() bool {
	return n.Kind == profile.StepCapture && n.Name == "" && n.Shape != nil && n.Shape.Count == 1
}

// isNamed reports whether the user can find this step in the source.
func (n *node) isNamed() bool {
	switch n.Kind {
	case profile.StepGlobal, profile.StepGoroutine, profile.StepRuntime, profile.StepWeak, profile.StepField:
		return true
	case profile.StepLocal, profile.StepCapture:
		return (n.Name != "" || n.isBareCapture()) && !strings.HasPrefix(n.Owner, "runtime.")
	default:
		return false
	}
}

// isBookkeeping reports whether a root has no fields that the user could change.
func (n *node) isBookkeeping() bool {
	return n.Kind == profile.StepWeak || n.Kind == profile.StepRuntime && n.Name == "runtime"
}

// isStandIn reports whether the name only describes a stripped variable.
func (n *node) isStandIn() bool {
	return strings.Contains(n.Name, " ") || strings.HasPrefix(n.Name, "field+") || n.isBareCapture()
}

func (n *node) isMember() bool { return n.Kind == profile.StepElement || n.Kind == profile.StepKey }
func (n *node) isRoot() bool   { return n.parent != nil && n.parent.parent == nil }

// namedParent returns the nearest named node above, or nil.
func (n *node) namedParent() *node {
	for up := n.parent; up != nil; up = up.parent {
		if up.isNamed() {
			return up
		}
	}
	return nil
}

// path returns the named steps from a root to the node.
func (n *node) path() []string {
	path := []string{n.String()}
	for up := n.namedParent(); up != nil; up = up.namedParent() {
		path = append(path, up.String())
	}
	slices.Reverse(path)
	return slices.Compact(path)
}
