package stuck

import (
	"context"

	"github.com/leakhunt/leakhunt/internal/base/bigarray"
	"github.com/leakhunt/leakhunt/internal/base/halt"
	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
)

// What the search knows of an object.
const (
	reached uint8 = 1 << iota
	// withheld is a sleeper's record, which is not followed while it sleeps.
	withheld
	waker
)

// A search marks what the goroutines that can run may reach, and wakes those that wait on any of it.
type search struct {
	*Waiters
	marks []uint8
	queue []heapgraph.ObjectID
	// waiting has the indexes of the sleepers that each waker wakes, and variables their roots.
	waiting   map[heapgraph.ObjectID][]uint32
	variables [][]heapgraph.ObjectID
	awake     []bool
	// open counts the groups that may still have leastGroup that never wake.
	open int
}

// Prove leaves asleep only the goroutines that can never wake.
func (w *Waiters) Prove(ctx context.Context, g *heapgraph.Graph) {
	defer func() { w.sleepers, w.sleeperOfNode = nil, nil }()
	if w.sleeperOfNode == nil {
		return
	}
	var pool bigarray.Pool
	defer pool.Release()
	s := &search{
		Waiters: w, marks: bigarray.Alloc[uint8](&pool, len(g.Class), len(g.Class)),
		queue: bigarray.Alloc[heapgraph.ObjectID](&pool, 0, len(g.Class)), waiting: make(map[heapgraph.ObjectID][]uint32),
		variables: make([][]heapgraph.ObjectID, len(w.sleepers)), awake: make([]bool, len(w.sleepers)), open: w.largeGroups(),
	}
	for i, one := range w.sleepers {
		for _, o := range one.records {
			s.marks[o] |= withheld
		}
		for _, o := range one.wakers {
			s.marks[o] |= waker
			s.waiting[o] = append(s.waiting[o], uint32(i))
		}
	}
	for _, root := range g.Roots {
		if o := root.Object; o >= w.firstNode && w.sleeperOfNode[o-w.firstNode] != 0 {
			owner := w.sleeperOfNode[o-w.firstNode] - 1
			s.variables[owner] = append(s.variables[owner], o)
		} else {
			s.reach(o)
		}
	}
	for done := 0; done < len(s.queue) && s.open > 0; done++ {
		halt.Poll(ctx, done)
		o := s.queue[done]
		if s.marks[o]&waker != 0 {
			s.wake(s.waiting[o])
		}
		for _, to := range g.EdgeTo[g.FirstEdge[o]:g.FirstEdge[o+1]] {
			s.reach(to)
		}
	}
}

func (s *search) reach(o heapgraph.ObjectID) {
	if s.marks[o]&(reached|withheld) == 0 {
		s.marks[o] |= reached
		s.queue = append(s.queue, o)
	}
}

func (s *search) wake(sleepers []uint32) {
	for _, i := range sleepers {
		if s.awake[i] {
			continue
		}
		s.awake[i] = true
		if in := s.sleepers[i].group; in.asleep == leastGroup {
			s.open--
		}
		s.sleepers[i].group.asleep--
		for _, o := range s.sleepers[i].records {
			s.marks[o] &^= withheld
			s.reach(o)
		}
		for _, o := range s.variables[i] {
			s.reach(o)
		}
	}
}
