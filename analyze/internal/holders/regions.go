package holders

import (
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/goroutines"
	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/analyze/internal/outlook"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// fanOut is the least that counts as many: a holder with this many references for each of its
// parent's is a collection's members, and not a single object.
const fanOut = 4

// A region is a named holder and all below it, except the named holders that start regions of their
// own. Every byte of the heap lies in exactly one.
type region struct {
	// top is where the region begins. holder is the node to report: top, or a field
	// above it if top is the inside of a container or the queue of a listener.
	top, holder *node
	nodes       []*node
	bytes       trend.Series
	// Candidate is set once the region is found to grow.
	*candidate.Candidate
	// outlook is that of the region alone, before any other is merged into it.
	outlook outlook.Answer
}

// regions cuts the tree into regions. Each named field starts one, unless there are ever more
// instances of it: then it is a field of the members that something above collects, and stays in
// that region.
func (t *tree) regions() []*region {
	var all []*region
	var visit func(n *node, in *region, amongMembers bool)
	visit = func(n *node, in *region, amongMembers bool) {
		amongMembers = amongMembers || in != nil && n.isMultiplied()
		if in == nil || n.isNamed() && !amongMembers {
			in = &region{top: n, holder: t.aboveContainers(n)}
			if t.w.Language.Managed {
				in.holder = t.aboveLibraryContainers(in.holder)
			}
			all = append(all, in)
		}
		in.nodes = append(in.nodes, n)
		for _, c := range n.children {
			visit(c, in, amongMembers)
		}
	}
	for _, root := range t.root.children {
		kind := names.RootOf(root.Step)
		visit(root, nil, kind == names.Bookkeeping || kind == names.Collectable || t.pilesUp(root))
	}
	for _, r := range all {
		r.bytes = r.sum(func(s sizes) int64 { return s.all })
	}
	return all
}

// pilesUp reports whether the node is goroutines that themselves grow in number.
func (t *tree) pilesUp(n *node) bool {
	if n.Kind != snapshot.StepGoroutine || t.w.Size() == 1 {
		return n.Kind == snapshot.StepGoroutine && n.Refs >= goroutines.Least
	}
	return goroutines.Judge(t.w, n.refs()).Rises()
}

// isMultiplied reports whether the node is, or belongs to, ever more members.
func (n *node) isMultiplied() bool {
	switch {
	case !n.multipliesUnder(n.parent):
		return false
	case n.Kind == snapshot.StepLocal:
		// A goroutine has more live variables when it runs than when it waits, so a local can gain
		// references by chance. It is not counted as members if most of its memory lies behind a
		// named field that does not multiply.
		return !slices.ContainsFunc(n.children, func(c *node) bool {
			return c.isNamed() && 3*c.bytes().Last() >= 2*n.bytes().Last() && !c.multipliesUnder(n.parent)
		})
	case n.isField() && len(n.history) > 1:
		// If the number of owners is fixed and the field is set in more and more of them, the field
		// itself is what grows, and starts a region. The slots of a ring buffer are the exception:
		// there the ring is the holder.
		isSlot := n.parent.isMember() && n.parent.Objects == 0 && !n.is(snapshot.ShapeSlice, snapshot.ShapeMap, snapshot.ShapeList)
		owners := n.parent.series(func(r record) int64 { return r.objects })
		return isSlot || max(owners.Rise(), n.parent.refs().Rise(), n.parent.lengths().Rise()) >= 2
	}
	return true
}

// multipliesUnder reports whether the node gains references, and that explains a
// quarter or more of its growth.
func (n *node) multipliesUnder(above *node) bool {
	now := n.history[len(n.history)-1]
	since := slices.IndexFunc(n.history, func(r record) bool { return r.refs > 0 })
	if since < 0 || since == len(n.history)-1 {
		return now.refs >= fanOut*max(above.Refs, 1)
	}
	before := n.history[since]
	gained := now.refs - before.refs
	return gained >= 2 && 4*float64(gained)*float64(now.all) >= float64(now.refs)*float64(now.all-before.all)
}

// sum returns a size of the region alone.
func (r *region) sum(figure func(sizes) int64) trend.Series {
	of := func(n *node) trend.Series { return n.series(func(r record) int64 { return figure(r.sizes) }) }
	total := of(r.top)
	inside := make(map[*node]bool, len(r.nodes))
	for _, n := range r.nodes {
		inside[n] = true
	}
	for _, n := range r.nodes {
		for _, child := range n.children {
			if !inside[child] {
				total = total.Minus(of(child))
			}
		}
	}
	for i := range total {
		total[i] = max(total[i], 0)
	}
	return total
}

// aboveContainers returns the field or global that holds the general-purpose container which n is
// inside, or n. If a variable on a stack holds the container, or a global that is nameless or the
// library's own, a field of the container is more use as a name, and is returned instead.
func (t *tree) aboveContainers(n *node) *node {
	for n.isLink() {
		n = n.namedParent()
	}
	above, outermost := n, n
	for t.insideContainer(above) {
		above, outermost = above.namedParent(), above
	}
	if !above.isVariable() {
		return n
	}
	pkg := names.Package(above.Name)
	if inLibrary := pkg == names.Package(outermost.Owner) && pkg != "main"; !above.isField() && (inLibrary || above.isStandIn()) {
		return outermost
	}
	return above
}

// isLink reports whether the field belongs to a node of a list or tree.
func (n *node) isLink() bool {
	if !n.isField() {
		return false
	}
	above := n.namedParent()
	return above.isVariable() && (n.Recursive && names.IsLink(n.Owner) || above.is(snapshot.ShapeList) && above.Shape.Element == n.Owner)
}

// insideContainer reports whether the field belongs to a general-purpose container type.
func (t *tree) insideContainer(n *node) bool {
	if !n.isField() || n.namedParent() == nil {
		return false
	}
	owner := t.types[n.Owner]
	switch {
	case t.w.Language.Managed:
		return names.IsStandard(owner.Package)
	case names.Package(n.Owner) == "main" || names.IsOwn(owner.Package, t.w.Target):
		return names.IsGeneric(n.Owner) && names.IsContainer(n.Owner)
	}
	return names.IsContainer(n.Owner) || names.IsGeneric(n.Owner) && slices.Contains(owner.Methods, "Len") &&
		t.method(n.Owner, names.AddVerbs) != "" && t.method(n.Owner, names.LookupVerbs) != ""
}

// method returns a method of the type that starts with one of the verbs.
func (t *tree) method(typeName string, verbs names.Vocabulary) string {
	for _, m := range t.types[typeName].Methods {
		if verbs.Starts(m) {
			return m
		}
	}
	return ""
}
