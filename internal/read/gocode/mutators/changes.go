package mutators

import (
	"reflect"
	"regexp"
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/read/gocode/flow"
	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
)

// findChanges notes what a function does to the anchors, and follows the calls that
// it hands their contents to.
func (s *study) findChanges(c *scope) {
	if s.form != builtIn {
		c.findContainerChanges()
	}
	for _, store := range c.Stores {
		for at := int64(0); at < max(store.Bytes, 1); at += gobin.WordSize {
			c.checkStore(store, s.cellAt(c.pointer(store.Address).plus(at)))
		}
	}
	for i := range c.Calls {
		c.checkCall(&c.Calls[i])
	}
	if c.parent == nil && c.function.ownsVariable {
		c.findVariableChanges()
	}
}

// isContained reports whether p points into a container that is not built in. Stores
// there are left to findContainerChanges.
func (s *study) isContained(p pointer) bool {
	return s.form != builtIn && p.anchor != nil && p.anchor.inner
}

// checkStore looks at one word of a store.
func (c *scope) checkStore(store flow.Store, to cell) {
	switch {
	case to.anchor == nil || to.typ == nil || to.header:
	case c.isContained(to.pointer):
		if c.form == library && to.isAnchor && c.entryAt(store.PC) == "" {
			c.checkReplacement(store.Place, to.pointer, store.Value)
		}
	case to.isLength():
		c.checkLength(store, to)
	case isReference(to):
		c.checkReplacement(store.Place, to.pointer, store.Value)
	}
}

func isReference(c cell) bool {
	switch c.typ.Kind {
	case reflect.Map, reflect.Chan, reflect.Pointer, reflect.UnsafePointer:
		return true
	default:
		return c.typ.Kind == reflect.Interface && c.offset == gobin.WordSize
	}
}

// checkReplacement records a store that overwrites what an anchor holds as a removal, unless it
// held nothing yet.
func (c *scope) checkReplacement(at flow.Place, to pointer, value flow.Value) {
	switch given := c.pointer(value); {
	case c.isFirstValue(to, at) || given.anchor == to.anchor:
	case c.isSettingUp(to, at):
		c.remove(at, to, replaces)
	case !to.isAnchor && !c.replacesShard(at, to, value), given.fresh > 0 && c.isLazySetUp(at.Block, to.anchor):
	case to.anchor.hop < c.holder && given.fresh == 0 && !c.IsZero(value): // a setter, far from the collection
	default:
		c.remove(at, to, replaces)
	}
}

// replacesShard reports whether a store puts nothing, or something new, in the place of one of a
// slice's collections. A store into a map, or into a new or longer slice, more likely adds one.
func (c *scope) replacesShard(at flow.Place, to pointer, value flow.Value) bool {
	wasNil := func(v flow.Value) bool { return c.loadedFrom(v).anchor == to.anchor }
	isNew := c.pointer(value).fresh > 0 || c.IsZero(value)
	return to.indexed && to.anchor.typ.Kind != reflect.Map && isNew && !c.calls(flow.GrowSlice) && !c.calls(flow.MakeSlice) && !c.isGuarded(at.Block, wasNil)
}

// isFirstValue reports whether a store fills a place that held no members.
func (c *scope) isFirstValue(to pointer, at flow.Place) bool {
	if !to.isAnchor {
		return c.followsLookUp(at.Block)
	}
	return c.isKnownEmpty(at.Block, to.anchor) || c.isAtStart(at)
}

// isAtStart reports whether code runs only once, as the program starts.
func (c *scope) isAtStart(at flow.Place) bool {
	if c.parent != nil {
		return c.parent.isAtStart(c.call.Place)
	}
	return initializer.MatchString(symbol.Local(c.name)) || c.name == "main.main" && c.Blocks[at.Block].LoopDepth == 0
}

var initializer = regexp.MustCompile(`^(map\.)?init(\.[0-9]+)?$`)

