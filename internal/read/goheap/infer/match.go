package infer

import (
	"reflect"

	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/read/goheap/spans"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
)

// match returns the points of evidence that an object has the view v, or impossible.
func (j *Judge) match(v *views.View, o *objects.Object, depth int) int {
	const maxWords = 64
	points := 0
	for i, s := range j.Views.Outline(v).Slots[:min(len(v.Slots), maxWords)] {
		if s != nil {
			if points += j.matchSlot(s, o, uint64(i), depth); points < impossible/2 {
				return impossible
			}
		}
	}
	return points
}

func (j *Judge) matchSlot(s *views.Slot, o *objects.Object, i uint64, depth int) int {
	pointer, length := mem.Word(o.Data, i), mem.Word(o.Data, i+1)
	switch s.Kind {
	case views.SlotPointer:
		return j.matchTarget(pointer, s.Target, s.Extent, depth)
	case views.SlotSlice:
		capacity := mem.Word(o.Data, i+2)
		if length > capacity || capacity >= mem.MaxAddress || pointer == 0 && capacity != 0 {
			return impossible
		}
		return j.matchTarget(pointer, s.Target, capacity*s.Target.Size, depth)
	case views.SlotString:
		if length >= mem.MaxAddress || pointer == 0 && length != 0 ||
			pointer != 0 && length == 0 && s.Target == j.Views.Text && j.Heap.SpanAt(pointer) != nil {
			return impossible
		}
		return min(j.matchTarget(pointer, s.Target, length*s.Target.Size, depth), pointsSize)
	case views.SlotAny, views.SlotInterface:
		return j.matchInterface(s, mem.Word(o.Data, i-1), pointer)
	case views.SlotTrie:
		v := j.TrieNode(s, pointer)
		return j.matchTarget(pointer, v, v.Size, depth)
	case views.SlotFunc:
		entry := mem.Word(j.Binary.Bytes(pointer, mem.WordSize), 0) | j.Copy.Load(pointer)
		if j.Binary.IsEntry(entry) {
			return pointsSize
		} else if entry != 0 {
			return impossible
		}
	}
	return 0
}

func (j *Judge) matchInterface(s *views.Slot, typeWord, pointer uint64) int {
	switch {
	case typeWord == 0 && pointer == 0:
		return 0
	case s.Kind == views.SlotAny:
		if j.Binary.StaticType(typeWord) != nil {
			return pointsSize
		}
	case j.Copy.Mapped.Holds(typeWord, mem.WordSize) && !j.Heap.InArena(typeWord):
		if iface, _ := j.Binary.Itab(typeWord); iface == s.Type {
			return pointsType
		}
	}
	return impossible
}

func (j *Judge) matchTarget(pointer uint64, v *views.View, extent uint64, depth int) int {
	s, slot := j.Heap.Find(pointer)
	if s == nil || v.Size == 0 {
		return 0
	}
	state := j.stateOf(s, slot)
	have := j.Views.Of(state)
	f := j.fit(s, slot, pointer, v, extent)
	switch {
	case f == fitNone && v.Repeat && !v.HasPointers && !s.Noscan && extent <= s.Room():
		return -pointsSize // an array inside a struct
	case f == fitNone:
		return impossible
	case state == v.ID && !s.Noscan:
		return pointsType
	case have == j.Views.MapOf(nil):
		if v.Collection == reflect.Map {
			return pointsSize
		}
		return impossible
	case views.IsSure(state) && !s.Noscan:
		if have.Type != nil && v.Type != nil && views.Contains(have.Type, (pointer-s.Object(slot))%have.Size, v.Type) {
			return pointsSize
		}
		return impossible
	case v.Trusted: // a map or a channel would have been recognised
		return j.matchChannel(s, pointer, v)
	case f == fitPart:
		return 0
	case s.Noscan || depth == maxInferDepth:
		return pointsSize
	}
	o := j.Open(s, slot)
	return pointsSize + min(j.match(v, &o, depth+1), pointsType-pointsSize)
}

func (j *Judge) matchChannel(s *spans.Span, pointer uint64, v *views.View) int {
	switch {
	case v.Vague:
		return 0
	case s.Noscan && !j.Copy.Memory.MayPeek():
		return 0
	case s.Noscan && j.RecogniseChannel(pointer) == v:
		return pointsType
	default:
		return impossible
	}
}

// CouldBeArgument reports whether a go statement's argument could point at an object.
func (j *Judge) CouldBeArgument(arg *views.Slot, s *spans.Span, index uint32, pointer uint64) bool {
	switch arg.Kind {
	case views.SlotPointer:
		return !arg.Target.Trusted && j.fit(s, index, pointer, arg.Target, arg.Extent) == fitWhole &&
			j.matchTarget(pointer, arg.Target, arg.Extent, 0) > 0
	case views.SlotSlice, views.SlotString:
		return s.Noscan && s.SlotBytes >= views.MinMeasuredBytes && !arg.Target.HasPointers
	default:
		return false
	}
}
