// Shop changes one of its collections for each name that it reads, and then prints a line.
package main

import (
	"bufio"
	"container/list"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// Each collection starts with stock members. An order adds and removes some.
const stock, adds, removals = 100, 20, 7

type item struct{ serial int }

type ring struct {
	slots             []*item
	head, tail, count int
}

type sharedRing struct {
	cells []*item
	size  atomic.Int32
}

// A blindRing's tail equals its length, until something is removed.
type blindRing struct {
	places     []*item
	head, tail int
}

type link struct {
	next *link
}

type chain struct {
	first  *link
	length int
}

type shelf struct{ goods []*item }

type shop struct {
	table, replaced, threaded map[int]*item
	stack, dropped            []*item
	pipe                      chan *item
	list                      list.List
	ring                      ring
	shared                    sharedRing
	blind                     blindRing
	chain                     chain
	shelves                   []*shelf
	serial                    int
}

var world = new(shop)

func (s *shop) newItem() *item { s.serial++; return &item{s.serial} }

// pop has no stack frame.
//
//go:noinline
func (s *shop) pop() { s.stack = s.stack[:len(s.stack)-1] }

func (s *shop) insertInlined(i *item) { s.table[i.serial] = i }

//go:noinline
func (s *shop) add(name string) {
	switch i := s.newItem(); name {
	case "table":
		s.insertInlined(i)
	case "replaced":
		s.replaced[i.serial] = i
	case "threaded":
		s.threaded[i.serial] = i
	case "stack":
		s.stack = append(s.stack, i)
	case "dropped":
		s.dropped = append(s.dropped, i)
	case "pipe":
		s.pipe <- i
	case "list":
		s.list.PushBack(i)
	case "slots":
		s.ring.slots[s.ring.tail] = i
		s.ring.tail++
		s.ring.count++
	case "cells":
		s.shared.cells[s.shared.size.Add(1)-1] = i
	case "places":
		s.blind.places[s.blind.tail] = i
		s.blind.tail++
	case "first":
		s.chain.first = &link{s.chain.first}
		s.chain.length++
	case "goods":
		last := s.shelves[len(s.shelves)-1]
		last.goods = append(last.goods, i)
	}
}

//go:noinline
func (s *shop) remove(name string) {
	switch name {
	case "table":
		for key := range s.table {
			delete(s.table, key)
			break
		}
	case "stack":
		s.pop()
	case "dropped":
		s.dropped = nil
	case "pipe":
		<-s.pipe
	case "list":
		s.list.Remove(s.list.Front())
	case "slots":
		s.ring.slots[s.ring.head] = nil
		s.ring.head++
		s.ring.count--
	case "cells":
		s.shared.cells[s.shared.size.Add(-1)] = nil
	case "first":
		s.chain.first = s.chain.first.next
		s.chain.length--
	}
}

//go:noinline
func (s *shop) replace() { s.replaced = map[int]*item{} }

// onNewThreads occupies count threads until release is closed.
func onNewThreads(count int, release chan bool) {
	var started sync.WaitGroup
	for range count {
		started.Add(1)
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			started.Done()
			<-release
		}()
	}
	started.Wait()
}

func main() {
	s := world
	s.table, s.replaced, s.threaded = map[int]*item{}, map[int]*item{}, map[int]*item{}
	s.pipe = make(chan *item, 10*stock)
	s.ring.slots, s.shared.cells, s.blind.places = make([]*item, 10*stock), make([]*item, 10*stock), make([]*item, 10*stock)
	for range 9 { // these are longer than the one that grows
		s.shelves = append(s.shelves, &shelf{})
		for range 3 * stock {
			s.add("goods")
		}
	}
	s.shelves = append(s.shelves, &shelf{})
	var onStack []*item
	for range stock {
		for _, name := range []string{"table", "replaced", "threaded", "stack", "dropped", "pipe", "list", "slots", "cells", "places", "first", "goods"} {
			s.add(name)
		}
		onStack = append(onStack, s.newItem())
	}
	// With spare threads, the runtime starts none in the middle of a trace.
	spare := make(chan bool)
	onNewThreads(6, spare)
	close(spare)
	time.Sleep(10 * time.Millisecond)

	fmt.Println("ready")
	for input := bufio.NewScanner(os.Stdin); input.Scan(); fmt.Println("done") {
		switch name := input.Text(); name {
		case "replace":
			s.replace()
		case "fill":
			for range adds {
				s.add("dropped")
			}
		case "threads": // the next order runs on a thread that is new
			onNewThreads(20, make(chan bool))
		default:
			for range adds {
				s.add(name)
			}
			for range removals {
				s.remove(name)
			}
		}
	}
	runtime.KeepAlive(onStack)
}
