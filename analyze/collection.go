package analyze

import (
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/symbol"
	"github.com/leakhunt/leakhunt/internal/units"
	"github.com/leakhunt/leakhunt/profile"
)

// A collection is the container in which a cell's memory gathers. A cell may
// have none.
type collection struct {
	*node
	length series
}

// A list whose links each hold this many items is a list of those items.
const leastChunk = 16

// collectionOf returns the cell's own container or, where containers nest (a
// map of slices), the outermost whose length explains the growth.
func (t *holderTree) collectionOf(c *cell) *collection {
	// A JVM's own roots lead to objects of all sorts, and no one of them speaks for the rest.
	if c.top.Kind == profile.StepRuntime && isJVM(t.w.target) {
		return nil
	}
	var found *collection
	for _, n := range c.nodes {
		// Below a field, a container belongs to a member, unless it is one link's
		// share of a chunked list.
		chunk := n.parent == c.top && isLink(n) && n.Shape != nil && n.Shape.Kind == profile.ShapeSlice && n.Shape.Length >= leastChunk*n.Shape.Count
		if n.Shape == nil || n != c.top && !chunk && (n.isNamed() || n.namedParent() != c.top) {
			continue
		}
		col := &collection{n, n.occupied()}
		switch {
		case found == nil, chunk:
			found = col
		case t.w.size() > 1 && found.length.rise() < 2 && col.length.rise() > 0:
			found = col
		case t.w.size() == 1 && found.length.last() < fanOut && col.length.last() > found.length.last():
			found = col
		}
	}
	return found
}

// occupied returns the collection's length or, for slots that were laid out once
// and are never all zero, how many have gained something to point at.
func (n *node) occupied() series {
	length := n.lengths()
	if s := n.Shape; s.Kind != profile.ShapeSlice || s.Count != 1 || s.Length != s.Capacity || len(length) == 1 || length.rise() != 0 {
		return length
	}
	for _, slots := range n.children {
		for _, field := range slots.children {
			if slots.isMember() && slots.Objects == 0 && field.multiplies() {
				return field.refs()
			}
		}
	}
	return length
}

// grows reports whether the collection gains members. One snapshot cannot deny it.
func (col *collection) grows() bool {
	return col != nil && (len(col.length) == 1 || col.length.rise() > 0)
}

func (col *collection) is(kinds ...profile.ShapeKind) bool {
	return col != nil && slices.Contains(kinds, col.Shape.Kind)
}

// count writes the length: "12 -> 214 entries".
func (col *collection) count(members string) string {
	if !col.is(profile.ShapeBytes, profile.ShapeHandle) {
		return span(col.length) + " " + members
	}
	if col.length.rise() == 0 {
		return units.Bytes(col.length.last())
	}
	return units.Bytes(col.length.first()) + " -> " + units.Bytes(col.length.last())
}

// typeName is the collection's type, or else its structure.
func (col *collection) typeName(target profile.Target) string {
	if strings.HasPrefix(col.Type, "map[") || strings.HasPrefix(col.Type, "[]") {
		return col.Type
	}
	kind := string(col.Shape.Kind)
	if col.is(profile.ShapeSlice) && isJVM(target) {
		kind = "list"
	}
	if col.Shape.Element == "" {
		return kind
	}
	return kind + " of " + col.Shape.Element
}

// fillsArray reports whether the cell is an array that lies inside one struct,
// and grows by gaining elements.
func (c *cell) fillsArray() bool {
	n := c.top
	return n.Kind == profile.StepField && n.Refs <= 1 && n.Shape == nil && n.Objects == 0 && len(n.children) == 1 &&
		n.children[0].isMember() && len(n.history) > 1 && n.children[0].multiplies()
}

// owners returns the types that own the cell, nearest first: those of the
// containers that were climbed, the holder's own, and up more above it.
func (c *cell) owners(up int) []string {
	var owners []string
	past := false
	for n := c.top; n != nil && up >= 0; n = n.namedParent() {
		if n.Kind == profile.StepField {
			owners = append(owners, n.Owner)
		}
		if past = past || n == c.at; past {
			up--
		}
	}
	return owners
}

// methodOf returns a method of the type that starts with one of the verbs.
func (t *holderTree) methodOf(owner string, verbs map[string]bool) string {
	for _, m := range t.types[owner].Methods {
		if startsWith(m, verbs) {
			return m
		}
	}
	return ""
}

