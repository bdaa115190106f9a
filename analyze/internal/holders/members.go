package holders

import (
	"cmp"
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A list is the collection in which a region's memory gathers, of whatever shape.
type list struct {
	*node
	// members is its length as a user counts it.
	members trend.Series
	// chained is set when the members lie in arrays, one in each node of a linked list.
	chained bool
}

// listOf returns the region's own collection or, where collections nest (a map of
// slices), the outermost whose length explains the growth. It may be nil.
func (t *tree) listOf(r *region) *list {
	if r.top.Kind == snapshot.StepRuntime && t.w.Language.Managed {
		return nil
	}
	var found *list
	for _, n := range r.nodes {
		if n.Shape == nil {
			continue
		}
		switch inner := (&list{node: n, members: n.lengths()}); {
		case found != nil && found.isScaffolding(n):
			inner.chained, inner.members = found.is(snapshot.ShapeList), r.holder.totalLength(n.Step)
			return inner
		case n != r.top && (n.isNamed() || n.namedParent() != r.top): // it belongs to a member
		case found == nil, found.members.Rise() < 2 && inner.members.Rise() > 0,
			t.w.Size() == 1 && found.members.Last() < fanOut && inner.members.Last() > found.members.Last():
			found = inner
		}
	}
	if found != nil {
		found.countMembers()
	}
	return found
}

// isScaffolding reports whether the list is only the nodes of a chain or tree,
// whose real members lie in the array that is the given field of each node.
func (l *list) isScaffolding(field *node) bool {
	ofNodes := l.is(snapshot.ShapeList) || l.Shape.Element == l.Owner
	return ofNodes && field.isField() && field.Owner == l.Shape.Element && field.is(snapshot.ShapeSlice) &&
		field.Shape.Element != field.Owner && field.Shape.Length >= fanOut*field.Shape.Count
}

// totalLength sums a field's lengths wherever it occurs below the node.
func (n *node) totalLength(field snapshot.Step) trend.Series {
	total := make(trend.Series, len(n.history))
	n.walk(func(below *node) {
		if below.Step == field {
			total = total.Plus(below.lengths())
		}
	})
	return total
}

// countMembers corrects the length where it is not what a user would count.
func (l *list) countMembers() {
	for _, member := range l.children {
		if !member.isMember() {
			continue
		}
		// One channel that is listed under several keys is one member.
		if l.Shape.Count > 1 && member.is(snapshot.ShapeChannel) && member.Shape.Count*l.Shape.Count >= l.Shape.Length {
			l.members = member.shapeSeries(func(s *snapshot.Shape) int64 { return s.Count })
		}
		// In a slice of slots that was made at full length, the length never changes. Count the
		// slots whose field points at something.
		for _, field := range member.children {
			if l.isFull() && l.members.Rise() == 0 && member.Objects == 0 && len(l.history) > 1 && field.isMultiplied() {
				l.members = field.refs()
			}
		}
	}
}

// isFull reports whether a slice's length is its capacity, as with a ring's array,
// whose length says nothing of how much of it is in use.
func (l *list) isFull() bool { return l.is(snapshot.ShapeSlice) && l.Shape.Length == l.Shape.Capacity }

// grows reports whether the list gains members. With one snapshot it is assumed to. l may be nil.
func (l *list) grows() bool { return l != nil && (len(l.members) == 1 || l.members.Rise() > 0) }

// drains reports whether members leave at the front while others join at the back.
func (l *list) drains() bool {
	switch {
	case l.Recursive || l.isLink() && !l.chained: // a tree's members move when it is balanced
		return false
	case len(l.history) == 1:
		return l.Shape.Consumed > 0 && l.is(snapshot.ShapeSlice)
	}
	compared, moved := 0, 0
	for i := 1; i < len(l.history); i++ {
		a, b := l.history[i-1].shape, l.history[i].shape
		// Skip an interval in which a slice was reallocated: that moves both ends without any
		// member being read.
		if a == nil || b == nil || b.Capacity > a.Capacity && b.Consumed == 0 && !l.chained && b.Kind != snapshot.ShapeList {
			continue
		}
		compared++
		bothEnds := a.Front != b.Front && a.Back != b.Back && a.Front != 0
		if bothEnds || b.Consumed != a.Consumed && (l.Shape.Count <= fanOut || l.chained) {
			moved++
		}
	}
	return moved >= min(2, len(l.history)-1) && 3*moved >= 2*compared
}

// typeName is the collection's type, or else its structure.
func (l *list) typeName(language names.Language) string {
	kind := string(l.Shape.Kind)
	if l.is(snapshot.ShapeSlice) {
		kind = language.Slice
	}
	switch {
	case l.is(snapshot.ShapeBytes):
		return "buffer"
	case l.Shape.Element == "":
		return kind
	case l.is(snapshot.ShapeMap) && l.Shape.Key != "":
		return "map from " + l.Shape.Key + " to " + l.Shape.Element
	}
	return kind + " of " + l.Shape.Element
}

// roleOf says what the members of the collection at n are for, and gives their type.
func (t *tree) roleOf(n *node) (role kinds.MemberRole, typeName string) {
	consider := func(r kinds.MemberRole, name string) {
		if r > role {
			role, typeName = r, name
		}
	}
	for _, name := range []string{n.Shape.Element, n.Shape.Key} {
		consider(t.callable(name), name)
	}
	for _, member := range n.children {
		if !member.isMember() {
			continue
		}
		record := cmp.Or(member.Type, n.Shape.Element) // members that lie inline have no type of their own
		consider(max(t.callable(member.Type), t.recordRole(record, member)), record)
		if member.Shape != nil && !member.is(snapshot.ShapeChannel) {
			consider(t.roleOf(member))
		}
	}
	return role, typeName
}

// callable returns the role of a type that exists to be called or signalled: a func, a channel or a
// small interface. For any other it returns Data.
func (t *tree) callable(name string) kinds.MemberRole {
	const fewMethods = 4 // an interface with more describes a whole object, not a callback
	typ := t.types[name]
	acts := slices.ContainsFunc(typ.Methods, func(m string) bool { return !names.ValueVerbs.Starts(m) })
	switch {
	case typ.Role == snapshot.RoleFunc:
		return kinds.Func
	case typ.Role == snapshot.RoleChannel:
		return kinds.Channel
	case typ.Role == snapshot.RoleInterface && acts && len(typ.Methods) <= fewMethods:
		return kinds.Interface
	}
	return kinds.Data
}

// recordRole returns Wrapper for a struct that has something callable and little else, Record if it
// has more, and Data if nothing in it is callable. A field of type any counts by what it holds,
// which the members' nodes show.
func (t *tree) recordRole(name string, members *node) kinds.MemberRole {
	var callables, payloads int
	for _, f := range t.types[name].Fields {
		i := slices.IndexFunc(members.children, func(c *node) bool { return c.Owner == name && c.Name == f.Name })
		switch role := t.callable(f.Type); {
		case role == kinds.Interface && len(t.types[f.Type].Methods) > 1, names.IsCancelFunc(f.Type):
			payloads++ // many records have some interface, or a way to stop their work
		case role == kinds.Func && i < 0: // a func that captures nothing, such as time.Now, is no listener
		case role != kinds.Data, i >= 0 && t.callable(members.children[i].Type) == kinds.Func:
			callables++
		}
	}
	for _, field := range members.children {
		if field.is(snapshot.ShapeBytes, snapshot.ShapeSlice, snapshot.ShapeMap, snapshot.ShapeList) && field.isField() {
			payloads++
		}
	}
	const wrapperFields = 3 // the callable, an id, and one more
	switch {
	case callables == 0:
		return kinds.Data
	case payloads == 0 && len(t.types[name].Fields) <= wrapperFields:
		return kinds.Wrapper
	}
	return kinds.Record
}
