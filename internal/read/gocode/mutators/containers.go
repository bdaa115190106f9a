package mutators

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/read/gocode/flow"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
)

// edits is a set of the things that one operation does inside a container.
type edits uint8

const (
	countsUp edits = 1 << iota
	countsDown
	// linksIn stores something from outside, and unlinks stores nil or another part of the container.
	linksIn
	unlinks
	// namedAdd and namedRemove go by the name of the container's method.
	namedAdd
	namedRemove
)

// The verbs in the names of containers' methods. Stores alone often cannot tell adding
// from removing: both indexes of a ring only count up, and a tree moves members about
// for either.
var (
	addVerbs    = strings.Fields("add append enqueue insert offer prepend push put set store swap upsert write")
	removeVerbs = strings.Fields(`clear delete dequeue discard drain drop evict poll pop prune purge read remove
		reset shift take trim truncate`)
)

func verbOf(function string) edits {
	words := symbol.Words(lastName.FindString(function))
	for i, w := range words {
		// ReadFrom adds to its receiver and WriteTo drains it: the opposite of
		// their verbs.
		turned := i+1 < len(words) && (w == "read" && words[i+1] == "from" || w == "write" && words[i+1] == "to")
		if adds := slices.Contains(addVerbs, w); adds || slices.Contains(removeVerbs, w) {
			if adds != turned {
				return namedAdd
			}
			return namedRemove
		}
	}
	return 0
}

func (r *route) isContainerCode(function string) bool {
	return r.form == library && slices.Contains(r.packages, symbol.Package(function))
}

// entryAt returns the container's method that was inlined at pc, or "".
func (c *scope) entryAt(pc uint64) string {
	if c.form != library {
		return ""
	}
	for _, call := range slices.Backward(c.Func.Calls(pc)) {
		if c.isContainerCode(call.Function) {
			return call.Function
		}
	}
	return ""
}

func (c *scope) calleeName(call *flow.Call) string {
	entry, _ := c.constant(call.Target)
	return c.binary.FuncAt(uint64(entry)).Name()
}

func (c *scope) isContainerCall(call *flow.Call) bool {
	return c.isContainerCode(c.calleeName(call)) || c.entryAt(call.PC) != ""
}

// An operation is one use of a library's container or, in the linked form, all that
// one function does to the links.
type operation struct {
	name string
	line int
	at   flow.Place
	on   pointer
	edits
}

func (c *scope) findContainerChanges() {
	if c.isContainerCode(c.name) {
		return
	}
	var operations []*operation
	note := func(at flow.Place, on pointer, callee string, did func() edits) {
		calls := c.Func.Calls(at.PC)
		op := &operation{name: calls[0].Function, at: at, on: on}
		if c.form == library {
			user := slices.IndexFunc(calls, func(call gobin.Call) bool { return !c.isHelper(call.Function) })
			if op.name, op.line = cmp.Or(c.entryAt(at.PC), callee), calls[max(user, 0)].Line; !c.isContainerCode(op.name) {
				return
			}
		}
		i := slices.IndexFunc(operations, func(o *operation) bool { return o.name == op.name && o.line == op.line })
		if i < 0 {
			i, operations = len(operations), append(operations, op)
		}
		if verb := verbOf(op.name); verb != 0 && c.form == library {
			operations[i].edits |= verb
		} else {
			operations[i].edits |= did()
		}
	}
	for _, store := range c.Stores {
		switch to := c.cell(store.Address); {
		case c.form == linked && c.isSettingUp(to.pointer, store.Place):
		case c.isContained(to.pointer) && c.editOf(store, to) != 0:
			note(store.Place, to.pointer, "", func() edits { return c.editOf(store, to) })
		case c.isRingIndex(to):
			to.anchor = c.anchors[0]
			note(store.Place, to.pointer, "", func() edits { return verbOf(c.Func.Calls(store.PC)[0].Function) })
		}
	}
	for i := range c.Calls {
		call := &c.Calls[i]
		if on, ok := c.containerArgument(call); ok && c.form == library {
			note(call.Place, on, c.calleeName(call), func() edits { return c.editsOf(call) })
		}
	}
	for _, op := range operations {
		c.judge(op)
	}
}

