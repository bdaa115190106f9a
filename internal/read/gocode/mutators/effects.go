package mutators

import (
	"slices"

	"github.com/leakhunt/leakhunt/internal/read/gocode/flow"
	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// effect says what the code does once a limit is reached that it does not do below it:
// evict, refuse to add, or neither (""). The comparison ends the block branch, which goes
// on to full at the limit and to other below it.
func (l *limitSearch) effect(c *scope, branch, full, other int) snapshot.LimitEffect {
	below := l.reach(c, other, func(block int) bool { return block == branch })
	for _, block := range l.removingBlocks(c) {
		if !below[block] && !l.removesAnyway(c, other, branch) && l.leadsSurely(c, block, below)[full] {
			return snapshot.LimitEvicts
		}
	}
	// An adder that waits for room makes the same comparison again, perhaps in a loop of its own.
	above := l.reach(c, full, func(block int) bool {
		this, first := &c.Blocks[block], &c.Blocks[branch]
		return block == branch || this.Test == first.Test && this.LoopDepth > first.LoopDepth
	})
	adding := c.addingPlacesHere()
	in := func(blocks []bool) bool {
		return slices.ContainsFunc(adding, func(at flow.Place) bool { return blocks[at.Block] })
	}
	if in(below) && !in(above) {
		return snapshot.LimitRefuses
	}
	return ""
}

// removesAnyway reports whether every way on from start passes a remover. The comparison
// then only picks how to remove.
func (l *limitSearch) removesAnyway(c *scope, start, branch int) bool {
	seen := make([]bool, len(c.Blocks))
	var escapes func(int) bool
	escapes = func(block int) bool {
		if seen[block] || slices.Contains(l.removingBlocks(c), block) {
			return false
		}
		seen[block] = true
		next := c.Blocks[block].Next
		return block == branch || len(next) == 0 || slices.ContainsFunc(next, escapes)
	}
	return !escapes(start)
}

// comesWithAdding reports whether a block runs each time that the function adds, before
// or after. In a callee that does not add, it must run each time that it is called.
func (l *limitSearch) comesWithAdding(c *scope, block int) bool {
	if !l.open.isLive(c, block) {
		return false
	}
	leads := l.leadsSurely(c, block, nil)
	return leads[0] || slices.ContainsFunc(c.addingPlacesHere(), func(at flow.Place) bool {
		return leads[at.Block] || leads[c.CommonDominator(at.Block, block)]
	})
}

// reach returns the blocks that can follow start, up to those at which it stops.
func (l *limitSearch) reach(c *scope, start int, stops func(int) bool) []bool {
	seen := make([]bool, len(c.Blocks))
	var visit func(int)
	visit = func(block int) {
		if seen[block] {
			return
		}
		seen[block] = true
		for _, next := range c.Blocks[block].Next {
			if !stops(block) && l.now.isTaken(c, block, next) {
				visit(next)
			}
		}
	}
	visit(start)
	return seen
}

// leadsSurely returns the blocks from which the code gets to goal whatever the members are,
// which a sweep of only the expired ones does not. A comparison with a limit may go either
// way, except in the shared blocks: those also run below the limit, so the present values
// decide there.
func (l *limitSearch) leadsSurely(c *scope, goal int, shared []bool) []bool {
	leads := make([]bool, len(c.Blocks))
	leads[goal] = true
	for again := true; again; {
		again = false
		for i, block := range slices.Backward(c.Blocks) {
			if leads[i] {
				continue
			}
			good, p := 0, l.open
			if shared != nil && shared[i] {
				p = l.now
			}
			for _, next := range block.Next {
				if leads[next] && p.isTaken(c, i, next) {
					good++
				}
			}
			if good > 0 && (good == len(block.Next) || !l.dependsOnData(c, i)) {
				leads[i], again = true, true
			}
		}
	}
	return leads
}

// dependsOnData reports whether a block ends in a test of something that cannot be
// foreseen. Checks for nil, for a key and for the end of a loop all pass sooner or later.
func (l *limitSearch) dependsOnData(c *scope, block int) bool {
	test := c.Blocks[block].Test
	t := c.Term(test)
	if test == 0 || l.now.value(c, test).known || len(l.outcomes(c, test, 0)) > 0 {
		return false
	}
	if condition := arch.Condition(t.N); condition != arch.Equal && condition != arch.NotEqual {
		counts := func(v flow.Value) bool { return l.sizeIn(c, v) != nil || c.isLoopCounter(v) }
		return !counts(t.A) && !counts(t.B)
	}
	isOK := c.Term(t.A).Op == flow.Result && c.Term(t.A).A > 0
	return c.Blocks[block].TestsFlag && !isOK
}

func (c *scope) isLoopCounter(v flow.Value) bool {
	base, _ := c.Split(v)
	return slices.ContainsFunc(c.Inputs(base), func(in flow.Input) bool {
		from, _ := c.Split(in.Value)
		return from == base || c.Term(from).Op == flow.Difference && c.Term(from).A == base
	})
}

// addingPlacesHere is addingPlaces, plus the places that add only with the arguments of this call.
func (c *scope) addingPlacesHere() []flow.Place {
	places := c.addingPlaces(c.function)
	for _, site := range c.adders {
		if at, _, ok := site.placeIn(c); ok {
			places = append(places, at)
		}
	}
	return places
}

// towardRemover returns the scope of a call that may lead to a remover, or nil.
func (l *limitSearch) towardRemover(c *scope, call *flow.Call) *scope {
	leadsOn := func(s *site) bool {
		at, isChange, ok := s.placeIn(c)
		return ok && !isChange && at.PC == call.PC
	}
	if callee := c.callee(c.function, call); callee != nil && callee.removes || slices.ContainsFunc(c.removers, leadsOn) {
		return c.enter(call)
	}
	return nil
}

// removingBlocks returns the blocks of a function that surely remove, themselves or by a call.
func (l *limitSearch) removingBlocks(c *scope) []int {
	blocks, ok := l.removing[c]
	if ok {
		return blocks
	}
	for _, site := range c.removers {
		if at, isChange, _ := site.placeIn(c); isChange && site.rank%outer < unlikely {
			blocks = append(blocks, at.Block)
		}
	}
	for i := range c.Calls {
		child := l.towardRemover(c, &c.Calls[i])
		isSure := func(block int) bool { return l.leadsSurely(child, block, nil)[0] }
		if child != nil && slices.ContainsFunc(l.removingBlocks(child), isSure) {
			blocks = append(blocks, c.Calls[i].Block)
		}
	}
	l.removing[c] = blocks
	return blocks
}
