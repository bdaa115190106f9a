package locate

import (
	"math/bits"
	"slices"

	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/goheap/measure"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// maxVisits keeps one search to about a tenth of a second and 50 MB.
const maxVisits = 1 << 18

// An object is one in the heap, or a variable.
type object struct {
	objects.Object
	id   heapgraph.ObjectID
	addr uint64
	view *views.View
}

func (o *object) isOnStack() bool { return o.Node != nil && o.Node.Space == heapgraph.SpaceStack }

// A trail is the way to an object, last pointer first.
type trail struct {
	before *trail
	// The pointer lies at offset in the object from. A root's trail has only its label.
	from   *object
	offset uint64
	isRoot bool
	label  heapgraph.LabelID
	// start is the position before the label's steps.
	start position
}

// A visit is an object at a position.
type visit struct {
	*object
	at    position
	trail *trail
	// chain indexes search.chains, for a link at the path's end. Else it is -1.
	chain int
}

// An end is a collection at the end of the path.
type end struct {
	in    *object
	trail *trail
	// gauge is nil for a chain.
	gauge            *views.Gauge
	offset           uint64
	length, capacity int64
}

type visitKey struct {
	id heapgraph.ObjectID
	at position
}

type viewKey struct {
	view *views.View
	at   position
}

// A search follows the pointers that keep to a path.
type search struct {
	*objects.Set
	path   path
	meter  *measure.Meter
	budget mem.Budget
	seen   map[visitKey]bool
	useful map[viewKey]bool
	// waiting has the visits that bring the search no further along the path. They
	// can form chains of any length, so they are not made by recursion.
	waiting          []visit
	measured, chains []end
	// isLinked is set once a link or a repeated step has been met below the holder.
	isLinked bool
}

func newSearch(set *objects.Set, focus snapshot.Focus) *search {
	return &search{
		Set: set, path: path(focus), meter: measure.NewMeter(set), budget: maxVisits,
		seen: map[visitKey]bool{}, useful: map[viewKey]bool{},
	}
}

// ends returns what was found. As in the holder tree, linked records count only
// where nothing could be measured.
func (s *search) ends() []end {
	if len(s.measured) > 0 {
		return s.measured
	}
	return s.chains
}

func (s *search) steps(label heapgraph.LabelID) []snapshot.Step {
	return s.Views.Labels.All[label].Steps
}

func (s *search) fromRoots() { s.fromRootsAt(0) }

func (s *search) fromRootsAt(start position) {
	for _, root := range s.Roots {
		if at := s.path.follow(start, s.steps(root.Label)); at > 0 {
			o := s.open(root.Object)
			s.run(visit{o, at, &trail{from: o, isRoot: true, label: root.Label, start: start}, -1})
		}
	}
}

// fromHolders starts wherever the holder's step does.
func (s *search) fromHolders() {
	s.fromRootsAt(adrift)
	isHolder := make([]bool, len(s.Views.All))
	for id, v := range s.Views.All {
		isHolder[id] = v.Fill == nil && s.isUseful(v, adrift) // a view that was never filled has no objects
	}
	for id, state := range s.State[:s.Heap.Slots] {
		if view := state &^ views.Tentative; int(view) < len(isHolder) && isHolder[view] && s.budget >= 0 {
			s.run(visit{s.open(heapgraph.ObjectID(id)), adrift, nil, -1})
		}
	}
	for _, n := range s.Nodes {
		if n.View != nil && s.isUseful(n.View, adrift) {
			s.run(visit{s.open(s.IDOf(n)), adrift, nil, -1})
		}
	}
}

func (s *search) open(id heapgraph.ObjectID) *object {
	if n := s.NodeOf(id); n != nil {
		return &object{n.Object(), id, n.Addr, n.View}
	}
	return s.objectAt(nil, s.Heap.Address(uint32(id)))
}

// objectAt returns what a pointer leads to, or nil.
func (s *search) objectAt(from *objects.Node, pointer uint64) *object {
	span, slot := s.Heap.Find(pointer)
	if span == nil {
		if n := s.NodeAt(from, pointer); n != nil {
			return s.open(s.IDOf(n))
		}
		return nil
	}
	o := &object{id: heapgraph.ObjectID(span.First + slot), addr: span.Object(slot), view: s.Views.Of(s.State[span.First+slot])}
	if !span.Noscan {
		s.OpenInto(&o.Object, span, slot)
	}
	return o
}

// isUseful reports whether an object with this view could lead further along the
// path. It keeps the search from visiting every member of the collection that it
// looks for.
func (s *search) isUseful(v *views.View, at position) bool {
	useful, ok := s.useful[viewKey{v, at}]
	if !ok {
		keeps := func(label heapgraph.LabelID) bool { return s.path.follow(at, s.steps(label)) != astray }
		useful = v.Record && at != adrift || keeps(v.Rest) ||
			slices.ContainsFunc(v.Ready().Slots, func(slot *views.Slot) bool { return slot != nil && keeps(slot.Label) }) ||
			slices.ContainsFunc(v.Gauges, func(g views.Gauge) bool { return keeps(g.Label) })
		s.useful[viewKey{v, at}] = useful
	}
	return useful
}

func (s *search) run(first visit) {
	for s.visit(first); len(s.waiting) > 0; {
		next := s.waiting[len(s.waiting)-1]
		s.waiting = s.waiting[:len(s.waiting)-1]
		s.visit(next)
	}
}

func (s *search) visit(v visit) {
	key := visitKey{v.id, v.at}
	if v.view == nil || s.seen[key] || !s.isUseful(v.view, v.at) || !s.budget.Spend(1) {
		return
	}
	s.seen[key] = true
	if v.at == s.path.end() && v.view.Record {
		if v.chain < 0 {
			v.chain, s.chains = len(s.chains), append(s.chains, end{in: v.object, trail: v.trail})
		}
		s.chains[v.chain].length++
	}
	if isWhole := s.measure(v); isWhole && !v.view.Record {
		return
	}
	for first := uint64(0); first < uint64(len(v.Data))/mem.WordSize && s.budget >= 0; first += 64 {
		for set := v.Bits(first); set != 0; set &= set - 1 {
			s.follow(v, first+uint64(bits.TrailingZeros64(set)))
		}
	}
}

// measure notes the collections in an object that lie at the path's end, and reports
// whether the object is itself one.
func (s *search) measure(v visit) (isWhole bool) {
	for i := range v.view.Gauges {
		g := &v.view.Gauges[i]
		if s.path.follow(v.at, s.steps(g.Label)) != s.path.end() {
			continue
		}
		for base := uint64(0); s.budget.Spend(1); base += v.view.Size {
			if c, ok := s.meter.Read(g, &v.Object, v.addr, base+g.Offset); ok {
				last := &trail{before: v.trail, from: v.object, offset: base + g.Offset, label: g.Label, start: v.at}
				s.measured = append(s.measured, end{v.object, last, g, last.offset, c.Length, c.Capacity})
				isWhole = isWhole || g.Label == heapgraph.Inside
			}
			if !v.view.Repeat || base+2*v.view.Size > uint64(len(v.Data)) {
				break
			}
		}
	}
	return isWhole
}

// follow takes the pointer in one word of an object, if it keeps to the path.
func (s *search) follow(v visit, word uint64) {
	pointer, label := mem.Word(v.Data, word), v.view.Rest
	if slot := v.view.SlotAt(word); slot != nil {
		label = slot.Label
	}
	steps := s.steps(label)
	at := s.path.follow(v.at, steps)
	mayLink := v.view.Record && v.at != adrift && !slices.ContainsFunc(steps, isNoField)
	if pointer == 0 || at == astray && !mayLink {
		return
	}
	to := s.objectAt(v.Node, pointer)
	switch {
	case to == nil, to.id == v.id:
	case mayLink && to.view == v.view: // the links of a chain count at one holder
		s.isLinked = s.isLinked || s.path.isBelowHolder(v.at)
		s.waiting = append(s.waiting, visit{to, v.at, v.trail, v.chain})
	case at != astray:
		next := visit{to, at, &trail{before: v.trail, from: v.object, offset: word * mem.WordSize, label: label, start: v.at}, -1}
		if at == s.path.end() && at > v.at && isInlineList(v.view, label) {
			return // it has been measured, and its elements would lead back here
		}
		if at > v.at {
			s.visit(next)
		} else {
			s.isLinked = s.isLinked || len(steps) > 0 && s.path.isBelowHolder(at-1)
			s.waiting = append(s.waiting, next)
		}
	}
}

// isInlineList reports whether a label leads to a list that lies in the view itself.
func isInlineList(v *views.View, label heapgraph.LabelID) bool {
	return slices.ContainsFunc(v.Gauges, func(g views.Gauge) bool { return g.Label == label && g.Kind == views.GaugeList })
}

func isNoField(step snapshot.Step) bool { return step.Kind != snapshot.StepField }
