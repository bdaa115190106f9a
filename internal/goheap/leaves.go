package goheap

// A leaf is a pointer to an object without pointers. Such objects are most of a
// heap, and the walk goes on in the same way whatever views they get. So a
// second core gives them their views, in the order in which the walk met them.
type leaf struct {
	pointer, extent uint64
	view            viewID
}

// leafBatch hides the cost of waking a core, and fits its cache.
const leafBatch = 1 << 14

// A leafQueue holds the leaves whose objects' state is not up to date.
type leafQueue struct {
	filling, handed []leaf
	// wait is set while another goroutine has the handed ones.
	wait func()
}

func (q *leafQueue) finishHanded() {
	if q.wait != nil {
		q.wait()
		q.wait = nil
	}
}

func (w *walker) addLeaf(l leaf) {
	if w.leaves.filling = append(w.leaves.filling, l); len(w.leaves.filling) == leafBatch {
		w.handOverLeaves()
	}
}

func (w *walker) handOverLeaves() {
	q := &w.leaves
	q.finishHanded()
	q.filling, q.handed = q.handed[:0], q.filling
	batch, state, views := q.handed, w.state, w.views
	q.wait = background(func() { w.visitLeaves(batch, state, views) })
}

// finishLeaves brings the state of all objects up to date.
func (w *walker) finishLeaves() {
	q := &w.leaves
	q.finishHanded()
	w.visitLeaves(q.filling, w.state, w.views)
	q.filling = q.filling[:0]
}

// visitLeaves touches nothing that the walk writes to.
func (w *walker) visitLeaves(batch []leaf, state []viewID, views []*view) {
	h := &w.heap
	for _, l := range batch {
		if s, slot := h.find(l.pointer); s != nil {
			id := s.first + slot
			if v := views[l.view]; !v.addsNothing(state[id], views) {
				state[id], _ = w.improve(ref{s, slot}, state[id], views, l.pointer, v, l.extent)
			}
		}
	}
}

// stateOf returns a heap object's state while the walk is under way.
func (w *walker) stateOf(s *span, slot uint32) viewID {
	if s.noscan {
		w.finishLeaves()
	}
	return w.state[s.first+slot]
}
