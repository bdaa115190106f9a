// Package goroutines finds groups of goroutines, or threads, that grow in number.
package goroutines

import (
	"maps"
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	// Least is the smallest gain that counts: a server's goroutines come and go by
	// the handful with its connections.
	Least = 10
	// The gain that counts when the growth is not beyond doubt.
	leastDoubtful = 100
	// In one snapshot, a group is worth a look from this size.
	leastAlone = 1000
	// It is from this size if the standard library runs them for something that should be closed.
	// Its pools keep at most 100 idle connections by default.
	leastKnownAlone = 200
	// Go's smallest stack, assumed when the runtime's figure is missing.
	leastStackBytes = 2 << 10
)

// A Group is the goroutines that were started with one function.
type Group struct {
	*candidate.Candidate
	// Functions are the short names of this group and of those that joined it.
	Functions []string
	// Commonest is the stack and state that most of them have.
	Commonest snapshot.GoroutineGroup
	// inOwnCode is set when that stack passes through the user's code.
	inOwnCode bool
}

// Judge judges a count of goroutines.
func Judge(w *window.Window, count trend.Series) trend.Trend {
	t := w.Judge(count, Least)
	if !t.Grows() && t.Rises() && count.Rise() < leastDoubtful {
		t.Course = trend.Flat
	}
	return t
}

// latest returns the last snapshot that has goroutines. A process can end between a snapshot's two profiles.
func latest(w *window.Window) *snapshot.Snapshot {
	for _, s := range slices.Backward(w.Snapshots) {
		if s.Goroutines != nil {
			return s
		}
	}
	return w.Last()
}

// StackBytes estimates one goroutine's stack.
func StackBytes(w *window.Window) int64 {
	s := latest(w)
	bytes := s.Memory.StackBytes // which also has the stacks of threads, and those that are free
	if s.Graph != nil {
		bytes = lists.Sum(s.Graph.Holders, func(h *snapshot.Holder) int64 { return h.StackBytes })
	}
	return max(leastStackBytes, bytes/max(snapshot.CountGoroutines(s.Goroutines), 1))
}

// Stacks estimates the stacks of a count of goroutines.
func Stacks(w *window.Window, count trend.Series) trend.Series {
	each := StackBytes(w)
	return lists.Map(count, func(n int64) int64 { return n * each })
}

// Total counts all goroutines in each snapshot, or is nil without their profiles.
func Total(w *window.Window) trend.Series {
	return w.Measure(func(s *snapshot.Snapshot) (int64, bool) {
		return snapshot.CountGoroutines(s.Goroutines), s.Goroutines != nil
	})
}

// Find returns the growing groups in the goroutine profiles, sized by their stacks.
func Find(w *window.Window) []*Group {
	profiled := Total(w) != nil
	counts := make(map[*snapshot.Snapshot]map[string]int64, w.Size())
	for _, s := range w.Snapshots {
		if counts[s] = countByEntry(s.Goroutines); !profiled {
			counts[s] = countByEntry(s.LeakedGoroutines)
		}
	}
	proved := countByEntry(latest(w).LeakedGoroutines)
	var groups []*Group
	for _, function := range slices.Sorted(maps.Keys(counts[latest(w)])) {
		count := w.Measure(func(s *snapshot.Snapshot) (int64, bool) { return counts[s][function], s.Goroutines != nil || !profiled })
		t := Judge(w, count)
		isKnown := count.Last() >= leastKnownAlone && kinds.ResourceRun(function) != nil
		if large := count.Last() >= leastAlone || isKnown || proved[function] >= Least; !t.Rises() && (w.Size() > 1 || !large) {
			continue
		}
		groups = append(groups, New(w, &candidate.Candidate{Course: t.Course, Bytes: Stacks(w, count)}, symbol.Short(function), count))
	}
	return groups
}

