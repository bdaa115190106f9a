// Package group joins the fields and the goroutines that are one leak. Two fields are that only if
// they hold the same members, or gain them one for one. Their sizes never decide.
package group

import (
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/goroutines"
	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/analyze/internal/outlook"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A part is a copy of one field's candidate, with what the rules say of that field alone.
type part struct {
	*candidate.Candidate
	kind    kinds.Kind
	outlook outlook.Answer
}

// Join returns a candidate for each leak. It does not change those that it is given.
func Join(w *window.Window, fields []*candidate.Candidate, piles []*goroutines.Group) []*candidate.Candidate {
	var parts []*part
	for _, c := range slices.SortedFunc(slices.Values(fields), candidate.ByGrowth()) {
		parts = append(parts, &part{c.Clone(), kinds.Classify(c.Facts).Kind, c.Outlook(w)})
	}
	shareStops(w, parts)
	return withGoroutines(w, lists.Join(parts, (*part).joins, (*part).join), piles)
}

// join counts two parts as one, and returns that which gives it its name.
func (p *part) join(lead *part) *part {
	other := p
	if p.outranks(lead) {
		lead, other = p, lead
	}
	if other.isRuntimes() { // it has the timers of all collections, and would tie each of them to this one
		other.Ties = candidate.Ties{}
	}
	if lead.Absorb(other.Candidate); other.Holder != lead.Holder {
		lead.Note("%s grows with it, and is counted here", other.Holder)
	} else if lead.RetainedBytes != nil && other.RetainedBytes != nil {
		lead.RetainedBytes = new(*lead.RetainedBytes + *other.RetainedBytes)
	}
	return lead
}

// joins reports whether p is counted with a larger part. One that is bounded or ignored must not
// excuse another that only keeps pace with it.
func (p *part) joins(large *part) bool {
	switch {
	case p.Holder == large.Holder, p.hasRecordsOf(large), large.hasRecordsOf(p):
		return true
	case p.hasSameMembers(large):
		// One that would outlast the larger names it, so it must point at that memory. It is not enough
		// that each of the larger's members has one of its own.
		return p.firmness() >= large.firmness() || p.Ties.Holds(large.Ties)
	case p.firmness() != large.firmness(), p.Ignored != large.Ignored:
		return false
	}
	return p.Ties.Shares(large.Ties) || p.isPairedWith(large)
}

// hasSameMembers reports whether two parts share their members one for one. Others share only a part
// of each, or have several members for each of the other's.
func (p *part) hasSameMembers(other *part) bool {
	isUncounted := p.Members == nil || other.Members == nil || len(p.Members) == 1
	return p.Ties.Shares(other.Ties) && (isUncounted || p.Members.SameGain(other.Members))
}

// hasRecordsOf reports whether the part is the runtime's, which has a timer or the like for each of
// the other's members.
func (p *part) hasRecordsOf(other *part) bool {
	if !p.isRuntimes() || other.isRuntimes() || other.Members == nil {
		return false
	}
	count := p.Facts.Instances
	return count.SameGain(other.Members) || count.InStep(other.Members) && p.Ties.Touches(other.Ties)
}

// isOnlyRecords reports whether the runtime's part is too small to keep anything that the members do not.
func (p *part) isOnlyRecords() bool {
	const mostBytesEach = 1 << 10 // a timer with its channel and func takes under half of that
	return p.Bytes.Rise() <= mostBytesEach*p.Facts.Instances.Rise()
}

func (p *part) isRuntimes() bool { return p.Step().Kind == snapshot.StepRuntime }

// isPairedWith reports whether two fields gain members one for one, and those have a part in common.
// Two of one type may instead be a map with its list, as in an LRU cache, or the columns of one batch.
// Any other two may be two faults.
func (p *part) isPairedWith(other *part) bool {
	a, b := p.Facts.Collection, other.Facts.Collection
	switch {
	case a == nil || b == nil:
		return false
	case p.Ties.Touches(other.Ties) && a.Members.SameGain(b.Members):
		return true
	case !p.isBeside(other) || p.kind != other.kind && kinds.Specific(p.kind):
		return false
	}
	isIndexed := (a.Shape == snapshot.ShapeMap) != (b.Shape == snapshot.ShapeMap)
	// A buffer's length is bytes, so it can only keep step with the list of the records in it.
	hasBuffer := a.Shape == snapshot.ShapeBytes || b.Shape == snapshot.ShapeBytes
	if p.kind == kinds.UncommittedBytes && hasBuffer {
		return a.Members.InStep(b.Members)
	}
	return (isIndexed || p.kind == kinds.UncommittedBytes) && a.Members.SameGain(b.Members)
}

func (p *part) isBeside(other *part) bool {
	return p.Step().Kind == snapshot.StepField && p.Step().Owner == other.Step().Owner
}

// firmness orders outlooks: no stop, one that is expected, one that was read.
func (p *part) firmness() int {
	switch stop := p.outlook.Stop; {
	case stop == nil:
		return 0
	case stop.Standing != outlook.Read:
		return 1
	}
	return 2
}

// outranks reports whether p should give its name to a larger part that it joins. The name
// should be that of the field which explains why the members stay, or why they will go.
func (p *part) outranks(large *part) bool {
	switch borrows, largeBorrows := p.Signs.Beside != nil, large.Signs.Beside != nil; {
	case p.hasRecordsOf(large) || large.hasRecordsOf(p):
		return large.isRuntimes() && large.isOnlyRecords()
	case p.firmness() != large.firmness():
		return p.firmness() < large.firmness()
	case borrows != largeBorrows:
		return largeBorrows
	}
	return kinds.Specific(p.kind) && !kinds.Specific(large.kind) && !p.isRuntimes() && p.hasSameMembers(large)
}

// shareStops passes a stop on to the fields that are a part of the same structure.
func shareStops(w *window.Window, parts []*part) {
	for _, p := range parts {
		for _, other := range parts {
			if p.outlook.Stop != nil || other.outlook.Stop == nil || other.Signs.Beside != nil {
				continue
			}
			if stop, ok := p.stopThrough(other); ok {
				p.Signs.Beside = &outlook.Neighbour{Holder: other.Holder, IsSame: other.Holder == p.Holder, Stop: stop}
				p.outlook = p.Outlook(w)
			}
		}
	}
}

// stopThrough reports whether a bounded field's stop covers this one too. Growing together does
// not show that: an index that evictions fail to clean also grows with its cache.
func (p *part) stopThrough(bounded *part) (outlook.Stop, bool) {
	stop, plan := *bounded.outlook.Stop, p.Signs.Plan
	isOneStructure := p.Holder == bounded.Holder || p.Ties.Shares(bounded.Ties) || p.isPairedWith(bounded) || bounded.isPairedWith(p)
	switch c := p.Facts.Collection; {
	case c == nil || p.Facts.Root != snapshot.RootNone:
		return stop, isOneStructure // p is the timers or the insides of the members
	case stop.By == outlook.ByCapacity: // the buffers of one owner are emptied together
		return stop, p.isBeside(bounded) && c.Shape != snapshot.ShapeMap && p.Bytes.InStep(bounded.Bytes)
	case !p.KeepsPace(bounded.Candidate):
		return stop, false
	case p.Holder == bounded.Holder: // the map and the list of one container
		return stop, true
	case plan == nil: // no remover is known, so only being one structure can promise a stop
		stop.Standing = outlook.Expected
		return stop, isOneStructure
	case stop.By == outlook.ByTime:
		return stop, plan.SharesSweeper(bounded.Signs.Plan)
	}
	// The adder can reach a remover, but perhaps not by the evictions that keep the other field
	// in bounds.
	stop.Standing = outlook.Expected
	return stop, plan.Evicts()
}
