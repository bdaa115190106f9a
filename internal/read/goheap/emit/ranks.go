package emit

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/bigarray"
	"github.com/leakhunt/leakhunt/internal/base/halt"
	"github.com/leakhunt/leakhunt/internal/base/memo"
	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
)

// largeGroup is the size from which goroutines of one function are workers or
// sessions, and not owners. Ranking by exact size would reorder small groups
// from one snapshot to the next.
const largeGroup = 16

// rankRoots orders the roots by tier; then main first, small groups before
// large ones, old goroutines before young, and outer frames before inner.
func rankRoots(all []ranked) []heapgraph.Root {
	defer bigarray.Discard(all)
	slices.SortFunc(all, func(a, b ranked) int {
		if order := a.compare(b); order != 0 {
			return order
		}
		return cmp.Compare(a.Object, b.Object)
	})
	roots := make([]heapgraph.Root, len(all))
	var rank uint32
	for i, r := range all {
		if i > 0 && r.compare(all[i-1]) != 0 {
			rank++
		}
		r.Rank = rank
		roots[i] = r.Root
	}
	return roots
}

// A ranked root has its frame's depth for a rank.
type ranked struct {
	// order has the tier, whether the group is large, and then the goroutine's id. That of main is 1.
	order uint64
	heapgraph.Root
}

const tierShift, largeGroupBit = 60, 1 << 59

func (r ranked) compare(other ranked) int {
	if r.order != other.order {
		return cmp.Compare(r.order, other.order)
	}
	return cmp.Compare(r.Rank, other.Rank)
}

func (w *writer) classifyRoots() []ranked {
	groups := map[string]int{}
	for i := range w.Stacks {
		groups[w.Stacks[i].Name]++
	}
	all := bigarray.Alloc[ranked](w.Pool, len(w.Roots), len(w.Roots))
	// A holder counts one reference for each frame, however many of the frame's
	// words have no name to tell them apart. Else a goroutine that is caught
	// running, with more words live, would look as if its variables multiplied.
	type frameID struct {
		owner *objects.Goroutine
		depth uint32
	}
	lastFrame := map[heapgraph.LabelID]frameID{}
	named := map[[2]uint32]heapgraph.LabelID{} // goroutines of one function repeat a few labels
	nameBare := func(label heapgraph.LabelID, kind reflect.Kind) heapgraph.LabelID {
		return memo.Get(named, [2]uint32{uint32(label), uint32(kind)}, func() heapgraph.LabelID {
			return w.Views.Labels.NameLast(label, views.StrippedName(kind))
		})
	}
	for i, r := range w.Roots {
		halt.Poll(w.ctx, i)
		n := w.NodeOf(r.Object)
		if r.Tier == objects.TierBare {
			r.Label = nameBare(r.Label, w.kindOf(n))
		}
		if r.Tier == objects.TierBare && w.isRecord(n) {
			r.Tier = objects.TierRecord
			if n.View.Record {
				r.Label &^= views.TakenLast
			}
		}
		one := ranked{uint64(r.Tier) << tierShift, heapgraph.Root{Object: r.Object, Label: r.Label}}
		if n != nil && n.Owner != nil && r.Tier != objects.TierRuntime {
			one.order, one.Rank = one.order|n.Owner.ID%largeGroupBit, r.Depth
			if frame := (frameID{n.Owner, r.Depth}); r.Fleeting {
				one.Uncounted = true
			} else if n.Addr != 0 { // a deferred call is in no frame, and each one counts
				one.Uncounted = lastFrame[r.Label&^views.TakenLast] == frame
				lastFrame[r.Label&^views.TakenLast] = frame
			}
			if groups[n.Owner.Name] >= largeGroup {
				one.order |= largeGroupBit
			}
		}
		all[i] = one
	}
	return all
}

// isRecord reports whether a variable is, or points at, a named struct or a closure.
func (w *writer) isRecord(n *objects.Node) bool {
	qualifies := func(v *views.View) bool { return (v.Record || v.Closure) && v.Owner == "" }
	o := n.Object()
	return qualifies(n.View) || !n.View.Repeat && o.AnyPointer(func(pointer uint64) bool {
		if s, slot := w.Heap.Find(pointer); s != nil {
			return qualifies(w.Views.Of(w.State[s.First+slot]))
		}
		target := n.StackObject(pointer)
		return target != nil && qualifies(target.View)
	})
}

// kindOf returns the kind of collection that a variable points at, if any.
func (w *writer) kindOf(n *objects.Node) reflect.Kind {
	pointer := mem.Word(n.Data, 0)
	v := w.Views.Untyped
	if s, slot := w.Heap.Find(pointer); s != nil {
		v = w.Views.Of(w.State[s.First+slot])
	} else if target := n.StackObject(pointer); target != nil {
		v = target.View
	}
	switch {
	case n.View.Collection == reflect.Map:
		return reflect.Map
	case len(n.Data) > 3*mem.WordSize || n.View.Record || n.View.Closure:
		return reflect.Invalid
	case v.Collection != reflect.Invalid:
		return v.Collection
	case v.Repeat && v != w.Views.Text:
		return reflect.Slice
	default:
		return reflect.Invalid
	}
}
