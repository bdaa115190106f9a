package holders

import (
	"cmp"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/memo"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/graph/fields"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/stackkey"
)

// A region is a field with the memory of its members: all below it that has no region of its own.
type region struct {
	*field
	sizes []snapshot.Sizes
	// spareBytes is the capacity that its collections have not filled.
	spareBytes trend.Series
	sites      []datedSites
	// nodes are its part of the last snapshot's tree. Of those at which the field itself lies, top
	// gained most. holder is top or the node above it that has the name to report.
	nodes       []*node
	top, holder *node
	// firstRoots is the first snapshot's tree.
	firstRoots []*snapshot.Holder
}

type datedSites struct {
	snapshot int
	sites    []snapshot.Site
}

// A node is one of the last snapshot's tree. The tree says what lies around a field, and how it is
// reached, but never whether it grows.
type node struct {
	*snapshot.Holder
	parent   *node
	children []*node
	// field is nil for what is too small to have a row.
	field *field
}

// regions returns every field that is no mere part of another.
func (t *table) regions() []*region {
	var all []*region
	for _, f := range t.fields {
		// A global is nobody's member, even where each class loader has a copy of it.
		isRoot := f.Kind == snapshot.StepGlobal || !f.IsVariable() && f.Kind != snapshot.StepLocal && f.Kind != snapshot.StepCapture
		if !f.gains && (f.multiplies && !isRoot || f.Depth > 0 && f.Below.Kind != snapshot.StepOther) {
			continue
		}
		f.region = &region{field: f, sizes: make([]snapshot.Sizes, t.w.Size()), spareBytes: t.w.Zeros(), firstRoots: t.w.Snapshots[0].Graph.Holders}
		for i, row := range f.history {
			f.region.sizes[i], f.region.spareBytes[i] = row.Own, spare(row.Shape, row.Own.HeapBytes)
		}
		all = append(all, f.region)
	}
	t.nodes, t.pointers = map[snapshot.Step][]*node{}, map[snapshot.Step]int64{}
	for i, s := range t.w.Snapshots {
		fold := folder{table: t, snapshot: i}
		for _, root := range s.Graph.Holders {
			fold.visit(root, nil, nil, false)
		}
	}
	return all
}

// A folder walks one snapshot's tree, and gives the memory of members to the field that has them.
type folder struct {
	*table
	snapshot int
	path     []*snapshot.Holder
}

func (d *folder) visit(h *snapshot.Holder, parent *node, in *region, amongMembers bool) {
	d.path = append(d.path, h)
	f := d.byKey[fields.KeyOf(d.path)]
	// Members can have a field in common with objects that come and go, so that its count says little.
	isMembers := f != nil && amongMembers && !f.gains && f.last().Refs >= fanOut
	switch {
	case f != nil && f.region != nil && !isMembers:
		in, amongMembers = f.region, f.gains
	case in != nil && (amongMembers || f != nil):
		amongMembers = amongMembers || f.multiplies
		d.move(h, f, in)
	}
	if in != nil && h.Sites != nil {
		in.sites = append(in.sites, datedSites{d.snapshot, h.Sites})
	}
	var n *node
	if d.snapshot == d.w.Size()-1 {
		n = d.remember(&node{Holder: h, parent: parent, field: f}, in)
	}
	for _, child := range h.Children {
		d.visit(child, n, in, amongMembers)
	}
	d.path = d.path[:len(d.path)-1]
}

// move counts a node's own memory in a region, and not at its field, which may be nil.
func (d *folder) move(h *snapshot.Holder, from *field, to *region) {
	if from == to.field { // all below some roots is one row
		return
	}
	own, spareBytes := h.Sizes(), spare(h.Shape, h.ShallowBytes)
	for _, child := range h.Children {
		own = own.Minus(child.Sizes())
	}
	i := d.snapshot
	to.sizes[i], to.spareBytes[i] = to.sizes[i].Plus(own), to.spareBytes[i]+spareBytes
	if from != nil && from.region != nil {
		from.region.sizes[i] = from.region.sizes[i].Minus(own)
		from.region.spareBytes[i] -= spareBytes
	}
}

func (t *table) remember(n *node, in *region) *node {
	t.nodes[n.Step] = append(t.nodes[n.Step], n)
	t.pointers[n.nearestNamed().Step] += n.Refs
	if n.parent != nil {
		n.parent.children = append(n.parent.children, n)
	}
	if in != nil {
		in.nodes = append(in.nodes, n)
	}
	return n
}