// isLazySetUp reports whether a block runs only if some pointer or map of an anchor's owner is nil.
func (c *scope) isLazySetUp(block int, a *anchor) bool {
	return c.isGuarded(block, func(v flow.Value) bool {
		tested := c.loadedFrom(v)
		return tested.typ != nil && isReference(tested) && sameType(tested.owner, a.owner)
	})
}

// isKnownEmpty reports whether a block runs only if an anchor is nil, or holds nothing.
func (c *scope) isKnownEmpty(block int, a *anchor) bool {
	return c.isGuarded(block, func(v flow.Value) bool {
		tested := c.loadedFrom(v)
		return tested.isAnchor && tested.anchor == a
	})
}

// followsLookUp reports whether a block runs only if a map lookup found nothing.
func (c *scope) followsLookUp(block int) bool {
	return c.isGuarded(block, func(v flow.Value) bool {
		t := c.Term(v)
		if t.Op == flow.Load {
			t = c.Term(t.A)
		}
		return t.Op == flow.Result && c.Calls[t.N].Routine == flow.MapAccess
	})
}

// isGuarded reports whether a block runs only if v == 0, for some v that matches.
func (c *scope) isGuarded(block int, matches func(flow.Value) bool) bool {
	for ; block > 0; block = c.Blocks[block].Dominator {
		if before := c.Blocks[block].Previous; len(before) == 1 {
			if a, b, condition := c.Comparison(before[0], block); condition == arch.Equal && c.IsZero(b) && matches(a) {
				return true
			}
		}
	}
	return false
}

func (c *scope) checkLength(store flow.Store, to cell) {
	isOld := func(in *scope, v flow.Value) bool {
		from := in.loadedFrom(v)
		return from.anchor == to.anchor && from.isLength() && sameType(from.typ, to.typ)
	}
	change := c.changeOf(store.Value, isOld)
	if c.onlyMakesRoom(store, change) {
		return
	}
	if change&grows != 0 && to.anchor.inner && c.isCollection(to.typ) {
		c.add(store.Place, to.pointer, certain)
	}
	switch {
	case change&shrinks != 0:
		c.remove(store.Place, c.level(to.pointer, to.typ), certain)
	case c.isFirstValue(to.pointer, store.Place):
	case change&resets != 0 || change&grows == 0:
		c.remove(store.Place, c.level(to.pointer, to.typ), replaces)
	}
}

// onlyMakesRoom reports whether a slice is copied into a new one for the sake of later
// members. A copy that is longer by a fixed number takes them at once.
func (c *scope) onlyMakesRoom(store flow.Store, change change) bool {
	return change&^(stays|grows) == 0 && c.Term(store.Value).Op != flow.Offset && c.calls(flow.MakeSlice) && !c.calls(flow.GrowSlice)
}

func (f *function) calls(r flow.Routine) bool {
	return slices.ContainsFunc(f.Calls, func(call flow.Call) bool { return call.Routine == r })
}

// level returns p with its anchor marked as outer if t is not the collection in
// focus but one that holds it, such as the map of a map of slices.
func (c *scope) level(p pointer, t *gobin.Type) pointer {
	if t != nil && !c.isCollection(t) {
		outer := *p.anchor
		outer.inner = false
		p.anchor = &outer
	}
	return p
}

func (c *scope) checkCall(call *flow.Call) {
	switch call.Routine {
	case flow.MapAssign, flow.MapDelete, flow.MapClear:
		c.checkMap(call)
	case flow.Send:
		c.checkChannel(call.Place, call.Arguments[0], true)
	case flow.Receive:
		c.checkChannel(call.Place, call.Arguments[0], false)
	case flow.TryReceive:
		c.checkChannel(call.Place, call.Arguments[1], false)
	case flow.Select:
		for i, channel := range call.Channels {
			c.checkChannel(call.Place, channel, i < call.Sends)
		}
	case flow.Overwrite:
		c.checkOverwrite(call)
	case flow.Zero:
		c.checkZeroing(call)
	case flow.Ordinary:
		c.follow(call)
	default:
	}
}

