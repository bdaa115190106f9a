package analyze

import (
	"cmp"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/symbol"
	"github.com/leakhunt/leakhunt/profile"
)

const (
	// An interface with more methods is an object's whole surface, not a callback.
	fewMethods = 4
	// A record with more fields is not built around any one of them.
	smallRecordFields = 7
	// Fewer members with growing queues are as likely a pair of busy workers.
	leastStaleMembers = 3
)

// isListeners recognises a growing collection of things to call or signal.
func (t *holderTree) isListeners(c *cell, col *collection) bool {
	if !col.grows() {
		return false
	}
	members, direct := t.callableMembers(col.node)
	if members == "" {
		return t.isDeclaredListeners(c, col)
	}
	// Staged operations are called too, at the commit, and a cache's entries
	// often carry a loader or a channel that says when they are ready.
	if !direct && (t.committerOf(c, col, 0) != "" || t.isLookup(c, col)) {
		return false
	}
	c.kind = RetainedListener
	c.note("%s are registered", col.count(members))
	if t.types[c.at.Owner].Package == "context" {
		c.advice = contextAdvice
	}
	return true
}

// isDeclaredListeners goes by the type arguments of a generic container, whose
// insides may hide its members behind buckets and unsafe pointers.
func (t *holderTree) isDeclaredListeners(c *cell, col *collection) bool {
	for n := c.top; n != nil && t.insideContainer(n); n = n.namedParent() {
		for _, arg := range typeArguments(n.Owner) {
			direct := strings.HasPrefix(arg, "func(") || strings.HasPrefix(arg, "chan ") || strings.HasPrefix(arg, "chan<- ")
			if direct || t.callable(arg) != "" && t.committerOf(c, col, 0) == "" && (t.insideContainer(c.at) || !t.isReadByKey(c)) {
				c.kind = RetainedListener
				c.note("it is a growing collection of %s", arg)
				return true
			}
		}
	}
	return false
}

// isTimers recognises callbacks that are registered with the runtime's clock.
func (t *holderTree) isTimers(c *cell, _ *collection) bool {
	if c.top.Kind != profile.StepRuntime || !strings.Contains(c.top.Name, "timers") {
		return false
	}
	c.kind, c.advice = RetainedListener, timerAdvice
	c.note("%s timers are waiting to fire", span(c.top.refs()))
	return true
}

// isNestedRegistry reports whether listeners have listeners of their own in the
// same field, as contexts do. The field then recurs, but is still the holder.
func (t *holderTree) isNestedRegistry(n *node) bool {
	return n.Recursive && n.Shape != nil && t.callable(n.Shape.Element)+t.callable(n.Shape.Key) != "" && !says(n.Owner, linkWords)
}

// isLookup reports whether the collection is there to be read by key.
func (t *holderTree) isLookup(c *cell, col *collection) bool {
	return col.is(profile.ShapeMap) && t.isReadByKey(c)
}

func (t *holderTree) isReadByKey(c *cell) bool {
	if says(c.at.String(), listenerNouns) {
		return false
	}
	owner := c.at.Owner
	notifies := t.methodOf(owner, eventVerbs) != "" || slices.ContainsFunc(t.types[owner].Methods, func(m string) bool { return says(m, listenerNouns) || says(m, listenerVerbs) })
	return says(c.at.String(), cacheNouns) || t.methodOf(owner, lookupVerbs) != "" && !notifies
}

// isStaleMembers recognises a registry whose members each fill a queue that
// nobody reads. The registry, not the queue, is then the holder.
func (t *holderTree) isStaleMembers(c *cell, col *collection) bool {
	if !col.grows() || col.Shape.Count < leastStaleMembers || col.is(profile.ShapeMap) || col.draining() {
		return false
	}
	if own, _ := t.callableMembers(col.node); own != "" && !col.is(profile.ShapeChannel, profile.ShapeQueue) {
		return false
	}
	var registry *node
	for n := col.node; n.parent != nil && registry == nil; n = n.parent {
		if n.isMember() && n.parent.Shape != nil {
			registry = n.parent
		}
	}
	if registry == nil {
		return false
	}
	members, _ := t.callableMembers(registry)
	if col.is(profile.ShapeChannel, profile.ShapeQueue) {
		members = cmp.Or(members, "members")
	} else if t.areWriters(c, col, registry) {
		return false
	}
	if members == "" || len(col.Shape.Waiters) > 0 && !col.Shape.Waiters[0].Sending && col.Shape.Waiters[0].Count >= col.Shape.Count {
		return false
	}
	c.kind, c.at = RetainedListener, registry
	if !registry.isNamed() {
		c.at = registry.namedParent()
	}
	c.at = t.aboveContainers(c.at)
	c.note("%s %s are registered, and their own queues fill with nobody reading: %s in all", span(registry.lengths()), members, col.count("items"))
	return true
}

