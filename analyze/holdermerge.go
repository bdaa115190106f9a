package analyze

import (
	"slices"

	"github.com/leakhunt/leakhunt/profile"
)

// coHolders returns who else points at most of the cell's members.
func (c *cell) coHolders() []profile.Step {
	var steps []profile.Step
	for _, n := range c.nodes {
		for _, co := range n.CoHolders {
			if n.Refs >= fanOut && 2*co.Refs >= n.Refs || n.Shape != nil && n.Shape.Kind == profile.ShapeList && co.Refs >= fanOut && 2*co.Refs >= n.Shape.Length {
				steps = append(steps, co.Step)
			}
		}
	}
	return steps
}

func (c *cell) has(step profile.Step) bool {
	return c.at.Step == step || slices.ContainsFunc(c.nodes, func(n *node) bool { return n.Step == step })
}

// mergeCells joins the cells that are one leak.
func mergeCells(cells []*cell) []*cell {
	slices.SortFunc(cells, func(a, b *cell) int { return byGrowth(a.finding, b.finding) })
	var merged []*cell
	for _, c := range cells[:min(len(cells), mostRisers)] {
		i := slices.IndexFunc(merged, c.sameLeak)
		if i < 0 {
			merged = append(merged, c)
			continue
		}
		large := merged[i]
		// The registry that says why the members stay is the one to name.
		if c.kind.specific() && !large.kind.specific() && large.shares(c) {
			large, c = c, large
			merged[i] = large
		}
		large.absorb(c.finding)
		large.nodes = append(large.nodes, c.nodes...)
		if c.holder != large.holder {
			large.note("%s grows with it, and is counted here", c.holder)
		} else if large.retainedBytes != nil && c.retainedBytes != nil {
			*large.retainedBytes += *c.retainedBytes
		}
	}
	return merged
}

func (c *cell) shares(other *cell) bool {
	return slices.ContainsFunc(c.coHolders(), other.has) || slices.ContainsFunc(other.coHolders(), c.has)
}

// sameLeak reports whether c is a part of a larger cell: the same field, a
// second way to the same members, or an index kept beside them.
func (c *cell) sameLeak(large *cell) bool {
	if c.holder == large.holder || c.shares(large) {
		return true
	}
	small := 10*c.bytes.rise() <= large.bytes.rise()
	// The runtime's own index of timers or deferred calls is nobody's to change.
	if c.at.Kind == profile.StepField && packageOf(c.at.Owner) == "runtime" && small && len(c.bytes) > 1 {
		return true
	}
	if c.at.parent != large.at.parent || c.at.isRoot() || len(c.bytes) == 1 {
		return false
	}
	// A map and a list of one length are one structure, and one commit releases
	// all the columns of a batch. Any other two fields may be two faults.
	paired := sameGain(c.top.lengths(), large.top.lengths()) &&
		(c.kind == UncommittedBytes || (c.top.Shape.Kind == profile.ShapeMap) != (large.top.Shape.Kind == profile.ShapeMap))
	return (c.kind == large.kind || !c.kind.specific()) && (small || paired)
}

// crowdOf turns the cell of a growing group of goroutines into a crowd.
func (t *holderTree) crowdOf(c *cell) *crowd {
	t.describe(c)
	cr := newCrowd(t.w, c.top.Name, c.top.refs(), c.trend)
	cr.bytes, cr.sites, cr.holds, cr.retainedBytes = c.bytes, c.sites, c.holds, c.retainedBytes
	cr.evidence, cr.top = append(cr.evidence, c.evidence...), c
	t.checkSenders(cr)
	return cr
}

// fold gives each holder the goroutines that its members run. The standard
// library's own lists of connections are no registry: they go to the goroutines.
func (t *holderTree) fold(cells []*cell, crowds []*crowd) []*finding {
	var findings []*finding
	for _, cr := range crowds {
		owned := false
		cells = slices.DeleteFunc(cells, func(c *cell) bool {
			// The runtime keeps a record of its own for each goroutine.
			records := c.top.Kind == profile.StepRuntime && !c.kind.specific() && c.bytes.rise() < cr.bytes.rise()
			if owned || !records && !c.runs(cr) {
				return false
			}
			bookkeeping := c.at.Kind == profile.StepRuntime || isStandard(t.types[c.at.Owner].Package) && (c.advice != contextAdvice || cr.advice != "")
			if bookkeeping || cr.kind == UnboundedChannel {
				cr.absorb(c.finding)
				return true
			}
			c.absorb(cr.finding)
			c.note("its members keep goroutines alive, which are counted here: %s", cr.evidence[0])
			owned = true
			return false
		})
		if !owned {
			findings = append(findings, cr.finding)
		}
	}
	for _, c := range cells {
		findings = append(findings, c.finding)
	}
	return findings
}

// runs reports whether the crowd's goroutines hold or wait on the cell's members.
func (c *cell) runs(cr *crowd) bool {
	if slices.ContainsFunc(c.coHolders(), func(s profile.Step) bool {
		return s.Kind == profile.StepGoroutine && slices.Contains(cr.members, s.Name) || cr.top.has(s)
	}) || slices.ContainsFunc(cr.top.coHolders(), c.has) {
		return true
	}
	return slices.ContainsFunc(c.nodes, func(n *node) bool {
		return n.Shape != nil && slices.ContainsFunc(n.Shape.Waiters, func(w profile.Waiters) bool {
			return slices.Contains(cr.members, w.Function) && 2*w.Count >= cr.count.rise()
		})
	})
}