func (c *scope) checkMap(call *flow.Call) {
	m := c.mapOf(call)
	isFocus := m.anchor != nil && m.anchor.inner && c.kind == reflect.Map && (m.typ == nil || c.isCollection(m.typ))
	switch {
	case m.anchor == nil, c.isContained(m):
	case call.Routine == flow.MapDelete:
		c.remove(call.Place, c.level(m, m.typ), certain)
	case call.Routine == flow.MapClear:
		c.remove(call.Place, c.level(m, m.typ), empties)
	case isFocus && c.assignsNil(call, m):
		// m[key] = nil leaves the key in the map, but is meant as a removal.
		c.add(call.Place, m, unlikely)
		c.remove(call.Place, m, empties)
	case isFocus:
		c.add(call.Place, m, certain)
	}
}

// assignsNil reports whether an assignment to a map is m[key] = nil.
func (c *scope) assignsNil(call *flow.Call, m pointer) bool {
	if m.typ == nil || m.typ.Elem() == nil || !m.typ.Elem().HasPointers {
		return false
	}
	stored := false
	for _, store := range c.Stores {
		base, _ := c.Split(store.Address)
		if t := c.Term(base); t.Op == flow.Result && &c.Calls[t.N] == call {
			if stored = true; !c.IsZero(store.Value) {
				return false
			}
		}
	}
	return stored
}

func (c *scope) checkChannel(at flow.Place, channel flow.Value, sends bool) {
	switch p := c.pointer(channel); {
	case p.anchor == nil, c.isContained(p):
	case !sends:
		c.remove(at, c.level(p, p.typ), certain)
	case p.anchor.inner && c.kind == reflect.Chan:
		c.add(at, p, certain)
	}
}

// checkOverwrite looks for an anchor in a struct that is copied over, or zeroed, as a whole.
func (c *scope) checkOverwrite(call *flow.Call) {
	t, to := c.descriptor(call.Arguments[0]), c.pointer(call.Arguments[1])
	for _, a := range c.anchors {
		if t == nil || !sameType(t, a.owner) {
			continue
		}
		if field := c.cellAt(to.plus(int64(a.offset))); field.anchor == a {
			c.checkReplacement(call.Place, field.pointer, 0)
		}
	}
}

// checkZeroing looks for collections among the elements that clear, or a loop like it, sets to zero.
func (c *scope) checkZeroing(call *flow.Call) {
	to := c.pointer(call.Arguments[0])
	if to.typ == nil {
		return
	}
	for at := uint64(0); at < min(to.typ.Size, standInBytes) && (at == 0 || to.elements); at += gobin.WordSize {
		if in := c.cellAt(to.plus(int64(at))); in.anchor != nil && in.typ != nil && !c.isContained(in.pointer) && (in.isLength() || isReference(in)) {
			c.remove(call.Place, in.pointer, replaces)
			return
		}
	}
}

// follow goes into a call that is handed an anchor's address or its contents.
func (c *scope) follow(call *flow.Call) {
	callee := c.callee(c.function, call)
	for i, v := range call.Arguments {
		given := c.cell(v)
		if a := given.near; i == 0 && a != nil && !a.inner && uint64(given.nearOffset) == a.offset && mapDeletion.MatchString(c.calleeName(call)) {
			c.remove(call.Place, pointer{anchor: a, through: given.through}, certain)
			return
		}
		switch {
		case given.static != 0:
		case given.anchor == nil, given.typ == nil && !given.anchor.inner: // the second leads from an outer anchor to the next owner
			continue
		case callee != nil && c.cellAt(callee.arguments[i]).anchor == given.anchor:
			continue // the callee is a candidate, so its own search finds the same changes
		case c.form == library && given.anchor.inner && c.isContainerCall(call):
			return
		}
		if child := c.enter(call); child != nil {
			c.findChanges(child)
		}
		return
	}
}

// mapDeletion matches the methods that take an owner out of a sync.Map, and those that they are inlined to.
var mapDeletion = regexp.MustCompile(`^(sync\.\(\*Map\)|internal/sync\.\(\*HashTrieMap\[.*\]\))\.(\w*Delete|Clear)$`)
