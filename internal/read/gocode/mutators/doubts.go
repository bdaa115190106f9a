package mutators

import (
	"reflect"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/read/gocode/flow"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// This file has the reasons not to say that nothing removes from a collection.

// escapes reports whether whoever gets a value could remove members with it.
func (c *scope) escapes(v flow.Value) bool {
	p := c.pointer(v)
	given := c.cellAt(p)
	switch {
	case given.anchor == nil || !given.anchor.inner:
		return false
	case p.anchor == nil: // at offset zero, this may just be a pointer to the owner
		return p.offset != 0
	default:
		return c.form == builtIn || sameType(p.typ, c.collection)
	}
}

// checkReturns raises a doubt if the function returns the collection, as a getter does.
// Only the first result is checked, since a stale value in a later register would look
// like a result.
func (c *scope) checkReturns() {
	for _, r := range c.Returns {
		c.doubtIf(c.escapes(r.Results[0]))
	}
}

func (c *scope) doubtStore(store flow.Store, to cell, at int64) {
	if c.doubted {
		return
	}
	inner, value := c.anchors[0], c.pointer(store.Value)
	switch base, offset := c.Split(store.Address); {
	case to.anchor != inner && c.escapes(store.Value):
		c.doubtIf(c.entryAt(store.PC) == "")
	case to.anchor == inner && to.typ != nil && isReference(to) && !c.isContained(to.pointer):
		// Whoever made the map or channel may have kept it.
		c.doubtIf(value.fresh == 0 && value.anchor != inner && !c.IsZero(store.Value))
	case to.anchor != nil || c.isSettingUp(to.pointer, store.Place):
	case c.pointer(base).typ == otherType:
	case to.typ == nil:
		c.doubtIf(c.mayBeAnchor(base, offset+at) && c.mayBeEmpty(store) && c.isCodeOf(inner.owner, store.PC))
	case to.isLength(): // a pointer to a first field looks like one to its owner, so escapes misses it
		c.doubtIf(inner.offset == 0 && to.owner == nil && c.isCollection(to.typ) && !to.elements)
	case to.owner != nil && to.typ.Kind == reflect.Pointer && sameType(to.typ.Elem(), inner.owner):
		// The owner itself is swapped, in a field that the path did not take.
		c.doubtIf(to.owner.Named && (value.fresh > 0 || c.IsZero(store.Value)))
	}
}

// mayBeAnchor reports whether an address of unknown type could be that of the word by
// which the inner anchor is emptied.
func (c *scope) mayBeAnchor(base flow.Value, offset int64) bool {
	inner := c.anchors[0]
	if inputs := c.Inputs(base); len(inputs) > 0 { // a loop that zeroes a large variable
		if first, _ := c.Split(inputs[0].Value); c.Term(first).Op == flow.Frame {
			return false
		}
	}
	if inner.owner == nil || c.Term(base).Op == flow.Constant {
		return false
	}
	if isElement := inner.hop > 0 && !isNamed(c.hops[inner.hop-1].Step); c.Term(base).Op == flow.Sum && !isElement {
		return false
	}
	if inner.typ.Kind == reflect.Slice || inner.typ.Kind == reflect.String {
		offset -= gobin.WordSize
	}
	// Inlined code may address the field from the start of any struct that has
	// the owner inline.
	field := c.hops[inner.hop].Address
	for _, hop := range c.hops[:inner.hop+1] {
		if hop.Owner != nil && field-hop.OwnerAddress < hop.Owner.Size && uint64(offset) == field-hop.OwnerAddress {
			return true
		}
	}
	return false
}

// mayBeEmpty reports whether what is stored could be a collection or its length.
func (c *scope) mayBeEmpty(store flow.Store) bool {
	// An arm64 program starts at 64 KiB, where an address could as well be a length.
	const leastAddress = 4 << 20
	n, isConstant := c.Constant(store.Value)
	isAddress := isConstant && n >= leastAddress && c.binary.Image.Contains(uint64(n))
	value := c.pointer(store.Value)
	isOther := value.typ != nil && !value.header && c.form == builtIn && c.anchors[0].typ.Kind != reflect.Pointer
	return store.Bytes >= gobin.WordSize && !isAddress && !isOther
}

// isCodeOf reports whether an instruction comes from the package that declares a struct.
func (c *scope) isCodeOf(owner *gobin.Type, pc uint64) bool {
	return slices.ContainsFunc(c.Func.Calls(pc), func(call gobin.Call) bool {
		return symbol.Package(call.Function) == owner.Package || strings.Contains(call.Function, "(*"+bareName(owner))
	})
}

// doubtMap is for a removal from a map that was not traced to any field.
func (c *scope) doubtMap(call *flow.Call, m pointer) {
	if call.Routine == flow.MapAssign || m.fresh > 0 || m.inField && c.parent != nil {
		return
	}
	if t := c.Term(call.Arguments[1]); t.Op == flow.Load {
		if owner := c.cell(t.A).owner; owner != nil && owner.Named || c.pointer(t.A).typ == otherType {
			return // it is another field's
		}
	}
	for t := c.anchors[0].typ; t != nil && t.Kind != reflect.Struct && !c.doubted; t = t.Elem() {
		c.doubtIf(t.Kind == reflect.Map && (m.typ == nil || t.Elem() == nil || sameType(t.Elem(), m.typ.Elem())))
		if c.isCollection(t) || t.Named {
			break
		}
	}
}

// doubtVariable is for a local variable that leads to the collection. Its function may
// make another owner each time round a loop, or each time that it is called.
func (c *scope) doubtVariable() {
	outermost, root := c.anchors[len(c.anchors)-1].owner, c.found.Focus.Path[0]
	runsOnce := root.Kind == snapshot.StepGoroutine && root.Name == symbol.Short(c.name)
	for i := range c.Calls {
		call := &c.Calls[i]
		if p := c.result(call, 0); p.fresh > 0 && sameType(p.typ, outermost) && (p.fresh > 1 || !runsOnce) {
			c.doubtIf(true)
		}
	}
}
