package mutators

import (
	"reflect"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/read/gocode/flow"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
)

// maxScopeDepth is how many calls deep a value is followed. A B-tree's insides take five.
const maxScopeDepth = 6

// A scope is a function with what is known of its values: either for one call,
// whose arguments come from parent, or for all calls, if parent is nil.
type scope struct {
	*study
	*function
	// parent makes the call, if the scope is for one.
	parent *scope
	call   *flow.Call
	depth  int

	// pointers has those of the visited values of which anything is known. Of most, nothing is.
	pointers map[flow.Value]pointer
	visited  []bool
	// guesses are for the values whose origin says nothing. See guess.
	guesses  map[flow.Value]pointer
	children map[*flow.Call]*scope
}

func (s *study) scopeOf(f *function) *scope {
	c := s.newScope(f)
	c.guess()
	return c
}

func (s *study) newScope(f *function) *scope {
	return &scope{study: s, function: f, pointers: map[flow.Value]pointer{}, visited: make([]bool, f.Values())}
}

// enter returns the scope of a call, or nil if it cannot or need not be followed.
func (c *scope) enter(call *flow.Call) *scope {
	child, ok := c.children[call]
	if ok || call.Routine != flow.Ordinary {
		return child
	}
	if c.children == nil {
		c.children = map[*flow.Call]*scope{}
	}
	entry, ok := c.constant(call.Target)
	if c.budget--; ok && c.depth < maxScopeDepth && c.budget >= 0 && !c.isIn(uint64(entry)) {
		if f := c.functionAt(uint64(entry)); f != nil {
			child = c.newScope(f)
			child.parent, child.call, child.depth = c, call, c.depth+1
		}
	}
	c.children[call] = child
	return child
}

// isIn reports whether the function at entry is already in this chain of calls.
func (c *scope) isIn(entry uint64) bool {
	return c != nil && (c.Start == entry || c.parent.isIn(entry))
}

// constant is like Constant, but also follows arguments to the caller and loads
// from the executable's method tables and func values.
func (c *scope) constant(v flow.Value) (int64, bool) {
	switch t := c.Term(v); {
	case t.Op == flow.Offset:
		n, ok := c.constant(t.A)
		return n + t.N, ok
	case t.Op == flow.Argument && c.parent != nil:
		return c.parent.constant(c.call.Arguments[t.N])
	case t.Op == flow.Load:
		addr, ok := c.constant(t.A)
		if !ok || c.binary.IsGlobal(uint64(addr)) {
			return 0, false
		}
		data := c.binary.Bytes(uint64(addr), gobin.WordSize)
		return int64(gobin.Word(data, 0)), data != nil && t.N == gobin.WordSize
	default:
		return c.Constant(v)
	}
}

// descriptor returns the type that a value describes, or nil. Generic code takes it from
// a dictionary, which is known only from a caller.
func (c *scope) descriptor(v flow.Value) *gobin.Type {
	addr, _ := c.constant(v)
	return c.binary.StaticType(uint64(addr))
}

func (c *scope) cell(addr flow.Value) cell { return c.cellAt(c.pointer(addr)) }

// loadedFrom returns the cell that v was read from, or the zero cell if it is no load.
func (c *scope) loadedFrom(v flow.Value) cell {
	if t := c.Term(v); t.Op == flow.Load {
		return c.cell(t.A)
	}
	return cell{}
}

// pointer works out where a value points.
func (c *scope) pointer(v flow.Value) pointer {
	if c.visited[v] || v == 0 {
		return c.pointers[v]
	}
	c.visited[v] = true // ends a loop of merges
	p := c.origin(v)
	if guess, ok := c.guesses[v]; ok && p.typ == nil && p.anchor == nil {
		guess.fresh = p.fresh
		p = guess
	}
	if c.function.ownsVariable {
		p = c.asVariable(p)
	}
	if p != (pointer{}) {
		c.pointers[v] = p
	}
	return p
}

func (c *scope) origin(v flow.Value) pointer {
	switch t := c.Term(v); t.Op {
	case flow.Constant:
		return c.global(uint64(t.N))
	case flow.Argument:
		return c.argument(int(t.N))
	case flow.Offset:
		return c.pointer(t.A).plus(t.N)
	case flow.Sum, flow.Difference: // of a pointer and an index, which in a sum may come first
		p := c.pointer(t.A)
		if !p.isKnown() && t.Op == flow.Sum {
			p = c.pointer(t.B)
		}
		p.indexed = true
		return p
	case flow.Load:
		base, offset := c.Split(t.A)
		if p, ok := c.captures[offset]; ok && c.Term(base) == (flow.Term{Op: flow.Argument, N: flow.ClosureArgument}) {
			return p
		}
		if addr, ok := c.Constant(t.A); ok && c.statics[uint64(addr)] != 0 {
			return c.global(c.statics[uint64(addr)])
		}
		return c.load(c.cell(t.A))
	case flow.Result:
		return c.result(&c.Calls[t.N], int(t.A))
	case flow.Merge:
		var first pointer
		for _, in := range c.Inputs(v) {
			if p := c.pointer(in.Value); p.isKnown() && p.fresh == 0 {
				return p
			} else if !first.isKnown() {
				first = p
			}
		}
		first.fresh = 0
		return first
	default:
		return pointer{}
	}
}

func (c *scope) argument(i int) pointer {
	if c.parent == nil {
		return c.arguments[i]
	}
	p := c.parent.pointer(c.call.Arguments[i])
	if !p.isKnown() {
		return c.arguments[i]
	}
	if p.fresh = 0; c.parent.isSettingUp(c.parent.pointer(c.call.Arguments[i]), c.call.Place) {
		p.fresh, p.inherited = 1, true
	}
	return p
}