// areWriters reports whether a registry's members wait for a commit or a flush,
// as a writer for each partition does. A subscriber may flush too, but takes events.
func (t *holderTree) areWriters(c *cell, col *collection, registry *node) bool {
	return t.committerOf(c, col, 0) != "" && !says(registry.String(), listenerNouns) && !says(c.at.Owner, listenerNouns) &&
		t.methodOf(c.at.Owner, eventVerbs) == "" && t.methodOf(registry.Owner, deliveryVerbs) == ""
}

// callableMembers says what a collection's members are, if they are things to
// call or signal. They are direct if they are funcs or channels themselves.
func (t *holderTree) callableMembers(n *node) (members string, direct bool) {
	names := []string{n.Shape.Element, n.Shape.Key}
	var nested []*node
	for _, child := range n.children {
		if child.isMember() {
			names, nested = append(names, child.Type), append(nested, child)
		}
	}
	for _, name := range names {
		if what := t.callable(name); what != "" {
			return what + "s", t.types[name].Role != profile.RoleInterface
		}
	}
	for _, name := range names {
		if what := t.builtAround(name, append(nested, n)); what != "" {
			return "records with a " + what, false
		}
	}
	for _, child := range nested {
		if child.Shape != nil && child.Shape.Kind != profile.ShapeChannel {
			if members, direct = t.callableMembers(child); members != "" {
				return members, direct
			}
		}
	}
	return "", false
}

// callable says what a type is, if it is there to be called or signalled.
func (t *holderTree) callable(name string) string {
	typ := t.types[name]
	switch typ.Role {
	case profile.RoleFunc:
		return "callback"
	case profile.RoleChannel:
		return "channel"
	case profile.RoleInterface:
		acts := slices.ContainsFunc(typ.Methods, func(m string) bool { return !startsWith(m, valueVerbs) && !says(m, closeVerbs) })
		if len(typ.Methods) <= fewMethods && acts {
			return "listener"
		}
	default:
	}
	return ""
}

// builtAround says what a record is built around, if that is callable. A field
// of type any counts by what it holds, which the members' nodes show.
func (t *holderTree) builtAround(name string, members []*node) string {
	fields := slices.DeleteFunc(slices.Clone(t.types[name].Fields), func(f profile.Field) bool {
		return strings.HasPrefix(f.Type, "sync.") || strings.HasPrefix(f.Type, "atomic.") || f.Type == "bool"
	})
	if _, short := symbol.Split(name); len(fields) > smallRecordFields && !says(short, listenerNouns) {
		return ""
	}
	for _, f := range fields {
		// Many records have a field of some interface. To be their point, it must
		// do just one thing, or take events.
		typ := t.types[f.Type]
		pointed := typ.Role != profile.RoleInterface || len(typ.Methods) == 1 || t.methodOf(f.Type, eventVerbs) != ""
		if what := t.callable(f.Type); what != "" && pointed && !incidental(name, f, members) {
			return what
		}
	}
	for _, member := range members {
		for _, field := range member.children {
			passedOver := slices.ContainsFunc(fields, func(f profile.Field) bool { return f.Name == field.Name && incidental(name, f, members) })
			if field.Owner == name && name != "" && t.types[field.Type].Role == profile.RoleFunc && !passedOver {
				return "callback"
			}
		}
	}
	return ""
}

// incidental reports whether a func or channel only serves the record that has
// it: a job's cancel func, a clock, the channel that acknowledges a message.
func incidental(record string, f profile.Field, members []*node) bool {
	if _, short := symbol.Split(record); says(short, listenerNouns) || says(f.Name, listenerNouns) {
		return false
	}
	var captures, carriesData bool
	for _, member := range members {
		for _, field := range member.children {
			if field.Owner == record {
				captures = captures || field.Name == f.Name && field.Bytes > 0
				carriesData = carriesData || field.Shape != nil && field.Shape.Kind == profile.ShapeBytes && 2*field.Bytes >= member.Bytes
			}
		}
	}
	result, takesNothing := strings.CutPrefix(f.Type, "func() ")
	switch {
	case strings.HasPrefix(f.Type, "context.Cancel"):
		return true
	case strings.HasSuffix(f.Type, "chan struct {}") && !strings.HasPrefix(f.Type, "func"):
		return carriesData
	}
	return takesNothing && result != "error" && !captures
}
