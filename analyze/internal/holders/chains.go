package holders

import (
	"cmp"
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// leastLinks is more than any program wraps on purpose, in middleware or contexts.
const leastLinks = 100

// chainOf returns the chain that makes up the region, or nil.
func (t *table) chainOf(g growth) *kinds.Chain {
	if chain := t.deferredCalls(g.region); chain != nil {
		return chain
	}
	top := g.top
	if top.Is(snapshot.ShapeList) { // the links are all of one type
		links := g.lengths()
		if top.Type != top.Shape.Element || !t.wraps(top.Type) || !isLong(links, top.Shape.Count) || g.list.grows() && g.list.drains() {
			return nil
		}
		return &kinds.Chain{Links: links, Type: top.Type, Maker: largest(top.Sites)}
	}
	isLink := func(n *node) bool {
		return n.field != nil && (n.Kind == snapshot.StepCapture || n.isField() && t.wraps(n.Owner)) && isLong(n.field.refs(), top.Refs)
	}
	// The first few links may be of other types than those that repeat.
	at := slices.IndexFunc(g.nodes, func(n *node) bool {
		throughMembers := slices.ContainsFunc(n.lineage()[min(len(top.lineage()), len(n.lineage())):], func(h *snapshot.Holder) bool { return h.Shape != nil })
		return n.Recursive && isLink(n) && !throughMembers && 2*n.Sizes().Total() >= g.size.Last()
	})
	if at < 0 || top.Shape != nil {
		return nil
	}
	link := g.nodes[at]
	chain, sites := &kinds.Chain{Links: link.field.refs()}, slices.Clone(link.Sites)
	if link.isField() {
		chain.Type = link.Owner
	}
	for _, next := range link.children {
		if isLink(next) && next.Type == link.Owner {
			sites = append(sites, next.Sites...)
		}
	}
	chain.Maker = largest(sites)
	return chain
}

func largest(sites []snapshot.Site) snapshot.Stack {
	if len(sites) == 0 {
		return nil
	}
	return slices.MaxFunc(sites, func(a, b snapshot.Site) int { return cmp.Compare(a.Bytes, b.Bytes) }).Stack
}

func isLong(links trend.Series, chains int64) bool {
	return links.Last() >= leastLinks*chains && weight(links) > 0
}

// wraps reports whether a type can lead to another of its own only as a decorator does, through one
// interface. The nodes of a list or a tree name their own type, or have several such fields.
func (t *table) wraps(typeName string) bool {
	count := map[string]int{}
	for _, f := range t.types[typeName].Fields {
		if role := t.types[f.Type].Role; role == snapshot.RoleInterface || role == snapshot.RoleFunc || f.Type == typeName {
			count[f.Type]++
		}
	}
	for name, n := range count {
		if name == typeName || n > 1 {
			return false
		}
	}
	return len(count) > 0
}

// deferredCalls returns the calls that a goroutine has deferred, if those are the region's memory. The
// stack points at their funcs, and so do the runtime's records, which may be reached from anywhere.
func (t *table) deferredCalls(r *region) *kinds.Chain {
	if r.Kind != snapshot.StepGoroutine && r.Kind != snapshot.StepLocal {
		return nil
	}
	for _, fn := range t.nodes[names.DeferredFunc] {
		for _, n := range r.nodes {
			isFuncs := n.Kind == snapshot.StepLocal && n.Type == fn.Type && n.Refs >= leastLinks && 2*fn.Refs >= n.Refs
			if records := fn.parent; isFuncs && records.field != nil {
				return &kinds.Chain{Links: records.field.lengths(), Deferred: true, Maker: t.w.Last().Graph.Defers[n.lineage()[0].Name]}
			}
		}
	}
	return nil
}
