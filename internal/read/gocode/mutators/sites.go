package mutators

import (
	"cmp"
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/read/gocode/flow"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// maxSites is more than a report shows, so that a timer can still be tied to a rare remover.
const maxSites = 24

// A rank orders sites, lowest and likeliest first. It is a sum of the constants
// below. The small ones never add up to unlikely, and rank%outer is the rank
// without outer.
type rank int

const (
	certain rank = 0
	// empties is for what removes all members, and replaces for what drops the whole collection.
	empties, replaces rank = 2, 3
	// unlikely is for code that may only move members about, or set up the collection.
	unlikely rank = 8

	// guessed is for an owner whose type is known only from its use.
	guessed rank = 1
	// apart is for code that was not seen to be called on the holder's field.
	apart rank = 1
	// outer is for a change to what holds the collection.
	outer rank = 16
)

// A site is an instruction that changes the collection.
type site struct {
	// root is the candidate in which it was found, and at is the instruction there that leads to it.
	root *function
	at   flow.Place
	// deeper has the instruction in each further callee, if the change is not in root itself.
	deeper []flow.Place
	// stack ends in root, or in the holder's code that calls root.
	stack   snapshot.Stack
	rank    rank
	through anchorSet
	// fresh is the owner's pointer.fresh if the site seems to set up a new
	// owner, and else zero.
	fresh int
}

func (c *scope) add(at flow.Place, to pointer, r rank) {
	if c.isSettingUp(to, at) {
		r += unlikely
	}
	c.adders = append(c.adders, c.siteAt(at, to, r))
}

func (c *scope) remove(at flow.Place, from pointer, r rank) {
	if !from.anchor.inner {
		r += outer
	}
	inHelper := c.siteAt(at, from, r)
	c.removers = append(c.removers, inHelper)
	// Reports name a remover by its first frame, and a helper's name may say little without its caller's.
	caller := inHelper.root.frames(inHelper.at.PC)
	if c.parent != nil && c.argument(0).static == 0 && len(caller) > 0 && len(caller) < len(inHelper.stack) {
		inCaller := *inHelper
		inCaller.stack = c.withoutHelpers(caller)
		c.removers = append(c.removers, &inCaller)
	}
}

func (c *scope) siteAt(at flow.Place, on pointer, r rank) *site {
	s := &site{stack: c.stackAt(at.PC), rank: r, through: on.through}
	if c.isSettingUp(on, at) {
		s.fresh = on.fresh
	}
	for ; c.parent != nil; c = c.parent {
		s.deeper, at = slices.Insert(s.deeper, 0, at), c.call.Place
	}
	if s.root, s.at = c.function, at; on.guessed {
		s.rank += guessed
	}
	return s
}

// placeIn returns where a scope leads to the site, and whether that is the change itself.
func (s *site) placeIn(c *scope) (at flow.Place, isChange, ok bool) {
	places := append([]flow.Place{s.at}, s.deeper...)
	for i, at := range places {
		if c.Contains(at.PC) && (i == 0 || c.parent != nil && c.call.PC == places[i-1].PC) {
			return at, i == len(places)-1, true
		}
	}
	return flow.Place{}, false, false
}

// stackAt returns the calls that lead to an instruction, from the first that is no helper.
func (c *scope) stackAt(pc uint64) snapshot.Stack {
	stack := c.frames(pc)
	for in := c; in.parent != nil; in = in.parent {
		if isFarOff := len(stack) > 0 && !c.isNearby(stack[0].Function); isFarOff && c.form == library {
			stack = nil // such as fmt.Fprintf, on its way to a buffer
		}
		stack = append(stack, in.parent.frames(in.call.PC)...)
	}
	return c.withoutHelpers(stack)
}

func (r *route) withoutHelpers(stack snapshot.Stack) snapshot.Stack {
	if user := slices.IndexFunc(stack, func(f *snapshot.Frame) bool { return !r.isHelper(f.Function) }); user > 0 {
		return stack[user:]
	}
	return stack
}

func (f *function) frames(pc uint64) snapshot.Stack {
	var stack snapshot.Stack
	for _, call := range f.Func.Calls(pc) {
		if !call.Wrapper {
			stack = append(stack, &snapshot.Frame{Function: symbol.WithoutShapes(call.Function), File: call.File, Line: call.Line})
		}
	}
	return stack
}

// isHelper reports whether a function changes whichever collection it is given, so that its caller says more.
func (r *route) isHelper(function string) bool {
	pkg, _ := symbol.Split(function)
	return slices.Contains([]string{"slices", "container/heap", "maps", "sync", "sync/atomic", "internal/sync"}, pkg) || r.isContainerCode(function)
}

func (s *study) rankSites() {
	for _, f := range s.reaching(s.adders) {
		f.adds = true
	}
	s.removers = slices.DeleteFunc(s.removers, s.isConstruction)
	// An immutable container is replaced by a new version on each addition. That is no removal.
	s.removers = slices.DeleteFunc(s.removers, func(r *site) bool {
		return s.form == library && r.rank == replaces && slices.ContainsFunc(s.adders, func(a *site) bool {
			return a.root == r.root && len(a.stack) > 0 && len(r.stack) > 0 && *a.stack[0] == *r.stack[0]
		})
	})
	if s.form != builtIn && slices.ContainsFunc(s.adders, func(a *site) bool { return a.rank < unlikely }) {
		// The others only move members.
		s.adders = slices.DeleteFunc(s.adders, func(a *site) bool { return a.rank >= unlikely && a.fresh == 0 })
	}
	for _, sites := range []*[]*site{&s.adders, &s.removers} {
		*sites = slices.DeleteFunc(*sites, func(site *site) bool { return len(site.stack) == 0 })
		for _, site := range *sites {
			s.leadToHolder(site)
		}
		slices.SortStableFunc(*sites, func(a, b *site) int {
			return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(len(a.stack), len(b.stack)))
		})
	}
}

