package holders

import (
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/goroutines"
	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/analyze/internal/outlook"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// Only this many of the fastest growing regions are kept, since comparing them takes quadratic
// time.
const mostCompared = 200

// coHolders returns who else points at most of the region's members.
func (r *region) coHolders() []snapshot.Step {
	var steps []snapshot.Step
	for _, n := range r.nodes {
		members := n.Refs
		if n.is(snapshot.ShapeList) {
			members = max(members, n.Shape.Length)
		}
		for _, co := range n.CoHolders {
			if members >= fanOut && 2*co.Refs >= members {
				steps = append(steps, co.Step)
			}
		}
	}
	return steps
}

func (r *region) has(step snapshot.Step) bool {
	return r.holder.Step == step || slices.ContainsFunc(r.nodes, func(n *node) bool { return n.Step == step })
}

// shares reports whether two regions hold the same members.
func (r *region) shares(other *region) bool {
	return slices.ContainsFunc(r.coHolders(), other.has) || slices.ContainsFunc(other.coHolders(), r.has)
}

func (r *region) kind() kinds.Kind { return kinds.Classify(r.Facts).Kind }

// merge joins the regions that are one leak.
func (t *tree) merge(regions []*region) []*region {
	slices.SortFunc(regions, func(a, b *region) int { return candidate.ByGrowth(a.Candidate, b.Candidate) })
	regions = regions[:min(len(regions), mostCompared)]
	t.shareBounds(regions)
	var merged []*region
	for _, r := range regions {
		i := slices.IndexFunc(merged, r.joins)
		if i < 0 {
			if slices.ContainsFunc(merged, func(other *region) bool { return other.Holder == r.Holder }) {
				r.Qualifier = strings.Join(r.Path, " ")
			}
			merged = append(merged, r)
			continue
		}
		lead := merged[i]
		if r.outranks(lead) {
			lead, r, merged[i] = r, lead, r
		}
		lead.Absorb(r.Candidate)
		lead.nodes = append(lead.nodes, r.nodes...)
		switch {
		case r.Holder != lead.Holder:
			lead.Note("%s grows with it, and is counted here", r.Holder)
		case r.top.Step == lead.top.Step && lead.Members != nil && r.Members != nil && r.holder != lead.holder:
			lead.Members = lead.Members.Plus(r.Members) // one field, reached by two paths
			lead.Facts.Collection.Members = lead.Members
			fallthrough
		default:
			if lead.RetainedBytes != nil && r.RetainedBytes != nil {
				*lead.RetainedBytes += *r.RetainedBytes
			}
		}
	}
	return merged
}

// joins reports whether r is counted with a larger region. A bounded and an unbounded
// one stay apart, unless the latter keeps the other's members alive.
func (r *region) joins(large *region) bool {
	return r.isPartOf(large) && (r.firmness() == large.firmness() || r.shares(large))
}

// firmness orders outlooks: no bound, one that is promised, one that was read.
func (r *region) firmness() int {
	switch b := r.outlook.Stop; {
	case b == nil:
		return 0
	case !b.Firm:
		return 1
	}
	return 2
}

// outranks reports whether r should give its name to a larger region that it joins. The name
// should be that of the region which explains why the members stay, or why they will go.
func (r *region) outranks(large *region) bool {
	switch borrows, largeBorrows := r.Signs.Beside != nil, large.Signs.Beside != nil; {
	case r.firmness() != large.firmness():
		return r.firmness() < large.firmness()
	case borrows != largeBorrows:
		return largeBorrows
	}
	return kinds.Specific(r.kind()) && !kinds.Specific(large.kind()) && large.shares(r)
}

// isPartOf reports whether r belongs to a larger leak: it is the same field, a
// second way to the same members, or an index that is kept beside them.
func (r *region) isPartOf(large *region) bool {
	if r.Holder == large.Holder || r.shares(large) {
		return true
	}
	if len(r.Bytes) == 1 {
		return false
	}
	small := 10*r.Bytes.Rise() <= large.Bytes.Rise()
	// The user cannot change the runtime's own index of timers or deferred calls.
	if r.holder.isField() && symbol.InRuntime(r.holder.Owner) && small {
		return true
	}
	if r.holder.parent != large.holder.parent || r.holder.namedParent() == nil {
		return false
	}
	// Two fields of one owner are one leak if r is small, or if they gain members one for one and
	// are either a map with its list, as in an LRU cache, or the columns of one batch. Any other
	// two may be two faults.
	kind := r.kind()
	paired := r.top.lengths().SameGain(large.top.lengths()) &&
		(kind == kinds.UncommittedBytes || r.top.is(snapshot.ShapeMap) != large.top.is(snapshot.ShapeMap))
	return (kind == large.kind() || !kinds.Specific(kind)) && (small || paired)
}

// A group is goroutines that pile up, with their place in the tree.
type group struct {
	*goroutines.Group
	region *region
}

func (t *tree) groupOf(r *region) *group {
	t.describe(r)
	g := &group{goroutines.New(t.w, r.Candidate, r.top.Name, r.top.refs()), r}
	// This focus names no collection. It asks the next snapshot to find what would wake the
	// goroutines.
	g.Focus = []snapshot.Focus{{Path: r.top.steps()}}
	g.Signs.Blocked = outlook.BlockedOf(t.w, r.top.Name, r.top.refs())
	// Goroutines that pile up to send on one channel are that channel's backlog.
	t.root.walk(func(n *node) {
		if n.Shape == nil || g.Facts.Goroutines.Senders > 0 {
			return
		}
		for _, w := range n.Shape.Waiters {
			if w.Function == r.top.Name && 2*w.Count >= r.top.Refs && n.isVariable() && !n.isStandIn() && !symbol.InRuntime(n.Owner) {
				g.Note("they wait on the channel %s", n)
			}
			if !w.Sending || w.Function != r.top.Name || 2*w.Count < r.top.Refs || w.Count < fanOut*n.Shape.Count {
				continue
			}
			g.Facts.Goroutines.Senders = w.Count
			g.Proved = g.Proved || w.Count >= hugeBacklog && t.w.Size() == 1
			if n.isVariable() {
				g.Holder, g.Path, g.Holds = n.String(), n.path(), append([]string{g.Holder}, g.Holds...)
			}
		}
	})
	return g
}

// fold returns the candidates of the regions and the groups of goroutines. A collection and the
// goroutines that go with its members become one candidate, named after whichever is the cause.
func (t *tree) fold(regions []*region, groups []*group) []*candidate.Candidate {
	places := map[string]*region{}
	var unmerged []*goroutines.Group
	for _, g := range groups {
		places[g.Functions[0]], unmerged = g.region, append(unmerged, g.Group)
	}
	var found []*candidate.Candidate
	for _, g := range goroutines.Merge(unmerged) {
		var owner *region
		regions = slices.DeleteFunc(regions, func(r *region) bool {
			isRecords := r.top.Kind == snapshot.StepRuntime && !kinds.Specific(r.kind()) && r.Bytes.Rise() < g.Bytes.Rise() ||
				t.w.Language.Managed && r.goesWithThreads(g, places[g.Functions[0]])
			switch {
			case !isRecords && !r.runs(g, places):
				return false
			case !isRecords && t.outlives(g, r):
			case isRecords || t.onlyTracks(r, g):
				g.Absorb(r.Candidate)
				if g.Qualifier != "" && !isRecords {
					g.Qualifier = "connections under " + r.Path[0]
				}
				return true
			case owner == nil:
				owner = r
			}
			return false
		})
		if owner == nil {
			found = append(found, g.Candidate)
			continue
		}
		owner.Absorb(g.Candidate)
		owner.Note("its members keep %s alive, which are counted here: %s", t.w.Language.Threads, g.Evidence[0])
	}
	for _, r := range regions {
		found = append(found, r.Candidate)
	}
	return found
}

// outlives reports whether goroutines should be judged apart from the collection that they go with,
// because the collection is bounded or shrinks, and they may stay when its members leave.
func (t *tree) outlives(g *goroutines.Group, r *region) bool {
	if bound := r.outlook.Stop; bound != nil {
		if g.Outlook(t.w).Stop != nil {
			return false
		}
		// They may end as its members are evicted, which shows only once it is full. Until then,
		// give them its bound as a promise.
		if r.Members != nil && r.Members.SameGain(g.Members) {
			g.Signs.Beside = &outlook.Neighbour{Holder: r.Holder, Stop: *bound}
			g.Signs.Beside.Stop.Firm = false
		}
		return true
	}
	return r.outlook.Outlook == outlook.Unknown && r.Prospects(t.w).Shrinks() && g.Outlook(t.w).Outlook == outlook.Unbounded
}

// onlyTracks reports whether a collection merely lists goroutines that stay for a
// reason of their own, as a library's table of open connections does.
func (t *tree) onlyTracks(r *region, g *goroutines.Group) bool {
	pkg := t.types[r.holder.Owner].Package
	switch {
	case r.holder.Kind == snapshot.StepRuntime, g.Facts.Goroutines.Senders > 0:
		return true
	case g.Connections():
		return !names.IsOwn(pkg, t.w.Target)
	case r.Facts.Owner.Context: // it is the cause, unless the goroutines have a known one
		return g.Facts.Goroutines.HasKnownCause()
	}
	return names.IsStandard(pkg)
}

// runs reports whether the group's goroutines hold or wait on the region's members.
func (r *region) runs(g *goroutines.Group, places map[string]*region) bool {
	isOne := func(s snapshot.Step) bool {
		return s.Kind == snapshot.StepGoroutine && slices.Contains(g.Functions, s.Name)
	}
	if slices.ContainsFunc(r.coHolders(), isOne) || slices.ContainsFunc(g.Functions, func(f string) bool { return r.shares(places[f]) }) {
		return true
	}
	return slices.ContainsFunc(r.nodes, func(n *node) bool {
		return n.Shape != nil && slices.ContainsFunc(n.Shape.Waiters, func(w snapshot.Waiters) bool {
			return slices.Contains(g.Functions, w.Function) && 2*w.Count >= g.Members.Rise()
		})
	})
}
