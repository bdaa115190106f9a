// Package stuck finds the goroutines that can never wake, as Go 1.26's goroutineleak profile does: those
// that wait on a channel or a lock that nothing which can run reaches. It also says how long goroutines
// have waited.
package stuck

import (
	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/graph/members"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// leastGroup is the fewest goroutines of one function that are worth a search. A server has dozens of
// single ones, and the search can end once the larger groups are known to wake.
const leastGroup = 10

// Waiters are a heap's blocked goroutines.
type Waiters struct {
	groups   map[string]*group
	sleepers []sleeper
	// firstNode is the graph's first object outside the heap, and sleeperOfNode has, for each from there
	// on, one more than the index of the sleeper whose variable it is.
	firstNode     heapgraph.ObjectID
	sleeperOfNode []uint32
}

// A group is the goroutines of one function.
type group struct {
	// asleep counts its sleepers that nothing is known to wake.
	asleep int64
	// since has the Unix times at which some of its goroutines began to wait, and parked counts all that do.
	since  []int64
	parked int
}

// A sleeper is a goroutine that only another can wake.
type sleeper struct {
	group *group
	// records are the runtime's of it, which lead to what it waits on. They are followed only once it can wake.
	records []heapgraph.ObjectID
	// wakers are the objects through which it can be woken.
	wakers []heapgraph.ObjectID
}

// Gather runs after the walk, while the copy is there.
func Gather(set *objects.Set) Waiters {
	w := Waiters{groups: map[string]*group{}, firstNode: heapgraph.ObjectID(set.Heap.Slots)}
	clock, hasClock := set.Copy.RuntimeClock()
	// A pointer that moved during the copy, or was not read, could be the one that wakes.
	isExact := set.Copy.Inexact == "" && set.Copy.Coverage(set.UnreadBytes) == 1
	steps, sleeperOf := set.Copy.NewBudget(), map[*objects.Goroutine]uint32{}
	for i := range set.Stacks {
		g := &set.Stacks[i]
		if g.System || !g.Parked {
			continue
		}
		if w.groups[g.Name] == nil {
			w.groups[g.Name] = &group{}
		}
		in := w.groups[g.Name]
		if in.parked++; hasClock && g.WaitSince > 0 && g.WaitSince <= clock {
			in.since = append(in.since, (set.Copy.Time.UnixNano()-clock+g.WaitSince)/1e9)
		}
		if s, ok := sleeperFor(set, g, &steps); ok && isExact {
			s.group, in.asleep = in, in.asleep+1
			w.sleepers = append(w.sleepers, s)
			sleeperOf[g] = uint32(len(w.sleepers))
		}
	}
	if w.largeGroups() > 0 {
		w.sleeperOfNode = make([]uint32, len(set.Nodes))
		for i, n := range set.Nodes {
			w.sleeperOfNode[i] = sleeperOf[n.Owner]
		}
	}
	return w
}

func (w *Waiters) largeGroups() (count int) {
	for _, g := range w.groups {
		if g.asleep >= leastGroup {
			count++
		}
	}
	return count
}

// sleeperFor reports false for a goroutine that a timer, the network or something outside the heap may wake.
func sleeperFor(set *objects.Set, g *objects.Goroutine, steps *mem.Budget) (s sleeper, ok bool) {
	ok = true
	add := func(list *[]heapgraph.ObjectID, addr uint64) {
		span, slot := set.Heap.Find(addr)
		if ok = ok && span != nil; ok {
			*list = append(*list, heapgraph.ObjectID(span.First+slot))
		}
	}
	sudog := &set.Copy.Layout.Sudog
	add(&s.records, g.Addr)
	switch g.State {
	case snapshot.StateSend, snapshot.StateReceive, snapshot.StateSelect: // with a nil channel it has no waker
		for record := range set.Copy.Sudogs(g.Stack, steps) {
			add(&s.records, record)
			add(&s.wakers, set.Copy.Load(record+sudog.Channel.Offset))
		}
		return s, ok && steps.Spend(1)
	case snapshot.StateLock, snapshot.StateWait:
		for _, record := range recordsOnStack(set, g) {
			if lock := set.Copy.Load(record + sudog.Elem.Offset); lock != 0 {
				add(&s.records, record)
				add(&s.wakers, lock)
			} else {
				add(&s.wakers, record) // a sync.Cond points at those that wait on it
			}
		}
		return s, ok && len(s.wakers) > 0
	}
	return s, false
}

// recordsOnStack finds the record of a wait in package sync, which only the runtime's frames point at.
func recordsOnStack(set *objects.Set, g *objects.Goroutine) (records []uint64) {
	const frameWords = 64 // twice what gopark and semacquire take
	sudog := &set.Copy.Layout.Sudog
	for i := range uint64(frameWords) {
		word := mem.Word(g.Data, i)
		s, slot := set.Heap.Find(word)
		isItsSize := s != nil && !s.Noscan && s.Object(slot) == word && s.Room() >= sudog.Size && s.Fills(sudog.Size)
		if isItsSize && set.Copy.Load(word+sudog.G.Offset) == g.Addr {
			records = append(records, word)
		}
	}
	return records
}

// AddTo gives the groups' rows their counts. It comes after [Waiters.Prove].
func (w *Waiters) AddTo(graph *snapshot.Graph) {
	for _, row := range graph.Fields {
		g := w.groups[row.Name]
		if row.Kind != snapshot.StepGoroutine || row.Depth > 0 || g == nil {
			continue
		}
		if g.asleep >= leastGroup {
			row.EnsurePast().Stuck = g.asleep
		}
		// The others have not been through a collection, and so began to wait in the last two minutes.
		if len(g.since) >= leastGroup && 2*len(g.since) >= g.parked {
			dates := members.Count(g.since, 1)
			dates.OwnClock = true
			row.EnsurePast().Dates = []snapshot.Dates{dates}
		}
	}
}