// isConstruction reports whether a site only sets up objects that have just been made.
func (s *study) isConstruction(site *site) bool {
	f := site.root
	if site.fresh > 0 {
		return !s.followsAdding(f, site.at, site.fresh)
	}
	// An exported method may have callers that were not read.
	allCallersKnown := len(f.callers) > 0 && f.isMethod() && !isExported(f.name)
	mayBeHelper := allCallersKnown && !f.adds && f.Blocks[site.at.Block].LoopDepth == 0
	if !mayBeHelper || site.rank%outer < replaces {
		return false
	}
	return !slices.ContainsFunc(f.callers, func(c caller) bool {
		in := s.scopeOf(c.function)
		receiver := in.pointer(c.call.Arguments[0])
		return !in.isSettingUp(receiver, c.call.Place) || s.followsAdding(c.function, c.call.Place, receiver.fresh)
	})
}

// addingPlaces returns where a function may add, itself or by a call.
func (s *study) addingPlaces(f *function) []flow.Place {
	var places []flow.Place
	for _, site := range s.adders {
		if site.root == f {
			places = append(places, site.at)
		}
	}
	for _, call := range f.Calls {
		if callee := s.callee(f, &call); callee != nil && callee.adds {
			places = append(places, call.Place)
		}
	}
	return places
}

// followsAdding reports whether a function may have added before it gets to a place. It
// does not go round loops less than minDepth deep, since their next turn allocates another object.
func (s *study) followsAdding(f *function, at flow.Place, minDepth int) bool {
	seen := make([]bool, len(f.Blocks))
	var leaves func(from int) bool
	leaves = func(from int) bool {
		return slices.ContainsFunc(f.Blocks[from].Next, func(to int) bool {
			if seen[to] || to <= from && f.Blocks[to].LoopDepth < minDepth {
				return false
			}
			seen[to] = true
			return to == at.Block || leaves(to)
		})
	}
	return slices.ContainsFunc(s.addingPlaces(f), func(p flow.Place) bool {
		return p.Block == at.Block && p.PC <= at.PC || leaves(p.Block)
	})
}

// leadToHolder lengthens a site's stack by the shortest chain of callers that gets its
// arguments from the holder's field.
func (s *study) leadToHolder(site *site) {
	holder := s.bit(s.holder)
	isAbove := slices.ContainsFunc(s.anchors, func(a *anchor) bool { return a.hop == s.holder && !a.inner })
	if !isAbove || site.through&holder != 0 || site.rank >= outer {
		return
	}
	type chain struct {
		*function
		stack snapshot.Stack
	}
	level, seen := []chain{{site.root, site.stack}}, map[*function]bool{site.root: true}
	for range maxCallerDepth {
		var next []chain
		for _, callee := range level {
			for _, c := range callee.callers {
				stack := slices.Concat(callee.stack, c.frames(c.call.PC))
				if in := s.scopeOf(c.function); in.cell(c.call.Arguments[0]).through&holder != 0 {
					site.stack = stack
					return
				}
				if !seen[c.function] {
					seen[c.function], next = true, append(next, chain{c.function, stack})
				}
			}
		}
		level = next
	}
	site.rank += apart
}

// stacksOf returns each function's best site before any function's second, and no line twice
// unless it was inlined into different places.
func stacksOf(sites []*site) []snapshot.Stack {
	var firsts, others []snapshot.Stack
	for _, s := range sites {
		startsAlike := func(other snapshot.Stack) bool {
			n := min(len(other), len(s.stack))
			return slices.EqualFunc(other[:n], s.stack[:n], func(a, b *snapshot.Frame) bool { return *a == *b })
		}
		switch {
		case slices.ContainsFunc(firsts, startsAlike) || slices.ContainsFunc(others, startsAlike):
		case slices.ContainsFunc(firsts, func(other snapshot.Stack) bool { return other[0].Function == s.stack[0].Function }):
			others = append(others, s.stack)
		default:
			firsts = append(firsts, s.stack)
		}
	}
	all := slices.Concat(firsts, others)
	return all[:min(len(all), maxSites)]
}