// isRingIndex reports whether a cell may say which part of a slice is in use.
func (r *route) isRingIndex(c cell) bool {
	return r.form == linked && r.kind == reflect.Slice && r.link == nil && c.isInteger() && sameType(c.owner, r.anchors[0].owner)
}

// containerArgument returns the part of the container that a call is given.
func (c *scope) containerArgument(call *flow.Call) (pointer, bool) {
	const maxPlace = 2 // a receiver, which may follow a dictionary or a map's type
	for _, v := range call.Arguments[:maxPlace] {
		if on := c.cell(v).pointer; c.isContained(on) {
			return on, true
		}
	}
	return pointer{}, false
}

func (c *scope) judge(op *operation) {
	if c.form == linked && op.edits&(linksIn|unlinks) != 0 {
		op.edits |= c.ownCount(op) | verbOf(op.name)
	}
	isStandard := c.form == library && slices.Contains(standardContainers, c.collection.Package)
	if isStandard && c.collection.Package != "container/list" { // the others' counters may belong to locks, so only names tell
		op.edits &= namedAdd | namedRemove
	}
	switch did := op.edits; {
	case did&namedRemove != 0, did&(namedAdd|countsUp) == 0 && did&countsDown != 0:
		c.remove(op.at, op.on, certain)
	case did&namedAdd != 0, did&countsUp != 0 && did&linksIn != 0:
		c.add(op.at, op.on, certain)
	case isStandard: // its other methods only read, or move members
	case did&linksIn != 0:
		c.add(op.at, op.on, unlikely)
	case did&unlinks != 0:
		c.remove(op.at, op.on, unlikely)
	}
}

// ownCount returns how a function that sets links changes the integers of their owner.
func (c *scope) ownCount(op *operation) (did edits) {
	for _, store := range c.Stores {
		to := c.cell(store.Address)
		if to.isInteger() && sameType(to.owner, op.on.anchor.owner) && c.Func.Calls(store.PC)[0].Function == op.name {
			did |= c.editOf(store, to)
		}
	}
	if did&countsDown != 0 && op.edits&linksIn == 0 { // a counter that rises as well may be a ring's front index
		return countsDown
	}
	return did
}

func (c *scope) editOf(store flow.Store, to cell) edits {
	isMember := to.elements && to.owner == nil
	switch value := c.pointer(store.Value); {
	case to.typ == nil:
		return 0
	case to.isInteger() && !isMember:
		switch c.countChange(store) {
		case grows:
			return countsUp
		case shrinks, resets:
			return countsDown
		default:
			return 0
		}
	case !to.typ.HasPointers && !isMember:
		return 0
	case c.IsZero(store.Value) || c.isContained(value):
		return unlinks
	default:
		return linksIn
	}
}

// countChange says how a store changes the integer at its address.
func (c *scope) countChange(store flow.Store) change {
	return c.changeOf(store.Value, func(in *scope, v flow.Value) bool {
		return in == c && in.Term(v).Op == flow.Load && in.Term(v).A == store.Address
	})
}

// editsOf returns all that a call does inside the container.
func (c *scope) editsOf(call *flow.Call) (did edits) {
	switch call.Routine {
	case flow.MapAssign:
		return countsUp | linksIn
	case flow.MapDelete, flow.MapClear:
		return countsDown
	default:
	}
	child := c.enter(call)
	if child == nil {
		return 0
	}
	for _, store := range child.Stores {
		// A node's counters rise and fall as members move between nodes, so only the container's
		// own counters are used.
		to := child.cell(store.Address)
		isNodeData := to.typ != nil && to.typ.Kind != reflect.Pointer && sameType(to.owner, c.link)
		if c.isContained(to.pointer) && !isNodeData {
			did |= child.editOf(store, to)
		}
	}
	for i := range child.Calls {
		if _, ok := child.containerArgument(&child.Calls[i]); ok {
			did |= child.editsOf(&child.Calls[i])
		}
	}
	return did
}
