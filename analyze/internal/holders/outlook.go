package holders

import (
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/analyze/internal/outlook"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// gatherSigns describes the region for the rules that say whether it will stop.
func (t *tree) gatherSigns(r *region, l *list) {
	r.Signs.Room = t.roomOf(r, l)
	if room := r.Signs.Room; room != nil && room.HoldsAll {
		r.Facts.Collection.PinnedBytes = 0 // the unused part of its arrays is yet to be filled
	}
	if l.grows() {
		r.Signs.Gather(t.w, l.members, func(f snapshot.Focus) bool { return t.isFocus(f, l.node) })
	}
	r.outlook = r.Outlook(t.w)
}

// isFocus reports whether a focus from any snapshot names the node. The path to a collection can
// change between snapshots, so if the tree no longer has the focus's path, only the steps from the
// holder down are compared.
func (t *tree) isFocus(f snapshot.Focus, n *node) bool {
	at := t.root
	for _, step := range f.Path {
		at = t.childOf(at, step, 0)
	}
	if at != nil || f.Holder < 0 || f.Holder >= len(f.Path) {
		return at == n
	}
	for _, step := range slices.Backward(f.Path[f.Holder:]) {
		if n.parent == nil || t.childOf(n.parent, step, 0) != n {
			return false
		}
		n = n.parent
	}
	return true
}

// roomOf returns the capacity that was allocated beforehand and that the members are filling, or
// nil.
func (t *tree) roomOf(r *region, l *list) *outlook.Room {
	n := r.top
	isInline := n.isField() && n.Refs <= 1 && n.Shape == nil && n.Objects == 0 && len(n.children) == 1
	if isInline && t.w.Size() > 1 && n.children[0].isMember() && n.children[0].isMultiplied() {
		return &outlook.Room{Kind: outlook.Array, Used: n.children[0].refs()}
	}
	if !l.grows() || l.Shape.Capacity == 0 || l.Shape.Unlimited || l.is(snapshot.ShapeMap) && !l.Shape.Limited {
		return nil
	}
	if r.Facts.Native {
		return nil // a mapping's capacity is only addresses: each page that is filled is new memory
	}
	room := &outlook.Room{Used: l.members, Capacity: l.Shape.Capacity, HoldsAll: !slices.Equal(r.Bytes, r.bytes)}
	capacities := l.shapeSeries(func(s *snapshot.Shape) int64 { return s.Capacity })
	// Growing doubles a buffer and rounds it up a little, which leaves it at least two fifths full.
	// An emptier one was sized on purpose.
	isRoomy := 5*slices.Min(room.Used) < 2*room.Capacity
	switch {
	case l.is(snapshot.ShapeChannel, snapshot.ShapeQueue) || l.Shape.Limited:
		room.Kind = outlook.Queue
	case capacities.Range() > 0 || l.chained:
		return nil
	case isRoomy && (room.HoldsAll || l.Shape.Count == 1):
		room.Kind = outlook.Reserved
	case !room.HoldsAll:
		return nil
	}
	return room
}

// shareBounds passes a bound on to the regions that are a part of the same structure.
func (t *tree) shareBounds(regions []*region) {
	for _, r := range regions {
		for _, other := range regions {
			if r.outlook.Stop != nil || other.outlook.Stop == nil || other.Signs.Beside != nil {
				continue
			}
			if bound, ok := r.boundThrough(other); ok {
				r.Signs.Beside = &outlook.Neighbour{Holder: other.Holder, Stop: bound}
				r.outlook = r.Outlook(t.w)
			}
		}
	}
}

// boundThrough reports whether a bounded region's bound covers this one too. Growing together does
// not show that: an index that evictions fail to clean also grows with its cache.
func (r *region) boundThrough(bounded *region) (outlook.Stop, bool) {
	bound, plan := *bounded.outlook.Stop, r.Signs.Plan
	oneForOne := r.Members != nil && bounded.Members != nil && r.Members.SameGain(bounded.Members)
	switch {
	case r.Facts.Collection == nil || r.Facts.Root != names.NoRuntimeRoot:
		return bound, r.isPartOf(bounded) || bounded.isPartOf(r) // r is the timers or the insides of the members
	case bound.By == outlook.ByCapacity: // the buffers of one owner are emptied together
		return bound, r.top.parent == bounded.top.parent && !r.top.is(snapshot.ShapeMap) && r.Bytes.InStep(bounded.Bytes)
	case !oneForOne:
		return bound, false
	case plan == nil: // no remover is known, so only being one structure can promise a bound
		bound.Firm = false
		return bound, r.isPartOf(bounded) || bounded.isPartOf(r)
	case bound.By == outlook.ByTime:
		return bound, plan.SharesSweeper(bounded.Signs.Plan)
	}
	// The adder can reach a remover, but perhaps not by the evictions that keep the other region
	// in bounds.
	bound.Firm = false
	return bound, plan.Evicts()
}
