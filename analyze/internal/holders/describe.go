package holders

import (
	"cmp"
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/goroutines"
	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/analyze/internal/outlook"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/graph/fields"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// describe returns what can be said of any holder, whatever its kind.
func (t *table) describe(g growth) *candidate.Candidate {
	g.place()
	rows := lists.Map(lists.Filter(t.fields, func(f *field) bool { return f.name == g.name }), (*field).last)
	c := &candidate.Candidate{
		Holder: g.name, Path: t.stablePath(g.holder), Steps: g.holder.steps(), Ties: t.tiesOf(g.region),
		Bytes: g.size, HeapBytes: g.heapBytes(), NativeBytes: g.nativeBytes(), Course: g.Course,
		Sites: g.allocationSites(), Parts: []candidate.Part{{Holder: g.name, Bytes: g.bytes(), Rows: rows}},
	}
	switch {
	case t.w.Size() == 1:
		share := float64(g.size[0]) / float64(max(t.w.Heap[0]+c.NativeBytes[0], 1))
		c.Note("it holds %.0f%% of the memory; one snapshot cannot show whether that grows", 100*min(share, 1))
	case g.isFilling:
		c.Note("it is filling %s that was already allocated; the sizes count the filled part", units.Bytes(g.bytes().Last()))
	case g.wanders:
		c.Doubt("it has no more instances than before, and the members of a full cache can vary in size by that much")
	}
	onStack := g.holder.Kind == snapshot.StepGoroutine && (!g.gains || g.Depth > 0)
	if why := t.w.Language.Nameless; why != "" && (onStack || fields.IsStandIn(g.holder.Holder)) && t.deferredCalls(g.region) == nil {
		if c.Indirect, c.Unnamed = true, true; t.isStripped() {
			c.Note("%s", why)
		}
	}
	// Holds follows the largest child, for as long as that is the region's and has a third of it.
	for n := g.holder; len(n.children) > 0; {
		n = slices.MaxFunc(n.children, func(a, b *node) int { return cmp.Compare(g.weightOf(a), g.weightOf(b)) })
		if 3*g.weightOf(n) < min(g.size.Last(), g.top.Sizes().Total()) {
			break
		}
		if n.isNamed() {
			c.Holds = append(c.Holds, n.String())
		}
	}
	const mostShared = 3
	for _, co := range c.Ties.CoHolders {
		if name := co.String(); name != c.Holder && len(c.SharedWith) < mostShared && !slices.Contains(c.SharedWith, name) {
			c.SharedWith = append(c.SharedWith, name)
		}
	}
	c.RetainedBytes = g.retainedBytes(len(c.SharedWith) > 0)
	return c
}

// isStripped reports whether the executable lacks the names of its globals.
func (t *table) isStripped() bool {
	return !slices.ContainsFunc(t.w.Last().Graph.Holders, func(h *snapshot.Holder) bool {
		return h.Kind == snapshot.StepGlobal && !fields.IsStandIn(h)
	})
}

// weightOf returns the bytes below a node that leads to the region's top, or is the region's own.
func (r *region) weightOf(n *node) int64 {
	if !slices.Contains(r.nodes, n) && !slices.Contains(r.top.lineage(), n.Holder) {
		return 0
	}
	return n.Sizes().Total()
}

// retainedBytes is nil for native memory, which the collector does not free, and for the runtime's
// roots, which the user cannot cut. A small size with no co-holder is left out too: it only means that
// some stack also points at the memory.
func (g growth) retainedBytes(isShared bool) *int64 {
	var bytes int64
	for _, n := range g.nodes {
		if n.field == g.field {
			bytes += n.RetainedBytes + n.StackBytes
		}
	}
	if g.top.NativeBytes > 0 || g.Kind == snapshot.StepRuntime || 2*bytes < g.size.Last() && !isShared {
		return nil
	}
	return new(min(bytes, g.size.Last()))
}

// tiesOf lists what could make the region one leak with another.
func (t *table) tiesOf(r *region) candidate.Ties {
	ties := candidate.Ties{Type: r.top.Type, Package: t.types[r.holder.Owner].Package}
	if s := r.last().Shape; s != nil {
		ties.MemberTypes, ties.Lengths = []string{s.Key, s.Element}, r.lengths()
	}
	pointers := map[snapshot.Step]int64{}
	for _, n := range r.nodes {
		pointers[n.nearestNamed().Step] += n.Refs
		members := n.Refs
		if n.Shape != nil {
			ties.Waiters = append(ties.Waiters, n.Shape.Waiters...)
		}
		if n.Is(snapshot.ShapeList) {
			members = max(members, n.Shape.Length)
		}
		// Members have small things in common with all sorts of others: a name, a timer, a context.
		const leastParts = 4
		isBulk := leastParts*n.Sizes().Total() >= r.top.Sizes().Total()
		for _, co := range n.CoHolders {
			switch {
			case members < fanOut || 2*co.Refs < members:
			case isBulk:
				ties.CoHolders = append(ties.CoHolders, co.Step)
			default:
				ties.PartHolders = append(ties.PartHolders, co.Step)
			}
		}
	}
	for step, count := range pointers {
		if 3*count >= 2*t.pointers[step] {
			ties.Steps = append(ties.Steps, step)
		}
	}
	for _, n := range r.ownFields() {
		if n.StepsInside == 0 {
			ties.Steps = append(ties.Steps, n.Step)
		}
	}
	return ties
}

// pileOf describes goroutines that grow in number.
func (t *table) pileOf(r *region, c *candidate.Candidate) *goroutines.Group {
	g, count := goroutines.New(t.w, c, r.Name, r.refs()), r.last().Refs
	// This focus names no collection. It asks the next snapshot to find what would wake the
	// goroutines.
	g.Focus = []snapshot.Focus{{Path: []snapshot.Step{r.Step}}}
	g.Signs.Blocked = outlook.BlockedOf(t.w, r.Name, r.refs())
	if g.Facts.Goroutines.Handler != "" { // a single sample is as likely from another request in flight
		g.Sites = slices.DeleteFunc(g.Sites, func(site candidate.Site) bool { return site.Samples == 1 })
	}
	for _, n := range r.nodes {
		isReceiver := n.Kind == snapshot.StepLocal && n.Type != "" && n.Type == symbol.ReceiverType(r.Name)
		if isReceiver && 2*n.Objects >= count {
			g.Facts.Goroutines.Owner = n.Type
		}
	}
	for _, channel := range t.fields {
		s := channel.last().Shape
		if s == nil || g.Facts.Goroutines.Senders > 0 {
			continue
		}
		for _, w := range s.Waiters {
			if w.Function != r.Name || 2*w.Count < count {
				continue
			}
			at, _ := lists.First(t.nodes[cmp.Or(channel.Below, channel.Step)], func(n *node) bool { return n.field == channel })
			isNamed := at != nil && at.IsVariable()
			if isNamed && !fields.IsStandIn(at.Holder) && !symbol.InRuntime(at.Owner) && !names.IsContext(at.Owner) {
				g.Note("they wait on the channel %s", at)
			}
			// Goroutines that pile up to send on one channel are that channel's backlog.
			if w.Sending && w.Count >= fanOut*s.Count {
				g.Facts.Goroutines.Senders = w.Count
				g.Proved = g.Proved || w.Count >= hugeBacklog && t.w.Size() == 1
				if isNamed {
					g.Holder, g.Path, g.Holds = at.String(), t.stablePath(at), append([]string{g.Holder}, g.Holds...)
				}
			}
		}
	}
	return g
}

// handles lists the holders of native handles that might explain native growth.
func (t *table) handles(all []*region) []candidate.Handle {
	var found []candidate.Handle
	for _, r := range all {
		for _, n := range r.nodes {
			if !n.field.is(snapshot.ShapeHandle) || r.Root() != snapshot.RootNone {
				continue
			}
			r.place()
			found = append(found, candidate.Handle{
				Holder: r.name, Path: t.stablePath(r.holder), Type: n.Type, Batch: n.isBatchHandle(),
				Count: n.field.shapeSeries(func(s *snapshot.Shape) int64 { return s.Count }), Measured: n.field.last().Shape.Length > 0,
			})
		}
	}
	slices.SortStableFunc(found, func(a, b candidate.Handle) int { return cmp.Compare(b.Count.Rise(), a.Count.Rise()) })
	return found
}
