package locate

import (
	"cmp"
	"maps"
	"slices"

	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	// maxLargest is as many suspects as fit on a screen.
	maxLargest = 5
	// minLargeLength leaves out the tables that a program fills as it starts.
	minLargeLength = 256
)

// Largest picks the foci for a heap that is seen only once: the fields and variables
// with the longest collections. The holder tree is not built yet, so a path has only
// the steps of one label, and its last named step is the holder.
func Largest(set *objects.Set, collections []heapgraph.Collection) []snapshot.Focus {
	s := newSearch(set, snapshot.Focus{})
	lengths := map[heapgraph.LabelID]int64{}
	whole := map[heapgraph.ObjectID]int64{} // map and channel headers and the like, which only a pointer to them names
	for _, c := range collections {
		switch {
		case c.Length < minLargeLength || set.Views.FormList[c.Form].Kind == snapshot.ShapeBytes:
		case c.Label == heapgraph.Inside:
			whole[c.In] = c.Length
		default:
			lengths[c.Label] += c.Length
		}
	}
	s.nameByPointers(whole, lengths)

	var foci []snapshot.Focus
	byLength := func(a, b heapgraph.LabelID) int {
		return cmp.Or(cmp.Compare(lengths[b], lengths[a]), cmp.Compare(a, b))
	}
	for _, label := range slices.SortedFunc(maps.Keys(lengths), byLength) {
		steps := s.steps(label)
		for holder, step := range slices.Backward(steps) {
			if step.Name != "" && label&views.TakenLast == 0 && len(foci) < maxLargest {
				foci = append(foci, snapshot.Focus{Path: steps, Holder: holder})
				break
			}
		}
	}
	return foci
}

// nameByPointers adds the lengths of whole objects to the first field or variable
// that points at each.
func (s *search) nameByPointers(whole map[heapgraph.ObjectID]int64, lengths map[heapgraph.LabelID]int64) {
	wanted := map[*views.View]bool{}
	for id := range whole {
		wanted[s.open(id).view] = true
	}
	credit := func(id heapgraph.ObjectID, label heapgraph.LabelID) {
		if length, ok := whole[id]; ok && label != heapgraph.Inside {
			lengths[label] += length
			delete(whole, id)
		}
	}
	creditTarget := func(from *object, word uint64, label heapgraph.LabelID) {
		if span, slot := s.Heap.Find(mem.Word(from.Data, word)); span != nil {
			credit(heapgraph.ObjectID(span.First+slot), label)
		}
	}
	// words has, by view, the words whose declared type is that of a wanted object.
	words := make([][]uint64, len(s.Views.All))
	for id, v := range s.Views.All {
		for i, slot := range v.Slots {
			if slot != nil && wanted[slot.Target] && slot.Label != heapgraph.Inside && !v.Repeat {
				words[id] = append(words[id], v.Shift+uint64(i))
			}
		}
	}
	creditFields := func(o *object) {
		for _, word := range words[o.view.ID] {
			creditTarget(o, word, o.view.SlotAt(word).Label)
		}
	}
	for id, state := range s.State[:s.Heap.Slots] {
		if len(whole) > 0 && len(words[state&^views.Tentative]) > 0 {
			creditFields(s.open(heapgraph.ObjectID(id)))
		}
	}
	for _, n := range s.Nodes {
		if n.View != nil && len(words[n.View.ID]) > 0 {
			creditFields(s.open(s.IDOf(n)))
		}
	}
	for _, root := range s.Roots {
		n := s.NodeOf(root.Object)
		if n == nil || len(whole) == 0 {
			continue
		}
		credit(root.Object, root.Label)
		if len(n.Data) == mem.WordSize {
			creditTarget(s.open(root.Object), 0, root.Label)
		}
	}
}
