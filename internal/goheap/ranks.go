package goheap

import (
	"cmp"
	"slices"

	"github.com/leakhunt/leakhunt/internal/heapgraph"
)

// largeGroup is the size from which goroutines of one function are workers or
// sessions, and not owners. Sizes themselves would reorder small groups from
// one snapshot to the next.
const largeGroup = 16

// rankRoots orders the roots by tier; then main first, small groups before
// large ones, old goroutines before young, and outer frames before inner.
func (w *walker) rankRoots() []heapgraph.Root {
	classes := w.classifyRoots()
	forEach(len(classes), func(_, i int) {
		slices.SortFunc(classes[i], func(a, b ranked) int {
			if a.goroutine != b.goroutine {
				return cmp.Compare(a.goroutine, b.goroutine)
			}
			return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.Object, b.Object))
		})
	})
	roots := make([]heapgraph.Root, 0, len(w.roots))
	var rank uint32
	for _, class := range classes {
		for i, r := range class {
			if len(roots) > 0 && (i == 0 || r.goroutine != class[i-1].goroutine || r.Rank != class[i-1].Rank) {
				rank++
			}
			r.Rank = rank
			roots = append(roots, r.Root)
		}
	}
	return roots
}

// A ranked root has its frame's depth for a rank.
type ranked struct {
	goroutine uint64 // main has id 1
	heapgraph.Root
}

// classifyRoots makes two lists for each tier: the second is for large groups.
func (w *walker) classifyRoots() [][]ranked {
	groups := map[string]int{}
	for i := range w.goroutines {
		groups[w.goroutines[i].name]++
	}
	classes := make([][]ranked, 2*(tierRuntime+1))
	// A holder counts one reference for each frame, however many of the frame's
	// words have no name to tell them apart. Else a goroutine that is caught
	// running, with more words live, would look as if its variables multiplied.
	type frameID struct {
		owner *goroutine
		depth uint32
	}
	lastFrame := map[heapgraph.LabelID]frameID{}
	for _, r := range w.roots {
		if r.tier == tierBare {
			r.label = w.labels.nameLast(r.label, strippedName(w.kindOf(r.node)))
		}
		if r.tier == tierBare && w.isRecord(r.node) {
			r.tier = tierRecord
			if r.node.view.record {
				r.label &^= takenLast
			}
		}
		class, one := 2*r.tier, ranked{Root: heapgraph.Root{Object: r.object, Label: r.label}}
		if r.owner != nil && r.tier != tierRuntime {
			one.goroutine, one.Rank = r.owner.id, r.depth
			if frame := (frameID{r.owner, r.depth}); r.fleeting {
				one.Uncounted = true
			} else if r.node.addr != 0 { // a deferred call is in no frame, and each one counts
				one.Uncounted = lastFrame[r.label&^takenLast] == frame
				lastFrame[r.label&^takenLast] = frame
			}
			if groups[r.owner.name] >= largeGroup {
				class++
			}
		}
		classes[class] = push(classes[class], one)
	}
	return classes
}

// isRecord reports whether a variable is, or points at, a named struct or a closure.
func (w *walker) isRecord(n *node) bool {
	qualifies := func(v *view) bool { return (v.record || v.closure) && v.owner == "" }
	o := n.object()
	return qualifies(n.view) || !n.view.repeat && o.anyPointer(func(pointer uint64) bool {
		if s, slot := w.heap.find(pointer); s != nil {
			return qualifies(w.views[w.state[s.first+slot]&^tentative])
		}
		target := n.stackObject(pointer)
		return target != nil && qualifies(target.view)
	})
}

// addOwnedRoot roots a pool's contents or a running timer, so that they count
// under one name and not under whatever else points at them.
func (w *walker) addOwnedRoot(id uint32, v *view, o *object) {
	if v.owner == rootTimers {
		offset, known := w.timerQueueOffset(v)
		if !known || word(o.data, v.shift+offset/wordSize) == 0 {
			return
		}
	}
	w.roots = append(w.roots, root{object: heapgraph.ObjectID(id), label: w.runtimeLabel(v.owner), tier: tierOwned})
}

// timerQueueOffset finds the field that says which queue a timer is in.
func (w *walker) timerQueueOffset(v *view) (uint64, bool) {
	for _, path := range [][]string{{"ts"}, {"timer", "ts"}, {"pp"}, {"r", "pp"}} {
		if f, ok := v.typ.Field(path...); ok {
			return f.Offset, true
		}
	}
	return 0, false
}
