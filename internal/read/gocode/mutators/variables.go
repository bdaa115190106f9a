package mutators

import (
	"reflect"

	"github.com/leakhunt/leakhunt/internal/read/gocode/flow"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
)

// A local variable has no address that the code names. In its function and that
// function's closures, whatever has its type and is no field is taken for it.

// asVariable ties p to the inner anchor, if that is a variable and p could be its value or its address.
func (c *scope) asVariable(p pointer) pointer {
	a := c.anchors[0]
	if !a.isVariable() || p.typ == nil || p.anchor != nil || p.inField || p.elements {
		return p
	}
	fits := sameType(p.typ, a.typ) || a.typ.Name == "" && p.typ.Kind == a.typ.Kind
	switch {
	case fits:
		p.anchor, p.isAnchor = a, !p.header
	case a.typ.Kind == reflect.Pointer && sameType(p.typ, a.typ.Elem()):
		p.anchor = a
	default:
		return p
	}
	p.through = c.bit(a.hop)
	return p
}

// findVariableChanges looks at the variables that live in registers and in the frame.
func (c *scope) findVariableChanges() {
	a := c.anchors[0]
	if !a.isVariable() {
		return
	}
	variable := pointer{anchor: a, through: c.bit(a.hop)}
	c.lengths = map[flow.Value]bool{}
	for i := range c.Calls {
		switch call := &c.Calls[i]; {
		case call.Routine == flow.GrowSlice && a.typ.Kind == reflect.Slice:
			elem := c.descriptor(call.Arguments[4])
			isOurs := a.typ.Elem() == nil || elem == nil || sameType(a.typ.Elem(), elem)
			if old := c.lengthBefore(call.Arguments[1]); isOurs && old != 0 {
				c.add(call.Place, variable, certain)
				c.findShrinking(old, variable)
			}
		case call.Routine == flow.MapAssign && c.mapOf(call).anchor == a:
			for _, in := range c.Inputs(call.Arguments[1]) {
				t, inLoop := c.Term(in.Value), c.Blocks[in.From.Block].LoopDepth > 0
				if inLoop && t.Op == flow.Result && c.Calls[t.N].Routine == flow.MakeMap {
					c.remove(c.Calls[t.N].Place, variable, replaces)
				}
			}
		}
	}
}

// lengthBefore returns the variable length that an append starts from, or zero.
func (c *scope) lengthBefore(after flow.Value) flow.Value {
	switch t := c.Term(after); t.Op {
	case flow.Offset:
		return c.lengthBefore(t.A)
	case flow.Sum:
		return max(c.lengthBefore(t.A), c.lengthBefore(t.B))
	case flow.Merge:
		return after
	case flow.Load: // of a variable that a callee or a closure shares
		if base, _ := c.Split(t.A); c.Term(base).Op == flow.Frame && t.N == gobin.WordSize {
			return after
		}
	default:
	}
	return 0
}

// findShrinking goes through all the values that a length takes in its loops.
func (c *scope) findShrinking(length flow.Value, variable pointer) {
	if c.lengths[length] {
		return
	}
	c.lengths[length] = true
	for _, in := range c.Inputs(length) {
		inLoop := c.Blocks[in.From.Block].LoopDepth > 0
		switch t := c.Term(in.Value); {
		case t.Op == flow.Difference || t.Op == flow.Offset && t.N < 0:
			c.remove(c.Origin(in.Value), variable, certain)
		case c.lengthBefore(in.Value) == 0 && inLoop && in.Value != 0:
			c.remove(in.From, variable, replaces)
		}
		if before := c.lengthBefore(in.Value); before != 0 {
			c.findShrinking(before, variable)
		}
	}
}
