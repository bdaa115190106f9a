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
	groups := map[string]int{}
	for i := range w.goroutines {
		groups[w.goroutines[i].name]++
	}
	type key struct{ class, id, depth uint64 }
	type ranked struct {
		key
		heapgraph.Root
	}
	all := make([]ranked, len(w.roots))
	for i, r := range w.roots {
		if r.tier == tierBare {
			r.label = w.labels.nameLast(r.label, strippedName(w.kindOf(r.node)))
		}
		if r.tier == tierBare && w.isRecord(r.node) {
			r.tier = tierRecord
			if r.node.view.record {
				r.label &^= takenLast
			}
		}
		all[i] = ranked{key{class: 2 * uint64(r.tier)}, heapgraph.Root{Object: r.object, Label: r.label}}
		if r.owner != nil && r.tier != tierRuntime {
			all[i].id, all[i].depth = r.owner.id, uint64(r.depth) // main has id 1
			if groups[r.owner.name] >= largeGroup {
				all[i].class++
			}
		}
	}
	slices.SortFunc(all, func(a, b ranked) int {
		if a.class != b.class {
			return cmp.Compare(a.class, b.class)
		}
		return cmp.Or(cmp.Compare(a.id, b.id), cmp.Compare(a.depth, b.depth), cmp.Compare(a.Object, b.Object))
	})
	roots := make([]heapgraph.Root, len(all))
	var rank uint32
	for i, r := range all {
		if i > 0 && r.key != all[i-1].key {
			rank++
		}
		roots[i], roots[i].Rank = r.Root, rank
	}
	return roots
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