// isSettingUp reports whether code at a place fills in an object that has just been
// made. A loop may do so too, if it goes through the object's elements.
func (c *scope) isSettingUp(p pointer, at flow.Place) bool {
	return p.fresh > c.Blocks[at.Block].LoopDepth || p.fresh > 0 && p.indexed
}

func (c *scope) result(call *flow.Call, i int) pointer {
	fresh := c.Blocks[call.Block].LoopDepth + 1
	if call.Routine != flow.Ordinary && i > 0 {
		return pointer{}
	}
	switch call.Routine {
	case flow.New:
		return pointer{typ: c.descriptor(call.Arguments[0]), fresh: fresh}
	case flow.Allocate:
		return pointer{typ: c.descriptor(call.Arguments[1]), fresh: fresh}
	case flow.MakeSlice:
		return pointer{typ: c.descriptor(call.Arguments[0]), elements: true, fresh: fresh}
	case flow.MakeMap, flow.MakeChannel:
		p := pointer{header: true, fresh: fresh}
		if t := c.descriptor(call.Arguments[0]); t != nil && (t.Kind == reflect.Map || t.Kind == reflect.Chan) {
			p.typ = t
		}
		return p
	case flow.MapAccess, flow.MapAssign, flow.MapIterate:
		m := c.mapOf(call)
		return c.element(m, m.typ)
	case flow.Ordinary:
		p := c.returned(call, i)
		if p.fresh > 0 {
			p.fresh = fresh
		}
		return p
	default:
		return pointer{}
	}
}

// mapOf returns the map that one of the runtime's routines is given, with the best type for it.
func (c *scope) mapOf(call *flow.Call) pointer {
	m := c.pointer(call.Arguments[1])
	if t := c.descriptor(call.Arguments[0]); t != nil && t.Kind == reflect.Map {
		m.typ, m.header = t, true
		if c.function.ownsVariable {
			m = c.asVariable(m)
		}
	}
	if m.typ != nil && m.typ.Kind != reflect.Map {
		m.typ = nil
	}
	return m
}

// returned follows a call for its result, if the callee has been read anyway.
func (c *scope) returned(call *flow.Call, i int) pointer {
	const maxDepth = 2 // getters and constructors are shallow
	if c.callee(c.function, call) == nil || c.depth >= maxDepth {
		return pointer{}
	}
	c.budget++ // refund what enter takes: maxDepth bounds these calls
	child := c.enter(call)
	if child == nil {
		return pointer{}
	}
	var first pointer
	for _, r := range child.Returns {
		if p := child.pointer(r.Results[i]); p.isKnown() && (p.fresh == 0 || p.inherited) {
			p.fresh = 0
			return p
		} else if !first.isKnown() {
			first = p
		}
	}
	return first
}

// guess types values by their use: as the receiver of an owner's method, or as the
// struct that has a map or slice of an anchor's type just where the anchor is.
func (c *scope) guess() {
	c.guesses = map[flow.Value]pointer{}
	holds := func(call *flow.Call, collection flow.Value, t *gobin.Type) {
		if c.Term(collection).Op != flow.Load || t == nil {
			return
		}
		base, offset := c.Split(c.Term(collection).A)
		for _, a := range c.anchors {
			fits := a.owner != nil && c.Term(base).Op != flow.Constant && uint64(offset) == a.offset && sameType(mentioned(a.typ), t)
			// A type such as string is too common to identify the owner, except in the owner's
			// own package.
			if isRare := strings.Contains(t.Name, "."); fits && (isRare || c.isCodeOf(a.owner, call.PC)) {
				c.guesses[base] = pointer{typ: a.owner, guessed: true}
			}
		}
	}
	for i := range c.Calls {
		switch call := &c.Calls[i]; call.Routine {
		case flow.MapAccess, flow.MapAssign, flow.MapDelete, flow.MapClear, flow.MapIterate:
			holds(call, call.Arguments[1], c.descriptor(call.Arguments[0]))
		case flow.GrowSlice:
			holds(call, call.Arguments[0], c.descriptor(call.Arguments[4]))
		case flow.Ordinary:
			c.guessReceiver(call)
		default:
		}
	}
}

func (c *scope) guessReceiver(call *flow.Call) {
	entry, _ := c.Constant(call.Target)
	var t *gobin.Type
	if callee := c.functions[uint64(entry)]; callee != nil && callee.isMethod() {
		t = callee.arguments[0].typ
	} else if c.function.ownsVariable && c.form == library {
		t = c.receiverOf(c.binary.FuncAt(uint64(entry)).Name())
	}
	if t != nil && c.isOnRoute(t) {
		base, offset := c.Split(call.Arguments[0])
		if c.Term(base).Op == flow.Frame { // the rest of the frame is other variables, so type this address alone
			base, offset = call.Arguments[0], 0
		}
		c.guesses[base] = pointer{typ: t, offset: -offset}
	}
}

func (f *function) isMethod() bool {
	m, ok := gobin.ParseMethod(f.name)
	return ok && m.Pointer && !m.Value
}

func (r *route) isOnRoute(t *gobin.Type) bool {
	return sameType(r.collection, t) || slices.ContainsFunc(r.anchors, func(a *anchor) bool { return sameType(a.owner, t) })
}

// isCodeOf reports whether an instruction comes from the package that declares a struct.
func (c *scope) isCodeOf(owner *gobin.Type, pc uint64) bool {
	return slices.ContainsFunc(c.Func.Calls(pc), func(call gobin.Call) bool {
		return symbol.Package(call.Function) == owner.Package || strings.Contains(call.Function, "(*"+bareName(owner))
	})
}
