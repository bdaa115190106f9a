package mutators

import (
	"slices"

	"github.com/leakhunt/leakhunt/internal/read/gocode/flow"
	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/locate"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
)

// A present evaluates the code with the values that are in the snapshot, for one instance
// of the collection.
type present struct {
	set      *objects.Set
	instance *locate.Instance
	// isOpen reports whether a comparison may go either way, whatever its operands are now.
	isOpen func(c *scope, a, b flow.Value) bool

	values map[scopedValue]number
	live   map[*scope][]bool
}

// A number is a value, if that is known.
type number struct {
	n     int64
	known bool
}

func newPresent(set *objects.Set, instance *locate.Instance, isOpen func(*scope, flow.Value, flow.Value) bool) *present {
	return &present{set: set, instance: instance, isOpen: isOpen, values: map[scopedValue]number{}, live: map[*scope][]bool{}}
}

func (p *present) value(c *scope, v flow.Value) number {
	n, ok := p.values[scopedValue{c, v}]
	if !ok {
		p.values[scopedValue{c, v}] = number{} // what a loop changes has no one value
		n = p.compute(c, v)
		p.values[scopedValue{c, v}] = n
	}
	return n
}

func (p *present) compute(c *scope, v flow.Value) number {
	switch t := c.Term(v); t.Op {
	case flow.Constant:
		return number{t.N, true}
	case flow.Offset:
		a := p.value(c, t.A)
		return number{a.n + t.N, a.known}
	case flow.Sum, flow.Difference, flow.Test:
		a, b := p.value(c, t.A), p.value(c, t.B)
		return combine(t, a, b, t.Op == flow.Test && p.isOpen(c, t.A, t.B))
	case flow.Load:
		return p.read(p.address(c, t.A), uint64(t.N))
	default:
		var all number
		for i, source := range p.sources(c, v) {
			if n := p.value(source.scope, source.Value); i == 0 {
				all = n
			} else if n != all {
				return number{}
			}
		}
		return all
	}
}

func combine(t flow.Term, a, b number, isOpen bool) number {
	result := number{known: a.known && b.known}
	switch condition := arch.Condition(t.N); {
	case t.Op == flow.Sum:
		result.n = a.n + b.n
	case t.Op == flow.Difference:
		result.n = a.n - b.n
	case isOpen || condition == arch.Unordered:
		return number{}
	case condition.Holds(a.n, b.n):
		result.n = 1
	}
	return result
}

// A source is one of the values that an argument, a result or a merge may have. It is
// chosen on the edge between the blocks from and to or, if from is -1, in the block to.
type source struct {
	scopedValue
	from, to int
}

// sources returns the values that v may have, without those that the present
// flags and settings rule out.
func (p *present) sources(c *scope, v flow.Value) []source {
	var all []source
	switch t := c.Term(v); {
	case t.Op == flow.Argument && c.parent != nil:
		all = append(all, source{scopedValue{c.parent, c.call.Arguments[t.N]}, -1, c.call.Block})
	case t.Op == flow.Merge:
		for _, in := range c.Inputs(v) {
			if isLoop := in.From.Block >= int(t.N); isLoop || p.isLive(c, in.From.Block) && p.isTaken(c, in.From.Block, int(t.N)) {
				all = append(all, source{scopedValue{c, in.Value}, in.From.Block, int(t.N)})
			}
		}
	case t.Op == flow.Result:
		if child := c.enterNearby(&c.Calls[t.N]); child != nil {
			for _, r := range child.Returns {
				if p.isLive(child, r.Block) {
					all = append(all, source{scopedValue{child, r.Results[t.A]}, -1, r.Block})
				}
			}
		}
	}
	return all
}

// address returns the address that v holds. If that cannot be computed but v points at a field of
// an anchor's owner, it uses this instance's owner.
func (p *present) address(c *scope, v flow.Value) number {
	if addr := p.value(c, v); addr.known {
		return addr
	}
	if in := c.cell(v); in.near != nil && in.near.hop < len(p.instance.Hops) {
		owner := p.instance.Hops[in.near.hop].OwnerAddress
		return number{int64(owner) + in.nearOffset, owner != 0}
	}
	return number{}
}

// read returns an integer of the process. One of four bytes is taken to have a sign.
func (p *present) read(addr number, bytes uint64) number {
	if !addr.known || bytes == 0 || bytes > gobin.WordSize {
		return number{}
	}
	within := uint64(addr.n) % gobin.WordSize
	word, ok := p.word(uint64(addr.n) - within)
	if word = word >> (8 * within) & (1<<(8*bytes) - 1); bytes == 4 {
		return number{int64(int32(word)), ok}
	}
	return number{int64(word), ok}
}

func (p *present) word(addr uint64) (uint64, bool) {
	if p.set.Heap.SpanAt(addr) != nil {
		return p.set.Copy.Load(addr), true
	}
	if p.set.Binary.Image.Contains(addr) {
		return p.set.Copy.Memory.Peek(addr), true
	}
	for _, g := range p.set.Stacks {
		if addr-g.Base < uint64(len(g.Data)) {
			return gobin.Word(g.Data, addr-g.Base), true
		}
	}
	return 0, false
}

// isTaken reports whether the code could go from a block to one of its next, with the
// flags and settings as they are.
func (p *present) isTaken(c *scope, from, to int) bool {
	block := &c.Blocks[from]
	holds := p.value(c, block.Test)
	return !holds.known || (holds.n != 0) == (block.Next[0] == to)
}

// isLive reports whether a block could run now.
func (p *present) isLive(c *scope, block int) bool {
	if p.live[c] == nil {
		p.live[c] = []bool{true}
	}
	// What a block tests comes from those before it, so this never asks about a later one.
	for i := len(p.live[c]); i <= block; i++ {
		isLive := slices.ContainsFunc(c.Blocks[i].Previous, func(before int) bool {
			return before < i && p.live[c][before] && p.isTaken(c, before, i)
		})
		p.live[c] = append(p.live[c][:i], isLive)
	}
	return p.live[c][block]
}

// enterNearby follows a call within the packages of the route.
func (c *scope) enterNearby(call *flow.Call) *scope {
	if child, ok := c.children[call]; ok && child != nil {
		return child
	}
	entry, _ := c.constant(call.Target)
	if call.Routine != flow.Ordinary || c.functions[uint64(entry)] == nil && !c.isNearby(c.calleeName(call)) {
		return nil
	}
	return c.enter(call)
}