// isKnownByName lets the vocabulary decide where structure was silent.
func (t *holderTree) isKnownByName(c *cell, col *collection) bool {
	for n := c.top; n != c.at.namedParent(); n = n.namedParent() {
		_, owner := symbol.Split(n.Owner)
		field := n.Name[strings.LastIndexByte(n.Name, '.')+1:]
		if n.Kind == profile.StepGoroutine || n.Kind == profile.StepRuntime || n.isStandIn() {
			continue
		}
		kind := kindOfName(field)
		// A type named for listeners is one of them; its fields are something else.
		if kind == "" && n.Kind == profile.StepField && kindOfName(owner) != RetainedListener {
			kind = kindOfName(owner)
		}
		// A map named for queues or transactions has one of them in each entry.
		if kind == "" || col.is(profile.ShapeMap) && kind != RetainedListener && (kind == UnboundedChannel || kindOfName(owner) != kind) {
			continue
		}
		c.kind = kind
		if col.grows() {
			c.note("%s", col.count("entries"))
		}
		c.note("the kind is judged by the name %s; its structure does not show it", n)
		t.noteOffHeap(c)
		return true
	}
	return t.hasListenerClass(c, col)
}

// hasListenerClass goes by the members' class, since a JVM dump has no interfaces.
func (t *holderTree) hasListenerClass(c *cell, col *collection) bool {
	if !isJVM(t.w.target) || !col.grows() {
		return false
	}
	for _, class := range []string{col.Shape.Element, col.Shape.Key} {
		if w := words(class); len(w) > 0 && listenerNouns[w[len(w)-1]] && !says(c.at.String(), cacheNouns) {
			c.kind = RetainedListener
			c.note("%s", col.count("entries"))
			c.note("the kind is judged by the name %s; its structure does not show it", class)
			return true
		}
	}
	return false
}

// isKnownByStack gives a holder without a name the kind that profiles would.
func (t *holderTree) isKnownByStack(c *cell, _ *collection) bool {
	if !c.at.isStandIn() && c.at.Kind != profile.StepGoroutine {
		return false
	}
	var largest profile.Site
	for _, n := range c.nodes {
		for _, site := range n.Sites {
			if site.Bytes > largest.Bytes {
				largest = site
			}
		}
	}
	g := siteGroup{finding: &finding{kind: HeapGrowth}}
	if g.nameKind(largest.Stack); g.kind == HeapGrowth || 2*largest.Bytes < c.bytes.last() {
		return false
	}
	c.kind, c.advice, c.evidence = g.kind, g.advice, append(c.evidence, g.evidence...)
	return true
}

func (t *holderTree) noteOffHeap(c *cell) bool {
	off := c.nativeBytes > 0 && 2*c.nativeBytes >= c.bytes.rise() && (t.w.size() > 1 || 2*c.nativeBytes >= c.bytes.last())
	if off && isJVM(t.w.target) {
		c.note("the memory lies outside the Java heap, where -Xmx does not bound it")
	} else if off {
		c.note("the memory lies outside the heap, where no heap profile shows it")
	}
	return off
}

func (t *holderTree) isNative(c *cell, _ *collection) bool {
	if !t.noteOffHeap(c) {
		return false
	}
	c.kind = NativeGrowth
	return true
}

// A slice that uses less than one part in this many of its array pins the rest.
const pinnedFactor = 8

// describeCollection gives the evidence for the general kind.
func (t *holderTree) describeCollection(c *cell, col *collection) {
	if col.grows() && col.is(profile.ShapeBytes) {
		c.note("%s of bytes or text", col.count(""))
	} else if col.grows() {
		c.note("%s in a %s", col.count("entries"), col.typeName(t.w.target))
	}
	if c.fillsArray() {
		c.atMost = Low
		c.note("it is an array of fixed length, and stops growing when that is full")
	}
	for _, n := range c.nodes {
		if col.grows() && n.parent == col.node && n.isMember() && slices.Contains(t.types[n.Type].Methods, "Close") {
			c.note("its members are of type %s, which has a Close method", n.Type)
			c.advice = closeAdvice
		}
		if strings.Contains(n.Type, ".deferwrap") && n.Refs >= leastChunk {
			c.note("%s deferred calls are waiting in %s", span(n.refs()), n.Owner)
			c.advice = deferAdvice
		}
		if s := n.Shape; s != nil && s.Kind == profile.ShapeBytes && s.Count >= fanOut &&
			2*n.ShallowBytes >= c.bytes.last() && n.ShallowBytes >= pinnedFactor*s.Length {
			c.note("its slices use %s, but pin arrays of %s", units.Bytes(s.Length), units.Bytes(n.ShallowBytes))
			c.advice = "Copy the part that is kept (bytes.Clone, strings.Clone), so that it does not pin the whole buffer, and cap the collection."
		}
	}
}
