package mutators

import (
	"go/token"
	"reflect"
	"regexp"
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/locate"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// maxOuterAnchors is how many fields above the collection's own are searched too. A
// table that is swapped whole, or a wrapper that keeps its size, is rarely further off.
const maxOuterAnchors = 2

// An anchor is a field or variable on the way to the collection.
type anchor struct {
	// hop indexes the hops of an instance.
	hop int
	typ *gobin.Type
	// It is a field at offset in owner, or a global at address, or else a variable of function.
	owner           *gobin.Type
	offset, address uint64
	function        string
	exported        bool
	// leadsTo is the struct of the next field on the path, if there is one.
	leadsTo *gobin.Type
	// inner is set if it holds the collection itself.
	inner bool
}

func (a *anchor) isVariable() bool { return a.function != "" }

// A form says how the code changes a collection.
type form uint8

const (
	// builtIn is a map, slice, string or channel.
	builtIn form = iota
	// library is a container that is changed by calling another package's methods.
	library
	// linked is a list, tree or ring whose owner's own methods set its links.
	linked
)

// A route is the last steps of a focus's path, as the fields and variables to
// look for in the code.
type route struct {
	binary *gobin.Binary
	found  locate.Found
	hops   []locate.Hop
	// anchors has the inner ones first, and then those further and further out.
	anchors []*anchor
	// holder indexes hops.
	holder int
	form   form
	// kind and collection describe what is built in. The type may be nil.
	kind       reflect.Kind
	collection *gobin.Type
	// packages declare the container's insides, and link is the type of its nodes, if any.
	packages []string
	link     *gobin.Type
	// local is the variable that the hops start from, if they do.
	local snapshot.Step
	// isOnStack is set if the collection's owner is itself a local variable.
	isOnStack bool
	// untyped is where the owner of a global anchor without a type may begin. statics has the globals
	// that point there, by their own addresses.
	untyped addrspace.Range
	statics map[uint64]uint64
}

// standardContainers are the packages whose containers a path does not look into.
var standardContainers = []string{
	"bytes", "strings", "container/list", "container/ring", "sync", "internal/sync", "internal/concurrent",
}

// withOwners finds the collections again, with hops for the fields above the holder.
func withOwners(set *objects.Set, found locate.Found) locate.Found {
	wider := found.Focus
	for named := 0; wider.Holder > 0 && wider.Holder < len(wider.Path) && named <= maxOuterAnchors; {
		wider.Holder--
		if isNamed(wider.Path[wider.Holder]) {
			named++
		}
	}
	if wider.Holder == found.Focus.Holder || len(found.Instances) == 0 {
		return found
	}
	again := locate.Find(set, wider)
	if again.Length < found.Length { // the path now starts elsewhere
		return found
	}
	again.Focus = found.Focus
	return again
}

func isNamed(step snapshot.Step) bool {
	named := []snapshot.StepKind{snapshot.StepField, snapshot.StepGlobal, snapshot.StepLocal, snapshot.StepCapture}
	return slices.Contains(named, step.Kind)
}

// newRoute returns nil if the path ends in something that the code does not name.
func newRoute(set *objects.Set, found locate.Found) *route {
	in := found.Instances[0]
	r := &route{binary: set.Binary, found: found, hops: slices.Clone(in.Hops)}
	r.holder = found.Focus.Holder - (len(found.Focus.Path) - len(in.Hops))
	last := r.namedBefore(len(r.hops))
	switch {
	case last < 0:
		return nil
	case in.Type != nil && in.Type.Kind == reflect.Struct && slices.Contains(standardContainers, in.Type.Package):
		r.form, r.packages, r.collection = library, standardContainers, in.Type
		r.anchorAt(last)
	case in.Kind == snapshot.ShapeList:
		r.link = in.Type
		r.containerAt(last)
	case r.treeAbove(last):
		r.containerAt(last)
	default:
		r.kind, r.collection = builtInKind(in), in.Type
		r.anchorAt(last)
	}
	if len(r.anchors) == 0 {
		return nil
	}
	r.findStatics(set)
	owner := r.hops[last].OwnerAddress
	r.isOnStack = owner != 0 && set.Heap.SpanAt(owner) == nil && !r.binary.Image.Contains(owner)
	return r
}

func builtInKind(in locate.Instance) reflect.Kind {
	switch {
	case in.Kind == snapshot.ShapeMap:
		return reflect.Map
	case in.Kind == snapshot.ShapeChannel:
		return reflect.Chan
	case in.Type != nil && in.Type.Kind == reflect.String:
		return reflect.String
	default:
		return reflect.Slice
	}
}

func (r *route) namedBefore(hop int) int {
	for i, before := range slices.Backward(r.hops[:hop]) {
		if isNamed(before.Step) {
			return i
		}
	}
	return -1
}

// treeAbove reports whether the members are spread over the nodes of a tree, and notes their type.
func (r *route) treeAbove(last int) bool {
	if isSpread := 2*r.found.Instances[0].Length < r.found.Length; !isSpread {
		return false
	}
	for i := last; i >= 0 && r.hops[last].Owner != nil; i = r.namedBefore(i) {
		hop := r.hops[i]
		if hop.Owner == nil || hop.Owner.Package != r.hops[last].Owner.Package {
			break
		}
		if leadsTo(hop.Type, hop.Owner, 0) {
			r.link = hop.Owner
		}
	}
	return r.link != nil
}

// leadsTo reports whether a value of type t holds pointers to target, other than
// through a pointer to another struct.
func leadsTo(t, target *gobin.Type, depth int) bool {
	const maxDepth = 4
	switch {
	case t == nil || depth > maxDepth:
		return false
	case t.Kind == reflect.Struct:
		return slices.ContainsFunc(t.Fields(), func(f gobin.Field) bool { return leadsTo(f.Type, target, depth+1) })
	case t.Kind == reflect.Pointer && t.Elem() != nil && t.Elem().Kind == reflect.Struct:
		return sameType(t.Elem(), target)
	default:
		return leadsTo(t.Elem(), target, depth+1)
	}
}

// containerAt sets the anchors for a container in whose insides a hop lies.
func (r *route) containerAt(root int) {
	for i := root; i > 0; i-- {
		if before := r.namedBefore(i); before >= 0 && sameType(r.hops[i].Owner, r.link) {
			root = before
		}
	}
	header := r.hops[root].Owner
	for _, t := range []*gobin.Type{header, r.link} {
		if t != nil {
			r.packages = append(r.packages, t.Package)
		}
	}
	if user := r.namedBefore(root); header != nil && user >= 0 && r.isUsedFromOutside(r.hops[user], header) {
		r.form, r.collection = library, header
		r.anchorAt(user)
		return
	}
	r.form = linked
	r.anchorAt(root)
	if header == nil || r.link == nil {
		return
	}
	for _, f := range header.Fields() { // such as the tail, beside the head
		if f.Offset != r.hops[root].Offset && leadsTo(f.Type, r.link, 0) {
			r.anchors = slices.Insert(r.anchors, 1, &anchor{hop: root, typ: f.Type, owner: header, offset: f.Offset, inner: true})
		}
	}
}

// isUsedFromOutside reports whether a field of another package holds a container, in
// such a way that the calls of its methods can be followed.
func (r *route) isUsedFromOutside(user locate.Hop, header *gobin.Type) bool {
	return user.Owner != nil && user.Owner.Package != header.Package && user.Type.Kind != reflect.Interface
}

// retry picks other anchors after a search found no adder, and reports whether
// there are any. A slice may be the storage of a ring or a chain, and the field
// of an owner on a stack can be treated as a local variable.
func (r *route) retry() bool {
	inner := r.anchors[0]
	switch {
	case inner.owner == nil:
		return false
	case r.local.Owner != "" && r.form != linked && r.isOnStack:
		r.anchors = []*anchor{{hop: inner.hop, typ: inner.typ, function: enclosing(r.local.Owner), inner: true}}
	case r.form == builtIn && r.kind == reflect.Slice:
		if leadsTo(inner.owner, inner.owner, 0) {
			r.link = inner.owner
		}
		r.anchors = nil
		r.containerAt(inner.hop)
	default:
		return false
	}
	return len(r.anchors) > 0
}

// anchorAt makes a hop the inner anchor, and adds those above it.
func (r *route) anchorAt(inner int) {
	for i := inner; i >= 0 && (len(r.anchors) <= maxOuterAnchors || i >= r.holder); i = r.namedBefore(i) {
		if step := r.hops[i].Step; step.Kind == snapshot.StepLocal {
			r.local = step
		}
		a := r.newAnchor(i, i == inner)
		if a == nil || len(r.anchors) == maxAnchors {
			return
		}
		r.anchors = append(r.anchors, a)
	}
}

// maxAnchors bounds how many fields and variables of a long path are searched for.
const maxAnchors = 8

func (r *route) newAnchor(i int, inner bool) *anchor {
	hop, in := &r.hops[i], r.found.Instances[0]
	isBare := hop.Owner == nil && hop.OwnerAddress != 0
	a := &anchor{hop: i, inner: inner, exported: isBare || isExported(hop.Step.Name)}
	if !inner {
		a.leadsTo = r.hops[r.anchors[len(r.anchors)-1].hop].Owner
	}
	isLast := i == len(r.hops)-1
	switch {
	case isBare && isLast:
		r.describeOwner(hop, r.standIn(hop.Address == in.Address))
	case isBare && a.leadsTo != nil && r.hops[i+1].Owner == a.leadsTo:
		r.describeOwner(hop, gobin.PointerTo(a.leadsTo))
	}
	a.typ = hop.Type
	switch kind := hop.Step.Kind; {
	case hop.Owner != nil && hop.Type != nil:
		a.owner, a.offset = hop.Owner, hop.Offset
	case isLast && r.binary.IsGlobal(in.Address):
		a.address, a.typ = in.Address, r.standIn(true)
	case kind == snapshot.StepGlobal && hop.Address != 0:
		a.address = hop.Address
	case inner && (kind == snapshot.StepLocal || kind == snapshot.StepCapture) && hop.Step.Owner != "":
		a.function = enclosing(hop.Step.Owner)
	default:
		return nil
	}
	switch {
	case a.typ != nil && (!a.isVariable() || !isLast):
	case !inner && (a.leadsTo == nil || r.anchors[len(r.anchors)-1].hop != i+1):
		return nil // a global without a type that holds a collection, not a pointer to the next owner
	case !inner:
		a.typ = gobin.PointerTo(a.leadsTo)
	case isLast:
		a.typ = r.standIn(false)
	default: // the path goes on into its elements, so assume a map
		a.typ = &gobin.Type{Kind: reflect.Map, Size: gobin.WordSize}
	}
	return a
}

// standIn makes up a type for a variable whose own is not known. The variable is the
// collection if holds is set, and else points at it.
func (r *route) standIn(holds bool) *gobin.Type {
	switch {
	case r.form == linked && r.link != nil:
		return gobin.PointerTo(r.link)
	case r.form == library && !holds:
		return gobin.PointerTo(r.collection)
	case r.collection != nil && (r.form == library || r.collection.Kind == r.kind):
		return r.collection
	case r.kind == reflect.Slice:
		return &gobin.Type{Kind: reflect.Slice, Size: 3 * gobin.WordSize}
	default:
		return &gobin.Type{Kind: r.kind, Size: gobin.WordSize}
	}
}

var (
	lastName      = regexp.MustCompile(`[^. ]*$`)
	closureSuffix = regexp.MustCompile(`(\.(func|gowrap|deferwrap)?[0-9]+|-range[0-9]+)+$`)
)

func isExported(name string) bool { return token.IsExported(lastName.FindString(name)) }

// enclosing returns the declared function in which a closure is written.
func enclosing(function string) string { return closureSuffix.ReplaceAllString(function, "") }

// sameType allows for a type being known from both its descriptor and DWARF.
func sameType(a, b *gobin.Type) bool {
	return a != nil && b != nil && (a == b || a.Size == b.Size && a.Name == b.Name && a.Package == b.Package)
}

// isCollection reports whether t could be the type of the built-in collection itself,
// and not that of one which holds it.
func (r *route) isCollection(t *gobin.Type) bool {
	if r.form != builtIn || t.Kind != r.kind {
		return false
	}
	c := r.collection
	return c == nil || c.Elem() == nil || t.Elem() == nil || sameType(t.Elem(), c.Elem())
}

// isInside reports whether a struct that is reached from an anchor is still a part of what it holds.
func (r *route) isInside(a *anchor, t *gobin.Type) bool {
	return t.Package == "sync/atomic" || a.inner && r.form != builtIn && slices.Contains(r.packages, t.Package) &&
		(r.form == library || r.link == nil || sameType(t, r.link) || leadsTo(t, r.link, 0))
}

// isNearby reports whether a function is in the package of an anchor's owner, or in that
// of one of the owner's fields, such as the list beside a cache's map.
func (r *route) isNearby(function string) bool {
	pkg, _ := symbol.Split(function)
	declares := func(f gobin.Field) bool {
		t := f.Type
		if t.Kind == reflect.Pointer && t.Elem() != nil {
			t = t.Elem()
		}
		return t.Kind == reflect.Struct && t.Package == pkg && pkg != "sync" && pkg != "time"
	}
	return r.isContainerCode(function) || slices.ContainsFunc(r.anchors, func(a *anchor) bool {
		return a.owner != nil && (a.owner.Package == pkg || slices.ContainsFunc(a.owner.Fields(), declares))
	})
}