// New describes the goroutines that run a function, whose memory c has measured.
func New(w *window.Window, c *candidate.Candidate, function string, count trend.Series) *Group {
	leaked := Running(latest(w).LeakedGoroutines, function)
	g := &Group{Candidate: c, Functions: []string{function}, Commonest: commonest(slices.Concat(leaked, Running(latest(w).Goroutines, function)))}
	c.Holder, c.Path, c.Members, c.Goroutines = function, []string{function}, count, count
	entry := function
	if len(g.Commonest.Stack) > 0 {
		entry = names.Entry(g.Commonest.Stack)
	}
	onNetwork := g.Commonest.State == snapshot.StateIO && names.OnNetwork(g.Commonest.Stack)
	serves := names.ServingVerbs.Starts(names.Method(function))
	c.Facts = kinds.Facts{Language: w.Language, Resource: kinds.ResourceRun(entry), Goroutines: &kinds.Goroutines{
		Function: function, State: g.Commonest.State,
		Connections: onNetwork, Accepted: onNetwork && serves || names.AwaitsHangUp(function),
	}}
	c.Note("%s %s run %s%s", kinds.Span(count), w.Language.Threads, function, whereBlocked(g.Commonest, w.Target))
	g.inOwnCode = slices.ContainsFunc(g.Commonest.Stack, func(f *snapshot.Frame) bool { return w.Target.Owns(symbol.Package(f.Function)) })
	if own := names.OwnFrame(g.Commonest.Stack, w.Target); own >= 0 && !g.inOwnCode {
		c.Facts.Goroutines.InLibrary = names.IsFetched(g.Commonest.Stack[own])
	}
	if serves && !w.Target.Owns(symbol.Package(entry)) {
		g.nameByHandler(w)
	}
	if total := Total(w); total != nil && w.Offsets(total, count) {
		c.Doubt("about as many ended elsewhere, so they may only be taking their place")
	}
	if proved := snapshot.CountGoroutines(leaked); proved > 0 {
		c.Note("the runtime has proved that %s of them can never wake", units.Count(proved))
		c.Proved = proved >= Least
	}
	return g
}

// nameByHandler is for goroutines that a library starts to serve a connection. All servers built on it
// start theirs in the same function, so the application's code in which they wait says more.
func (g *Group) nameByHandler(w *window.Window) {
	stack := g.Commonest.Stack
	own := names.OwnFrame(stack, w.Target)
	// A library's own goroutine may wait in that library, with no handler at all.
	if own < 0 || !g.inOwnCode && !symbol.IsStandard(symbol.Package(names.Entry(stack))) {
		g.Qualifier = "connections of " + w.Target.Program
		return
	}
	handler := symbol.Short(stack[own].Function)
	g.Holder, g.Path, g.inOwnCode = handler, append(g.Path, handler), true
	g.Facts.Goroutines.Handler, g.Facts.Goroutines.Accepted = handler, true
}

// Connections reports whether each of the group stands for a network connection.
func (g *Group) Connections() bool { return g.Facts.Goroutines.Connections }

// Merge joins the groups that are one leak: those of one package that gain members
// together, as a connection's reader and writer do, and then the connections that
// do, as the two sides of a proxy.
func Merge(groups []*Group) []*Group {
	byGrowth := candidate.ByGrowth()
	slices.SortFunc(groups, func(a, b *Group) int { return byGrowth(a.Candidate, b.Candidate) })
	groups = join(groups, (*Group).tellsCause, func(a, b *Group) bool {
		bothSend := (a.Facts.Goroutines.Senders > 0) == (b.Facts.Goroutines.Senders > 0)
		return symbol.Package(a.Functions[0]) == symbol.Package(b.Functions[0]) && bothSend && areAsMany(a.Members, b.Members)
	})
	// The end that opened a connection is the one at fault.
	dialled := func(g *Group) bool { return !g.Facts.Goroutines.Accepted }
	return join(groups, dialled, func(a, b *Group) bool { return a.Connections() && b.Connections() && a.Members.InStep(b.Members) })
}

// areAsMany reports whether two groups gain one for one or, in one snapshot, are equal within a tenth.
func areAsMany(a, b trend.Series) bool {
	if len(a) == 1 {
		return 10*min(a[0], b[0]) >= 9*max(a[0], b[0])
	}
	return a.SameGain(b)
}

// tellsCause reports whether the group's name or place says why it stays.
func (g *Group) tellsCause() bool {
	return g.inOwnCode || g.Facts.Resource != nil && !g.Facts.Goroutines.Accepted
}

// join merges the groups that belong together. The largest gives the name, unless another is preferred.
func join(groups []*Group, preferred func(*Group) bool, together func(a, b *Group) bool) []*Group {
	return lists.Join(groups, func(g, lead *Group) bool { return together(lead, g) }, func(g, lead *Group) *Group {
		if preferred(g) && !preferred(lead) {
			lead, g = g, lead
		}
		facts := lead.Facts.Goroutines
		if g.Connections() && !lead.inOwnCode {
			facts.Connections, facts.Accepted = true, facts.Accepted || g.Facts.Goroutines.Accepted && !preferred(lead)
		}
		facts.ClientsStay = facts.ClientsStay || names.AwaitsHangUp(g.Functions[0])
		lead.Absorb(g.Candidate)
		lead.RetainedBytes = nil // they keep each other's memory alive
		lead.Functions = append(lead.Functions, g.Functions...)
		lead.Note("%s more run %s, and are counted here", units.Count(g.Members.Last()), g.Functions[0])
		return lead
	})
}
