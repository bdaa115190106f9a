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
	// node is where it gained most members.
	*node
	// shape sums its instances in the last snapshot.
	shape *snapshot.Shape
	// members is its length as a user counts it.
	members trend.Series
	// chained is set when the members lie in arrays, one in each node of a linked list.
	chained bool
}

func listAt(n *node) *list {
	if n.field == nil || n.field.last().Shape == nil {
		return nil
	}
	chained := n.isField() && n.parent != nil && n.parent.Is(snapshot.ShapeList) && n.parent.Shape.Element == n.Owner
	return &list{node: n, shape: n.field.last().Shape, members: n.field.lengths(), chained: chained}
}

// list returns the region's own collection or, where that is only the nodes of a chain or a tree,
// the collections in those. It may be nil.
func (r *region) list() *list {
	r.place()
	own := listAt(r.top)
	found := own
	for _, n := range r.nodes {
		inner := listAt(n)
		if inner == nil || n.field == r.field || !r.isBuiltOf(inner) {
			continue
		}
		if found == nil || weight(inner.members) >= 2*max(weight(found.members), 1) {
			found = inner
		}
	}
	if own != nil && found == own && own.isFull() && own.members.Rise() == 0 && len(own.members) > 1 {
		own.countSlots()
	}
	return found
}

// isBuiltOf reports whether a collection belongs to the region's own structure, and not to a member.
func (r *region) isBuiltOf(inner *list) bool {
	s := inner.shape
	if r.last().Shape == nil {
		isItsOwnTree := inner.Recursive && r.IsVariable() && inner.Owner == r.top.Type
		return (inner.field.name == r.name || isItsOwnTree) && s.Kind != snapshot.ShapeBytes
	}
	ofNodes := r.is(snapshot.ShapeList) || r.last().Shape.Element == r.Owner
	isPage := inner.isField() && inner.Owner == r.last().Shape.Element && s.Kind == snapshot.ShapeSlice && s.Element != inner.Owner
	return ofNodes && isPage && s.Length >= fanOut*s.Count
}

// countSlots is for a slice of slots that was made at full length. It counts those whose field
// points at something.
func (l *list) countSlots() {
	for _, slot := range l.children {
		for _, part := range slot.children {
			if slot.IsMember() && slot.Objects == 0 && part.field != nil && part.field.multiplies {
				l.members = part.field.refs()
			}
		}
	}
}

func (l *list) is(kinds ...snapshot.ShapeKind) bool {
	return l != nil && slices.Contains(kinds, l.shape.Kind)
}

// isFull reports whether a slice's length is its capacity, as with a ring's array,
// whose length says nothing of how much of it is in use.
func (l *list) isFull() bool { return l.is(snapshot.ShapeSlice) && l.shape.Length == l.shape.Capacity }

// grows reports whether the list gains members. With one snapshot it is assumed to. l may be nil.
func (l *list) grows() bool { return l != nil && (len(l.members) == 1 || l.members.Rise() > 0) }

// isPolled reports whether its members are also known between the graphs. l may be nil.
func (l *list) isPolled() bool {
	return l != nil && l.field.isPolled() && slices.Equal(l.members, l.field.lengths())
}

// stands reports whether the list has many members, and their number does not change. l may be nil.
func (l *list) stands() bool {
	return l != nil && l.members.Last() >= fanOut && l.members.Range() == 0 && !l.isFull()
}

// drains reports whether members leave at the front while others join at the back.
func (l *list) drains() bool {
	history := l.field.history
	switch {
	case l.Recursive: // a tree's members move when it is balanced
		return false
	case len(history) > 1 && l.field.refs().Rise() >= fanOut && !l.chained && !l.field.isLongestOnes():
		return false // The ends are the longest instance's. Among a tree's nodes that is another each time.
	case len(history) == 1:
		return l.shape.Consumed > 0 && l.is(snapshot.ShapeSlice)
	}
	compared, moved := 0, 0
	for i := 1; i < len(history); i++ {
		a, b := history[i-1].Shape, history[i].Shape
		// Skip an interval in which a slice was reallocated: that moves both ends without any
		// member being read.
		if a == nil || b == nil || b.Capacity > a.Capacity && b.Consumed == 0 && !l.chained && b.Kind != snapshot.ShapeList {
			continue
		}
		compared++
		bothEnds := a.Front != b.Front && a.Back != b.Back && a.Front != 0
		if bothEnds || b.Consumed != a.Consumed && (l.shape.Count <= fanOut || l.chained) {
			moved++
		}
	}
	return moved >= min(2, len(history)-1) && 3*moved >= 2*compared
}

// turnsOver reports whether the first member has changed since the snapshot before the last.
func (l *list) turnsOver() bool {
	return hasOtherEnds(l.field.history[len(l.field.history)-2].Shape, l.field.last().Shape)
}

// typeName is the collection's type, or else its structure.
func (l *list) typeName(language names.Language) string {
	kind := string(l.shape.Kind)
	if l.is(snapshot.ShapeSlice) {
		kind = language.Slice
	}
	switch {
	case l.is(snapshot.ShapeBytes):
		return "buffer"
	case l.shape.Element == "":
		return kind
	case l.is(snapshot.ShapeMap) && l.shape.Key != "":
		return "map from " + l.shape.Key + " to " + l.shape.Element
	}
	return kind + " of " + l.shape.Element
}

// roleOf says what the members of the collection at n are for, and gives their type.
func (t *table) roleOf(n *node) (role kinds.MemberRole, typeName string) {
	consider := func(r kinds.MemberRole, name string) {
		if r > role {
			role, typeName = r, name
		}
	}
	for _, name := range []string{n.Shape.Element, n.Shape.Key} {
		consider(t.callable(name), name)
	}
	for _, member := range n.children {
		if !member.IsMember() {
			continue
		}
		record := cmp.Or(member.Type, n.Shape.Element) // members that lie inline have no type of their own
		consider(max(t.callable(member.Type), t.recordRole(record, member)), record)
		if member.Shape != nil && !member.Is(snapshot.ShapeChannel) {
			consider(t.roleOf(member))
		}
	}
	return role, typeName
}

// callable returns the role of a type that exists to be called or signalled: a func, a channel or a
// small interface. For any other it returns Data.
func (t *table) callable(name string) kinds.MemberRole {
	const fewMethods = 4 // an interface with more describes a whole object, not a callback
	typ := t.types[name]
	acts := slices.ContainsFunc(typ.Methods, func(m string) bool {
		closes := names.ClosingVerbs.Ends(m) && !names.HearingVerbs.Starts(m)
		return !names.ValueVerbs.Starts(m) && !closes
	})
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
func (t *table) recordRole(name string, members *node) kinds.MemberRole {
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
		if field.Is(snapshot.ShapeBytes, snapshot.ShapeSlice, snapshot.ShapeMap, snapshot.ShapeList) && field.isField() {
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
