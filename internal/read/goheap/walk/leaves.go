package walk

import (
	"github.com/leakhunt/leakhunt/internal/base/parallel"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/read/goheap/spans"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
)

// A leaf is a pointer to an object without pointers. Such objects are most of a
// heap, and the walk goes on in the same way whatever views they get. So a
// second core gives them their views, in the order in which the walk met them.
type leaf struct {
	pointer, extent uint64
	view            views.ID
}

// leafBatch is how many leaves are handed over at once: enough to be worth
// waking a core, and few enough to fit its cache.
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

func (m *marker) addLeaf(l leaf) {
	if m.leaves.filling = append(m.leaves.filling, l); len(m.leaves.filling) == leafBatch {
		m.handOverLeaves()
	}
}

func (m *marker) handOverLeaves() {
	q := &m.leaves
	q.finishHanded()
	q.filling, q.handed = q.handed[:0], q.filling
	batch, state, all := q.handed, m.State, m.Views.All
	q.wait = parallel.Background(func() { m.visitLeaves(batch, state, all) })
}

// finishLeaves brings the state of all objects up to date.
func (m *marker) finishLeaves() {
	q := &m.leaves
	q.finishHanded()
	m.visitLeaves(q.filling, m.State, m.Views.All)
	q.filling = q.filling[:0]
}

// visitLeaves touches nothing that the walk writes to.
func (m *marker) visitLeaves(batch []leaf, state []views.ID, all []*views.View) {
	h := m.Heap
	for _, l := range batch {
		if s, slot := h.Find(l.pointer); s != nil {
			id := s.First + slot
			if v := all[l.view]; !v.AddsNothing(state[id], all) {
				state[id], _ = m.judge.Improve(objects.Ref{Span: s, Slot: slot}, state[id], all, l.pointer, v, l.extent)
			}
		}
	}
}

// stateOf returns a heap object's state while the walk is under way.
func (m *marker) stateOf(s *spans.Span, slot uint32) views.ID {
	if s.Noscan {
		m.finishLeaves()
	}
	return m.State[s.First+slot]
}