// spare returns the bytes of a collection's own memory that hold nothing yet.
func spare(s *snapshot.Shape, ownBytes int64) int64 {
	if s == nil || s.Unlimited || s.Limited || s.Capacity <= s.Length || s.Kind == snapshot.ShapeMap {
		return 0
	}
	return int64(float64(ownBytes) * float64(s.Capacity-s.Length) / float64(s.Capacity))
}

func (r *region) bytes() trend.Series {
	return lists.Map(r.sizes, func(s snapshot.Sizes) int64 { return max(s.Total(), 0) })
}

func (r *region) heapBytes() trend.Series {
	return lists.Map(r.sizes, func(s snapshot.Sizes) int64 { return max(s.HeapBytes, 0) })
}

func (r *region) nativeBytes() trend.Series {
	return lists.Map(r.sizes, func(s snapshot.Sizes) int64 { return max(s.NativeBytes, 0) })
}

// place finds the region's top and holder.
func (r *region) place() {
	for _, n := range r.nodes {
		if n.field == r.field && (r.top == nil || n.outweighs(r.top, r.firstRoots)) {
			r.top = n
		}
	}
	if r.top == nil { // it is spread over so many paths that the tree has none of them
		r.top = &node{Holder: &snapshot.Holder{Step: r.Step, Refs: r.last().Refs, Shape: r.last().Shape}, field: r.field}
	}
	r.holder = r.top.nearestNamed()
	for n := r.holder; n != nil; n = n.namedParent() {
		if n.String() == r.name {
			r.holder = n
			break
		}
	}
}

func (n *node) outweighs(other *node, firstRoots []*snapshot.Holder) bool {
	length := func(h *snapshot.Holder) int64 { return cmp.Or(h.Shape, &snapshot.Shape{}).Length }
	gain := func(n *node) int64 { return max(0, length(n.Holder)-length(snapshot.HolderAt(firstRoots, n.steps()))) }
	return cmp.Or(cmp.Compare(gain(n), gain(other)), cmp.Compare(length(n.Holder), length(other.Holder)),
		cmp.Compare(n.Sizes().Total(), other.Sizes().Total())) > 0
}

// allocationSites returns the stacks that allocated the region's memory, with what each gained.
func (r *region) allocationSites() []candidate.Site {
	bytes := map[stackkey.Key]trend.Series{}
	for _, dated := range r.sites {
		for _, site := range dated.sites {
			series := memo.Get(bytes, stackkey.Of(site.Stack), func() trend.Series { return make(trend.Series, len(r.sizes)) })
			series[dated.snapshot] += site.Bytes
		}
	}
	var sites []candidate.Site
	for _, n := range r.nodes {
		for _, site := range n.Sites {
			key := stackkey.Of(site.Stack)
			share := float64(site.Bytes) / float64(max(bytes[key].Last(), 1))
			sites = append(sites, candidate.Site{Site: site, GainBytes: share * weight(bytes[key])})
		}
	}
	return sites
}

// lineage returns the nodes from a root to this one.
func (n *node) lineage() []*snapshot.Holder {
	if n == nil {
		return nil
	}
	return append(n.parent.lineage(), n.Holder)
}

// steps returns every step from a root to the node.
func (n *node) steps() []snapshot.Step {
	return lists.Map(n.lineage(), func(h *snapshot.Holder) snapshot.Step { return h.Step })
}

func (n *node) String() string { return fields.NameOf(n.lineage()) }
func (n *node) isNamed() bool  { return n.parent == nil || fields.IsNamed(n.Holder) }
func (n *node) isField() bool  { return n.Kind == snapshot.StepField }

// namedParent returns the nearest named node above, or nil.
func (n *node) namedParent() *node {
	if n.parent == nil {
		return nil
	}
	return n.parent.nearestNamed()
}

func (n *node) nearestNamed() *node {
	if n.isNamed() {
		return n
	}
	return n.namedParent()
}

// siblings returns the fields of the same object, the node included.
func (n *node) siblings() []*node {
	if n.parent == nil {
		return nil
	}
	return lists.Filter(n.parent.children, func(other *node) bool { return other.field != nil })
}
