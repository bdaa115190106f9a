package mutators

import (
	"maps"
	"math"
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/read/gocode/flow"
	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
	"github.com/leakhunt/leakhunt/internal/read/goheap/locate"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// maxLimits is more than any cache has: one of members, one of bytes, each high and low.
const maxLimits = 8

// maxLimitFunctions is how many adders and callers are searched, nearest first. A limit lies within a call or
// two of its adder, and further out a server has hundreds of callers.
const maxLimitFunctions = 48

// A limitSearch looks for limits in the code that adds, and in what that code calls. A
// comparison elsewhere bounds nothing unless it runs, which the code cannot tell.
type limitSearch struct {
	*study
	set   *objects.Set
	found locate.Found
	// These are three ways to decide a branch. any allows both sides. now allows the side that the
	// present values choose. open is like now, but allows both sides of a comparison with a limit.
	any, now, open *present
	// rising has the addresses of the lengths and counters that adding raises.
	rising map[int64]bool
	sizes  map[scopedValue]*operand
	// removing remembers removingBlocks.
	removing map[*scope][]int
	all      []*limit
}

// A limit is a snapshot.Limit with the adding functions that check it.
type limit struct {
	snapshot.Limit
	passedBy map[*function]bool
}

// A search that follows dearCalls takes about a tenth of a second.
const dearCalls = 1000

// limits is run for each snapshot, since flags and settings decide which comparisons count. But a dear search
// that found none is repeated only once the collection is four times as long.
func (s *study) limits(set *objects.Set, found locate.Found) []snapshot.Limit {
	if found.Length < 4*s.unlimitedAt {
		return nil
	}
	first := &found.Instances[0]
	l := &limitSearch{study: s, set: set, found: found, rising: map[int64]bool{}, sizes: map[scopedValue]*operand{}}
	l.removing = map[*scope][]int{}
	l.any = newPresent(set, first, func(*scope, flow.Value, flow.Value) bool { return true })
	l.now = newPresent(set, first, func(*scope, flow.Value, flow.Value) bool { return false })
	l.open = newPresent(set, first, l.isAboutLimit)
	s.budget = maxCallsFollowed
	defer clear(s.mentionsSeen) // it would keep this search's scopes alive

	var roots []*scope
	nearest := s.reaching(s.adders)
	for _, f := range nearest[:min(len(nearest), maxLimitFunctions)] {
		roots = append(roots, s.scopeOf(f))
		l.findCounters(roots[len(roots)-1])
	}
	for _, root := range roots {
		l.search(root, root.function)
	}
	if len(l.all) == 0 && maxCallsFollowed-s.budget >= dearCalls {
		s.unlimitedAt = found.Length
		s.forget() // the many functions that it read
	}
	var limits []snapshot.Limit
	for _, limit := range l.all[:min(len(l.all), maxLimits)] {
		limit.Partial = limit.missesOneOf(s.adders)
		limits = append(limits, limit.Limit)
	}
	return limits
}

func (l *limitSearch) isAboutLimit(c *scope, a, b flow.Value) bool {
	_, ok := l.compare(l.now, c, a, b, arch.Unordered)
	return ok
}

// missesOneOf reports whether some adder bypasses the limit. The compiled copies of a generic
// function count as one.
func (l *limit) missesOneOf(adders []*site) bool {
	covered := map[string]bool{}
	for _, a := range adders {
		if name := symbol.WithoutShapes(a.root.name); a.rank < unlikely {
			covered[name] = covered[name] || l.covers(a.root, 0)
		}
	}
	return slices.Contains(slices.Collect(maps.Values(covered)), false)
}

// covers reports whether a function checks the limit, or all its known callers do.
func (l *limit) covers(f *function, depth int) bool {
	callers := slices.DeleteFunc(slices.Clone(f.callers), func(c caller) bool { return c.IsWrapper() || c.function == f })
	return l.passedBy[f] || depth < maxCallerDepth && len(callers) > 0 &&
		!slices.ContainsFunc(callers, func(c caller) bool { return !l.covers(c.function, depth+1) })
}

// search goes through the branches of a function and into its calls that lead to a remover.
func (l *limitSearch) search(c *scope, root *function) {
	for i := range c.Blocks {
		block := &c.Blocks[i]
		for _, o := range l.outcomes(c, block.Test, 0) {
			// Skip a comparison that adding does not reach now, unless its limit is set to
			// zero: that is reported, since it explains why nothing is bounded.
			if !l.comesWithAdding(c, i) && l.now.value(o.max.scope, o.max.Value).n > 0 {
				continue
			}
			full, other := block.Next[0], block.Next[1]
			if !o.truth {
				full, other = other, full
			}
			if effect := l.effect(c, i, full, other); effect != "" {
				l.note(o, effect, root)
			}
		}
	}
	for i := range c.Calls {
		if child := l.towardRemover(c, &c.Calls[i]); child != nil && l.comesWithAdding(c, c.Calls[i].Block) {
			l.search(child, root)
		}
	}
}

// An outcome says that a value is true, or false, once a limit is reached.
type outcome struct {
	comparison
	truth bool
	// The comparison is at pc in scope.
	scope *scope
	pc    uint64
}

// outcomes follows a value back to the comparisons with limits that decide it.
func (l *limitSearch) outcomes(c *scope, v flow.Value, depth int) []outcome {
	t := c.Term(v)
	if depth > maxScopeDepth {
		return nil
	}
	var all []outcome
	if t.Op != flow.Test {
		for _, source := range l.open.sources(c, v) {
			all = append(all, l.outcomes(source.scope, source.Value, depth+1)...)
			all = append(all, l.outcomesOfChoice(source, depth)...)
		}
		return all
	}
	condition := arch.Condition(t.N)
	for _, truth := range []bool{true, false} {
		if compared, ok := l.compare(l.now, c, t.A, t.B, condition); ok && compared.meansFull() {
			all = append(all, outcome{compared, truth, c, c.Origin(v).PC})
		}
		condition = condition.Not()
	}
	if isFlag := c.IsZero(t.B) && (condition == arch.Equal || condition == arch.NotEqual); isFlag && len(all) == 0 {
		for _, o := range l.outcomes(c, t.A, depth+1) {
			o.truth = o.truth == (condition == arch.NotEqual)
			all = append(all, o)
		}
	}
	return all
}

// outcomesOfChoice handles a constant bool or an error that the code picks by
// branching on a comparison with a limit.
func (l *limitSearch) outcomesOfChoice(s source, depth int) []outcome {
	from, to := s.from, s.to
	for from < 0 || s.Blocks[from].Test == 0 {
		if from >= 0 {
			to = from
		}
		if len(s.Blocks[to].Previous) != 1 {
			return nil
		}
		from = s.Blocks[to].Previous[0]
	}
	var all []outcome
	for _, o := range l.outcomes(s.scope, s.Blocks[from].Test, depth+1) {
		if op := s.Term(s.Value).Op; o.truth == (s.Blocks[from].Next[0] == to) && (op == flow.Constant || op == flow.Load) {
			o.truth = !s.IsZero(s.Value)
			all = append(all, o)
		}
	}
	return all
}

func (l *limitSearch) note(o outcome, effect snapshot.LimitEffect, root *function) {
	found := snapshot.Limit{Exact: o.condition == arch.Equal, Effect: effect, Stack: o.scope.stackAt(o.pc)}
	if !l.measure(o.comparison, &found) || len(found.Stack) == 0 {
		return
	}
	i := slices.IndexFunc(l.all, func(other *limit) bool {
		return other.Size == found.Size && other.Max == found.Max && other.Exact == found.Exact
	})
	if i < 0 {
		i, l.all = len(l.all), append(l.all, &limit{found, map[*function]bool{}})
	}
	l.all[i].passedBy[root] = true
}

// measure sums a comparison's operands over the instances, counting once what they share.
func (l *limitSearch) measure(c comparison, into *snapshot.Limit) bool {
	into.Size = snapshot.Quantity{Kind: c.size.kind, Name: c.size.name}
	into.Max = snapshot.Quantity{Kind: c.max.kind, Name: c.max.name}
	seen, unlimited := map[int64]bool{}, false
	for i := range l.found.Instances {
		in := &l.found.Instances[i]
		p := newPresent(l.set, in, l.now.isOpen)
		where, size := number{int64(in.Address), true}, number{in.Length, true}
		if c.size.address != 0 {
			where, size = p.address(c.size.scope, c.size.Term(c.size.Value).A), p.value(c.size.scope, c.size.Value)
			size.n -= p.value(c.size.scope, c.size.less).n
		}
		limit := p.value(c.max.scope, c.max.Value)
		if !size.known || !limit.known {
			return false
		}
		if !seen[where.n] {
			seen[where.n], unlimited = true, unlimited || limit.n <= 0
			into.Size.Value += size.n
			into.Max.Value += min(max(limit.n, 0), math.MaxInt64-into.Max.Value)
		}
	}
	if unlimited {
		into.Max.Value = 0
	}
	isComplete := l.found.Count == int64(len(l.found.Instances)) && !l.found.Partial
	return isComplete || len(seen) == 1
}
