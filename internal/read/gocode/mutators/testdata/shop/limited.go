package main

import (
	"container/list"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// counted asks its list for its length, and evicts two calls away.
type counted struct {
	max     int
	order   *list.List
	byCount map[int]*list.Element
	// pin is beside the limit, and is compared too, but with no size.
	pin, attempt int
}

//go:noinline
func (c *counted) size() int { return c.order.Len() }

//go:noinline
func (c *counted) add(i *item) {
	c.byCount[i.id] = c.order.PushFront(i) // counted.byCount adds
	if c.max != 0 && c.size() > c.max {    // counted.byCount limit
		c.evictOldest()
	}
	if c.attempt > c.pin {
		c.evictOldest()
	}
}

//go:noinline
func (c *counted) evictOldest() {
	if e := c.order.Back(); e != nil {
		delete(c.byCount, c.order.Remove(e).(*item).id) // counted.byCount removes
	}
}

// A wrapper keeps the count of bytes for the store below it.
type wrapper struct {
	used   atomic.Int64
	budget int64
	store  *plain
}

type plain struct{ byBytes []*item }

//go:noinline
func (p *plain) put(i *item) {
	p.byBytes = append(p.byBytes, i) // plain.byBytes adds
}

//go:noinline
func (p *plain) take() *item {
	first := p.byBytes[0]
	p.byBytes = p.byBytes[1:] // plain.byBytes removes
	return first
}

//go:noinline
func (w *wrapper) put(i *item) {
	w.store.put(i)
	w.used.Add(int64(len(i.body)))
	for w.used.Load() > w.budget { // plain.byBytes limit
		w.used.Add(-int64(len(w.store.take().body)))
	}
}

type sharded struct {
	shards   [4]shard
	perShard int32
}

type shard struct {
	sync.Mutex
	byShard map[int]*item
}

//go:noinline
func (s *sharded) put(i *item) {
	sh := &s.shards[i.id%len(s.shards)]
	sh.Lock()
	defer sh.Unlock()
	if len(sh.byShard) >= int(s.perShard) { // shard.byShard limit
		for id := range sh.byShard {
			delete(sh.byShard, id) // shard.byShard removes
			break
		}
	}
	sh.byShard[i.id] = i // shard.byShard adds
}

var (
	maxWaiting = 7000
	errFull    = errors.New("full")
)

type gate struct {
	strict                                           bool
	max, unset                                       int
	waiting, fixed, exact, off, zero, open, bypassed []*item
	swept                                            map[int]*item
}

//go:noinline
func (g *gate) check() error {
	if len(g.waiting) >= maxWaiting { // gate.waiting limit
		return errFull
	}
	return nil
}

//go:noinline
func (g *gate) admit(id int) {
	if g.check() == nil {
		g.waiting = append(g.waiting, newItem(id)) // gate.waiting adds
	}
}

//go:noinline
func (g *gate) trim(id, keep int) {
	g.fixed = append(g.fixed, newItem(id)) // gate.fixed adds
	if len(g.fixed)-keep > 0 {             // gate.fixed limit
		g.fixed = g.fixed[len(g.fixed)-keep:] // gate.fixed removes
	}
}

//go:noinline
func (g *gate) pass(id int) {
	g.trim(id, 4096)
	g.exact = append(g.exact, newItem(id)) // gate.exact adds
	if len(g.exact) > maxWaiting {
		println("a warning is no limit")
	}
	if len(g.exact) == g.max { // gate.exact limit
		g.exact = nil // gate.exact removes
	}
	g.off = append(g.off, newItem(id)) // gate.off adds
	if g.strict && len(g.off) > g.max {
		g.off = g.off[1:] // gate.off removes
	}
	g.zero = append(g.zero, newItem(id))      // gate.zero adds
	if g.unset > 0 && len(g.zero) > g.unset { // gate.zero limit
		g.zero = g.zero[1:] // gate.zero removes
	}
	g.open = append(g.open, newItem(id)) // gate.open adds
	if len(g.open) > g.max {
		println("too many")
	}
	if len(g.bypassed) < g.max { // gate.bypassed limit
		g.bypassed = append(g.bypassed, newItem(id)) // gate.bypassed adds
	}
	g.swept[id] = newItem(id) // gate.swept adds
	if len(g.swept) > g.max {
		now := time.Now().Unix()
		for id, i := range g.swept {
			if i.expiry < now {
				delete(g.swept, id) // gate.swept removes
			}
		}
	}
}

// batch compares its length only to pick how to empty itself, and does so only when it is due.
type batch struct {
	reused, rare []*item
	max          int
}

//go:noinline
func (b *batch) put(i *item) {
	b.reused = append(b.reused, i) // batch.reused adds
	if time.Now().IsZero() {
		b.clear()
	}
	b.rare = append(b.rare, i) // batch.rare adds
	if time.Now().Unix() < i.expiry && len(b.rare) > b.max {
		b.rare = nil // batch.rare removes
	}
}

//go:noinline
func (b *batch) clear() {
	if len(b.reused) <= b.max {
		b.reused = b.reused[:0] // batch.reused removes
	} else {
		b.reused = nil // batch.reused removes
	}
}

//go:noinline
func (g *gate) force(id int) {
	g.bypassed = append(g.bypassed, newItem(id)) // gate.bypassed adds
}

func fillLimited() {
	c := keep(&counted{max: 5000, order: list.New(), byCount: map[int]*list.Element{}, pin: 48151623, attempt: 1})
	w, s := keep(&wrapper{budget: 1 << 20, store: &plain{}}), keep(&sharded{perShard: 1000})
	g := keep(&gate{max: 9000, swept: map[int]*item{}})
	b := keep(&batch{max: 6000})
	for i := range s.shards {
		s.shards[i].byShard = map[int]*item{}
	}
	for id := 0; id < members; id++ {
		c.add(newItem(id))
		w.put(newItem(id))
		s.put(newItem(id))
		b.put(newItem(id))
		g.admit(id)
		g.pass(id)
	}
	if never {
		g.force(0)
	}
}
