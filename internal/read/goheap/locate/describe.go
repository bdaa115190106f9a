package locate

import (
	"reflect"
	"slices"

	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

func (s *search) describe(e end) Instance {
	in := Instance{Hops: s.hops(e.trail), Address: e.in.addr + e.offset, Length: e.length, Capacity: e.capacity}
	if e.gauge == nil {
		in.Kind, in.Type = snapshot.ShapeList, e.in.view.Type
		return in
	}
	in.Kind, in.Type = s.Views.FormList[e.gauge.Form].Kind, s.typeOf(e)
	if e.gauge.Kind == views.GaugeGuess {
		in.Kind = snapshot.ShapeSlice
	}
	counter, found := s.meter.RingCounter(e.gauge, &e.in.Object, e.in.addr, e.offset)
	if offset, ok := s.lengthOffset(e); ok && !found {
		counter, found = views.Counter{Offset: e.offset + offset, Bytes: mem.WordSize}, true
	}
	if found && !e.in.isOnStack() {
		in.LengthAddress, in.LengthBytes, in.Pointers = e.in.addr+counter.Offset, counter.Bytes, pointers(e.trail.before)
	}
	return in
}

// lengthOffset finds the word of a collection that holds its length.
func (s *search) lengthOffset(e end) (offset uint64, ok bool) {
	switch e.gauge.Kind {
	case views.GaugeMap:
		return 0, true
	case views.GaugeChannel:
		return s.Copy.Layout.Channel.Length.Offset, true
	case views.GaugeList:
		return e.gauge.LengthOffset, true
	case views.GaugeSlice, views.GaugeString, views.GaugeBuffer, views.GaugeGuess:
		// The length word is of no use for a ring, whose slice keeps its full
		// length however few its members. Spare capacity shows that a slice is no
		// ring, even if it has some nil members or bytes that were already read.
		word := e.offset / mem.WordSize
		length, capacity := s.Neighbour(&e.in.Object, word, 1), s.Neighbour(&e.in.Object, word, 2)
		if e.gauge.Kind == views.GaugeString || length < capacity {
			return mem.WordSize, length >= uint64(e.length)
		}
		// A slice without spare capacity is either copied for each new member, or a
		// ring. A ring has empty slots, but those can be seen only in elements with pointers.
		return mem.WordSize, length == uint64(e.length) && e.gauge.Elem != nil && e.gauge.Elem.HasPointers
	default:
		return 0, false
	}
}

// containerPackages declare the standard containers that have a gauge.
var containerPackages = []string{"bytes", "container/list", "sync", "internal/sync", "internal/concurrent"}

func (s *search) typeOf(e end) *gobin.Type {
	if kind := e.in.view.Collection; kind != reflect.Invalid {
		// A header does not know its type, but the pointer to it may.
		if t := e.trail.before; t != nil && !t.isRoot {
			if all := parts(t.from, t.offset); len(all) > 0 && all[len(all)-1].Type.Kind == kind {
				return all[len(all)-1].Type
			}
		}
		if kind == reflect.Map {
			return s.Views.MapsByGroup[s.Views.GroupsView(e.in.view).Type]
		}
		return nil
	}
	var t *gobin.Type
	for _, p := range parts(e.in, e.offset) {
		if t = p.Type; t.Kind == reflect.Struct && slices.Contains(containerPackages, t.Package) {
			break
		}
	}
	return t
}

// parts lists the values that hold one byte of an object, from the object itself to
// the innermost. Each field has its name in Step.
func parts(o *object, offset uint64) []Hop {
	v := o.view
	start := v.Shift * mem.WordSize
	if v.Type == nil || v.Size == 0 || offset < start {
		return nil
	}
	if v.Repeat {
		start += (offset - start) / v.Size * v.Size
	}
	all := []Hop{{Type: v.Type, Address: o.addr + start}}
	for addr := o.addr + offset; len(all) < gobin.MaxNesting; {
		outer := all[len(all)-1]
		t, within := views.PartAt(outer.Type, addr-outer.Address)
		if t == nil {
			break
		}
		part := Hop{Type: t, Address: addr - within}
		for _, f := range outer.Type.Fields() {
			if f.Type == t && outer.Address+f.Offset == part.Address {
				part.Step.Name, part.Owner, part.OwnerAddress, part.Offset = f.Name, outer.Type, outer.Address, f.Offset
			}
		}
		all = append(all, part)
	}
	return all
}

// hops returns the path's steps from the holder on, as a trail took them. Where a
// step was taken more than once, as in a tree, the last time counts.
func (s *search) hops(t *trail) []Hop {
	hops := make([]Hop, len(s.path.Path))
	for ; t != nil; t = t.before {
		at, inside := t.start, parts(t.from, t.offset)
		for _, step := range s.steps(t.label) {
			var hop Hop
			switch i := slices.IndexFunc(inside, func(p Hop) bool { return p.Owner != nil && p.Step.Name == step.Name }); {
			case step.Kind == snapshot.StepField && i >= 0:
				hop, inside = inside[i], inside[i+1:]
			case step == views.OffsetStep(t.from.view.Name, t.offset):
				hop = Hop{OwnerAddress: t.from.addr, Offset: t.offset, Address: t.from.addr + t.offset}
			case step.Kind == snapshot.StepGlobal || step.Kind == snapshot.StepLocal:
				hop = Hop{Type: t.from.view.Type, Address: t.from.addr}
			}
			if at = s.path.take(at, step); at > 0 && hops[at-1].Step.Kind == "" {
				hop.Step = s.path.Path[at-1]
				hops[at-1] = hop
			}
		}
	}
	return hops[s.path.Holder:]
}
