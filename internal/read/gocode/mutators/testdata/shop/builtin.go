package main

import (
	"container/heap"
	"maps"
	"slices"
)

// ledger has fields that share a type.
type ledger struct {
	name         string
	open, closed map[int]*item
	log, undo    []*item
	topics       map[string][]*item
	inbox        chan *item
	due          byID
	lazy         map[int]string
	lent         map[int64]*item
}

func newLedger() *ledger {
	return &ledger{
		open: map[int]*item{}, closed: map[int]*item{}, topics: map[string][]*item{}, inbox: make(chan *item, 2*members),
		lent: map[int64]*item{},
	}
}

//go:noinline
func (l *ledger) record(id int) {
	l.open[id] = newItem(id)                               // ledger.open adds
	l.closed[id] = newItem(id)                             // ledger.closed adds
	l.log = append(l.log, newItem(id))                     // ledger.log adds
	l.undo = append(l.undo, newItem(id))                   // ledger.undo adds
	l.topics["all"] = append(l.topics["all"], newItem(id)) // ledger.topics adds
	l.inbox <- newItem(id)                                 // ledger.inbox adds
	heap.Push(&l.due, newItem(id))
	if l.lazy == nil {
		l.lazy = map[int]string{}
	}
	l.lazy[id] = string(newItem(id).body) // ledger.lazy adds
	l.lent[int64(id)] = newItem(id)       // ledger.lent adds
}

// settle is inlined.
func (l *ledger) settle(id int) {
	delete(l.open, id) // ledger.open removes
}

//go:noinline
func (l *ledger) tidy(stop chan int) {
	maps.DeleteFunc(l.open, func(id int, _ *item) bool { return id < 0 })      // ledger.open removes
	l.undo = slices.DeleteFunc(l.undo, func(i *item) bool { return i.id < 0 }) // ledger.undo removes
	l.topics["all"] = l.topics["all"][1:]                                      // ledger.topics removes
	heap.Pop(&l.due)                                                           // ledger.due removes
	select {                                                                   // ledger.inbox removes
	case <-l.inbox:
	case <-stop:
	}
}

// startOver is no method, so only its caller tells what it is given.
//
//go:noinline
func startOver(reason string, l *ledger) {
	l.name = reason
	l.open = map[int]*item{}              // ledger.open removes
	shift(&l.undo)                        // ledger.undo removes
	func() { delete(l.topics, reason) }() // ledger.topics removes
}

//go:noinline
func shift(items *[]*item) {
	*items = (*items)[1:] // ledger.undo removes
}

var borrow func(map[int64]*item)

//go:noinline
func (l *ledger) lend() { borrow(l.lent) }

type byID []*item

func (h byID) Len() int           { return len(h) }
func (h byID) Less(i, j int) bool { return h[i].id < h[j].id }
func (h byID) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }

func (h *byID) Push(x any) {
	*h = append(*h, x.(*item)) // ledger.due adds
}

func (h *byID) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1] // ledger.due removes
	return last
}

type index[K comparable, V any] struct {
	hits    int
	entries map[K]V
}

//go:noinline
func (x *index[K, V]) put(k K, v V) {
	x.entries[k] = v // entries adds
}

//go:noinline
func (x *index[K, V]) drop(k K) {
	delete(x.entries, k) // entries removes
}

// A table is never emptied, but its store swaps it for a new one.
type table struct {
	generation int
	rows       []*item
}

type store struct{ current *table }

//go:noinline
func (s *store) insert(id int) {
	s.current.rows = append(s.current.rows, newItem(id)) // table.rows adds
}

//go:noinline
func (s *store) rotate() {
	s.current = &table{} // table.rows removes
}

func fillBuiltIn() {
	l, x, s := keep(newLedger()), keep(&index[int, *item]{entries: map[int]*item{}}), keep(&store{&table{}})
	for id := 0; id < members; id++ {
		l.record(id)
		x.put(id, newItem(id))
		s.insert(id)
	}
	if never {
		l.settle(1)
		l.tidy(nil)
		startOver("", l)
		l.lend()
		x.drop(1)
		s.rotate()
	}
}
