package main

import (
	"bytes"
	"container/list"
	"fmt"
	"sync"

	"shop/tree"
)

type depot struct {
	name           string
	queue, history list.List
	sessions, seen sync.Map
	text           bytes.Buffer
	sorted, spare  *tree.Tree[*item]
	chain          chain
	ring           ring
}

//go:noinline
func (d *depot) receive(id int) {
	d.queue.PushBack(newItem(id))             // depot.queue adds
	d.history.PushFront(newItem(id))          // depot.history adds
	d.sessions.Store(id, newItem(id))         // depot.sessions adds
	d.seen.LoadOrStore(id, newItem(id))       // depot.seen adds
	fmt.Fprintf(&d.text, "%400d", id)         // depot.text adds
	d.sorted.Plant(id*7%members, newItem(id)) // depot.sorted adds
	d.chain.link(newItem(id))
	d.ring.push(newItem(id))
}

//go:noinline
func (d *depot) ship() {
	d.queue.Remove(d.queue.Front()) // depot.queue removes
	d.history.MoveToFront(d.history.Back())
	d.sessions.Delete(1) // depot.sessions removes
	d.seen.Load(1)
	d.text.Reset()  // depot.text removes
	d.sorted.Fell() // depot.sorted removes
	d.sorted.Top()
	d.spare.Plant(0, nil)
	d.spare.Fell()
	d.chain.next()
	d.ring.pop()
}

type link struct {
	item *item
	next *link
}

type chain struct{ head, tail *link }

//go:noinline
func (c *chain) link(i *item) {
	c.head = &link{i, c.head} // chain.head adds
}

//go:noinline
func (c *chain) next() {
	c.head = c.head.next // chain.head removes
}

type ring struct {
	slots       []*item
	front, used int
}

//go:noinline
func (r *ring) push(i *item) {
	r.slots[(r.front+r.used)%len(r.slots)] = i // ring.slots adds
	r.used++
}

//go:noinline
func (r *ring) pop() {
	r.front = (r.front + 1) % len(r.slots) // ring.slots removes
	r.used--
}

func fillContainers() {
	d := keep(&depot{sorted: &tree.Tree[*item]{}, spare: &tree.Tree[*item]{}, ring: ring{slots: make([]*item, 2*members)}})
	for id := 0; id < members; id++ {
		d.receive(id)
	}
	if never {
		d.ship()
	}
}
