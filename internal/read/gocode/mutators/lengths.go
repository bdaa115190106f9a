package mutators

import (
	"slices"

	"github.com/leakhunt/leakhunt/internal/read/gocode/flow"
)

// A change is a set of the ways in which a new length or count may differ from the old.
type change uint8

const (
	stays change = 1 << iota
	grows
	shrinks
	// resets is for a value that comes from a constant, and unknown for one that comes from
	// neither a constant nor the old length.
	resets
	unknown
)

// by returns the change after a further step up or down.
func (c change) by(step change) change {
	switch {
	case c&stays != 0:
		return c&^stays | step
	case c&grows != 0 && step == shrinks:
		return c | shrinks
	default:
		return c
	}
}

// isOld reports whether a value is the length before the change.
type isOld func(*scope, flow.Value) bool

// changeOf follows a value back to the old length, through callees and callers.
func (c *scope) changeOf(v flow.Value, old isOld) change {
	return (&changeSearch{old: old, seen: map[scopedValue]change{}}).of(c, v)
}

type scopedValue struct {
	*scope
	flow.Value
}

type changeSearch struct {
	old  isOld
	seen map[scopedValue]change
}

func (s *changeSearch) of(c *scope, v flow.Value) change {
	result, ok := s.seen[scopedValue{c, v}]
	if !ok {
		s.seen[scopedValue{c, v}] = stays // going round a loop
		result = s.compute(c, v)
		s.seen[scopedValue{c, v}] = result
	}
	return result
}

func (s *changeSearch) compute(c *scope, v flow.Value) change {
	const related = stays | grows | shrinks
	if s.old(c, v) {
		return stays
	}
	switch t := c.Term(v); {
	case t.Op == flow.Constant:
		return resets
	case t.Op == flow.Offset && t.N > 0:
		return s.of(c, t.A).by(grows)
	case t.Op == flow.Offset, t.Op == flow.Difference:
		return s.of(c, t.A).by(shrinks)
	case t.Op == flow.Sum:
		for _, side := range []flow.Value{t.A, t.B} {
			if result := s.of(c, side); result&related != 0 && s.mentionsOld(c, side) {
				return result.by(grows)
			}
		}
		return unknown
	case t.Op == flow.Merge:
		var all change
		for _, in := range c.Inputs(v) {
			all |= s.of(c, in.Value)
		}
		if all&(resets|unknown) != 0 && !s.mentionsOld(c, v) { // counted afresh, as when a slice is filtered
			all &^= related
		}
		return all
	case t.Op == flow.Argument && c.parent != nil:
		return s.of(c.parent, c.call.Arguments[t.N])
	case t.Op == flow.Result:
		return s.ofResult(c, &c.Calls[t.N], int(t.A))
	default:
		return unknown
	}
}

// ofResult follows a call such as slices.Delete or strconv.AppendInt.
func (s *changeSearch) ofResult(c *scope, call *flow.Call, i int) change {
	switch {
	case !s.isGivenOld(c, call):
		return unknown
	case call.Routine == flow.Concatenate:
		return grows
	}
	child := c.enter(call)
	if child == nil {
		return unknown
	}
	var all change
	for _, r := range child.Returns {
		all |= s.of(child, r.Results[i])
	}
	return all
}

func (s *changeSearch) isGivenOld(c *scope, call *flow.Call) bool {
	return slices.ContainsFunc(call.Arguments[:], func(v flow.Value) bool { return s.mentionsOld(c, v) })
}

// mentionsOld reports whether a value is computed from the old length at all.
func (s *changeSearch) mentionsOld(c *scope, v flow.Value) bool {
	const maxValues = 256 // keeps a generated function with thousands of calls from taking seconds
	seen := c.mentionsSeen
	clear(seen)
	var visit func(*scope, flow.Value) bool
	visit = func(c *scope, v flow.Value) bool {
		if v == 0 || seen[scopedValue{c, v}] || len(seen) > maxValues {
			return false
		}
		seen[scopedValue{c, v}] = true
		var sources []flow.Value
		switch t := c.Term(v); {
		case s.old(c, v):
			return true
		case t.Op == flow.Argument && c.parent != nil:
			return visit(c.parent, c.call.Arguments[t.N])
		case t.Op == flow.Offset, t.Op == flow.Difference:
			sources = []flow.Value{t.A}
		case t.Op == flow.Sum:
			sources = []flow.Value{t.A, t.B}
		case t.Op == flow.Result:
			sources = c.Calls[t.N].Arguments[:]
		case t.Op == flow.Merge:
			for _, in := range c.Inputs(v) {
				sources = append(sources, in.Value)
			}
		}
		return slices.ContainsFunc(sources, func(source flow.Value) bool { return visit(c, source) })
	}
	return visit(c, v)
}
