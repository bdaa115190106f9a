package group

import (
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/goroutines"
	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/analyze/internal/outlook"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// withGoroutines makes one candidate of a collection and the goroutines that go with its members,
// named after whichever is the cause.
func withGoroutines(w *window.Window, parts []*part, piles []*goroutines.Group) []*candidate.Candidate {
	var found []*candidate.Candidate
	for _, g := range goroutines.Merge(piles) {
		// Only the largest collection that they go with can explain them.
		var owner *part
		isApart := false
		parts = slices.DeleteFunc(parts, func(p *part) bool {
			switch isRecords := p.isRecordsOf(g); {
			case !isRecords && !p.runs(g):
			case !isRecords && p.isOutlivedBy(w, g):
				isApart = owner == nil
			case isRecords || p.onlyTracks(w, g):
				g.Absorb(p.Candidate)
				return true
			case owner == nil && !isApart:
				owner = p
			}
			return false
		})
		if owner == nil {
			found = append(found, g.Candidate)
			continue
		}
		owner.Absorb(g.Candidate)
		owner.Note("its members keep %s alive, which are counted here: %s", w.Language.Threads, g.Evidence[0])
	}
	for _, p := range parts {
		found = append(found, p.Candidate)
	}
	return found
}

// isRecordsOf reports whether the part is the group's own, what the runtime keeps for each of them, or a
// table of the threads themselves.
func (p *part) isRecordsOf(g *goroutines.Group) bool {
	if p.Holder == g.Holder || p.Holder == g.Functions[0] { // a variable of theirs that has no name
		return true
	}
	isServers := symbol.IsStandard(p.Ties.Package) && slices.Contains(p.Ties.MemberTypes, symbol.ReceiverType(g.Functions[0]))
	if isServers || g.Ties.Type != "" && slices.Contains(p.Ties.MemberTypes, g.Ties.Type) {
		return p.Ties.Lengths.SameGain(g.Members)
	}
	return p.isRuntimes() && !kinds.Specific(p.kind) && p.Facts.Instances.InStep(g.Members)
}

// runs reports whether the group's goroutines hold or wait on the part's members.
func (p *part) runs(g *goroutines.Group) bool {
	return p.Ties.Shares(g.Ties) || slices.ContainsFunc(p.Ties.Waiters, func(w snapshot.Waiters) bool {
		return slices.Contains(g.Functions, w.Function) && 2*w.Count >= g.Members.Rise()
	})
}

// isOutlivedBy reports whether goroutines should be judged apart from the collection that they go with,
// because the collection is bounded or shrinks, and they may stay when its members leave.
func (p *part) isOutlivedBy(w *window.Window, g *goroutines.Group) bool {
	if stop := p.outlook.Stop; stop != nil {
		if g.Outlook(w).Stop != nil {
			return false
		}
		// They may end as its members are evicted, which shows only once it is full. Until then,
		// expect them to share its stop.
		if p.KeepsPace(g.Candidate) {
			g.Signs.Beside = &outlook.Neighbour{Holder: p.Holder, Stop: *stop}
			g.Signs.Beside.Stop.Standing = outlook.Expected
		}
		return true
	}
	return p.outlook.Outlook == outlook.Unknown && p.Prospects(w).Shrinks() && g.Outlook(w).Outlook == outlook.Unbounded
}

// onlyTracks reports whether a collection merely lists goroutines that stay for a
// reason of their own, as a library's table of open connections does.
func (p *part) onlyTracks(w *window.Window, g *goroutines.Group) bool {
	switch {
	case p.isRuntimes(), g.Facts.Goroutines.Senders > 0, g.Facts.Goroutines.ClientsStay:
		return true
	case g.Connections():
		return !w.Target.Owns(p.Ties.Package)
	case p.Facts.Owner.Context: // it is the cause, unless the goroutines have a known one
		return g.Facts.Resource != nil && !g.Facts.Goroutines.Accepted
	}
	return symbol.IsStandard(p.Ties.Package)
}
