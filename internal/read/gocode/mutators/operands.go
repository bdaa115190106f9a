package mutators

import (
	"slices"

	"github.com/leakhunt/leakhunt/internal/read/gocode/flow"
	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// An operand is one side of a comparison that may be a limit.
type operand struct {
	scopedValue
	kind snapshot.QuantityKind
	name string
	// address is where it lies, for the first instance.
	address int64
	// less is subtracted from it, where the size is a count of additions minus
	// a count of removals.
	less flow.Value
}

// findCounters notes the addresses of all that a function raises, with its callees.
func (l *limitSearch) findCounters(c *scope) {
	const maxDepth = 3 // an adder calls a container, which calls a helper
	note := func(addr number) {
		if addr.known {
			l.rising[addr.n] = true
		}
	}
	for _, store := range c.Stores {
		if op := c.Term(store.Value).Op; op != flow.Constant && op != flow.Load && c.countChange(store)&grows != 0 {
			note(l.any.address(c, store.Address))
		}
	}
	for i := range c.Calls {
		call := &c.Calls[i]
		if call.Routine == flow.MapAssign { // a map starts with its length
			note(l.any.value(c, call.Arguments[1]))
		} else if c.depth < maxDepth {
			if child := c.enterNearby(call); child != nil {
				l.findCounters(child)
			}
		}
	}
}

// sizeIn returns the collection's length, or a counter that adding raises, if v is one
// of them plus or minus some amount.
func (l *limitSearch) sizeIn(c *scope, v flow.Value) *operand {
	size, ok := l.sizes[scopedValue{c, v}]
	if !ok {
		l.sizes[scopedValue{c, v}] = nil
		size = l.findSize(c, v)
		l.sizes[scopedValue{c, v}] = size
	}
	return size
}

func (l *limitSearch) findSize(c *scope, v flow.Value) *operand {
	switch t := c.Term(v); {
	case c.lengths[v]:
		return &operand{scopedValue: scopedValue{c, v}, kind: snapshot.QuantityLength}
	case t.Op == flow.Offset:
		return l.sizeIn(c, t.A)
	case t.Op == flow.Sum:
		if size := l.sizeIn(c, t.A); size != nil {
			return size
		}
		return l.sizeIn(c, t.B)
	case t.Op == flow.Difference:
		size := l.sizeIn(c, t.A)
		if size != nil && size.scope == c && size.address != 0 && l.isCountOfRemovals(c, t.B) {
			difference := *size
			difference.less = t.B
			return &difference
		}
		return size
	case t.Op == flow.Load:
		return l.sizeAt(c, v)
	default:
		for _, source := range l.any.sources(c, v) {
			if size := l.sizeIn(source.scope, source.Value); size != nil {
				return size
			}
		}
		return nil
	}
}

// isCountOfRemovals reports whether v could count removals: any integer inside
// the container is accepted.
func (l *limitSearch) isCountOfRemovals(c *scope, v flow.Value) bool {
	from := c.loadedFrom(v)
	return from.isInteger() && c.isContained(from.pointer)
}

func (l *limitSearch) sizeAt(c *scope, load flow.Value) *operand {
	at := c.Term(load).A
	in := c.cell(at)
	isLength := in.isLength() || in.header && in.offset == 0 && in.typ != nil
	if isLength && in.anchor != nil && in.anchor.inner && c.isCollection(in.typ) {
		if in.through&c.bit(in.anchor.hop) != 0 && in.anchor.hop == len(c.hops)-1 { // not any one of a map's slices
			return &operand{scopedValue: scopedValue{c, load}, kind: snapshot.QuantityLength}
		}
		return nil
	}
	size := l.operandAt(c, load)
	if size == nil || !l.rising[size.address] || !isLength && in.typ != nil && !in.isInteger() {
		return nil
	}
	if in.header && c.Term(at).Op == flow.Load {
		size.name = c.loadedFrom(at).name()
	}
	if c.isContained(in.pointer) && in.owner != nil && in.owner.Package == "container/list" {
		size.kind, size.name = snapshot.QuantityLength, ""
	}
	return size
}

func (l *limitSearch) operandAt(c *scope, load flow.Value) *operand {
	addr := l.any.address(c, c.Term(load).A)
	if !addr.known {
		return nil
	}
	o := &operand{scopedValue: scopedValue{c, load}, kind: snapshot.QuantityField, address: addr.n}
	o.name = c.loadedFrom(load).name()
	if o.name == "" && c.binary.IsGlobal(uint64(addr.n)) {
		o.kind = snapshot.QuantityGlobal
	}
	return o
}

func (c cell) name() string {
	if c.owner == nil || !c.owner.Named {
		return c.field
	}
	return c.owner.Name + "." + c.field
}

// maxIn returns the setting or constant that v is, ignoring any amount added or
// subtracted. It returns nil if v is neither.
func (l *limitSearch) maxIn(p *present, c *scope, v flow.Value, depth int) *operand {
	switch t := c.Term(v); {
	case depth > maxScopeDepth:
		return nil
	case t.Op == flow.Constant:
		if t.N <= 1 { // asks whether there are any members at all
			return nil
		}
		return &operand{scopedValue: scopedValue{c, v}, kind: snapshot.QuantityConstant}
	case t.Op == flow.Offset, t.Op == flow.Difference, t.Op == flow.Sum:
		return l.maxIn(p, c, t.A, depth+1)
	case t.Op == flow.Load:
		// A length or a capacity moves as the collection grows.
		in, o := c.cell(t.A), l.operandAt(c, v)
		isSetting := in.isInteger() || in.typ == nil && !in.header && t.N >= gobin.WordSize/2
		if o == nil || !isSetting || l.rising[o.address] {
			return nil
		}
		return o
	default:
		if sources := p.sources(c, v); len(sources) == 1 {
			return l.maxIn(p, sources[0].scope, sources[0].Value, depth+1)
		}
		return nil
	}
}

// A comparison is "size condition max", such as len(m) >= c.limit.
type comparison struct {
	size, max *operand
	condition arch.Condition
}

// compare reports whether "a condition b" is about a limit.
func (l *limitSearch) compare(p *present, c *scope, a, b flow.Value, condition arch.Condition) (comparison, bool) {
	pairs := [][2]flow.Value{{a, b}, {b, a}}
	if base, _ := c.Split(a); c.Term(base).Op == flow.Difference { // the excess, or the room that is left
		t := c.Term(base)
		pairs = append(pairs, [2]flow.Value{t.A, t.B}, [2]flow.Value{t.B, t.A})
	}
	for _, pair := range pairs {
		if size := l.sizeIn(c, pair[0]); size != nil {
			if limit := l.maxIn(p, c, pair[1], 0); limit != nil && limit.scopedValue != (scopedValue{size.scope, size.less}) {
				return comparison{size, limit, condition}, true
			}
		}
		condition = condition.Swapped()
	}
	return comparison{}, false
}

// meansFull reports whether the comparison holds once the size has reached the limit.
func (c comparison) meansFull() bool {
	return slices.Contains([]arch.Condition{arch.Equal, arch.Greater, arch.GreaterOrEqual}, c.condition)
}
