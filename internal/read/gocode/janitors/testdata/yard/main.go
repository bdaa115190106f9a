// Yard fills maps that are emptied in different ways, and waits for its input to close.
// Each has a length of its own, by which the test knows it in a stripped build too. No
// timer that the test reads falls due while it runs.
package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
	"time"
)

// never is false, but the compiler cannot tell, so it keeps the code behind it.
var never = os.Getenv("YARD_NEVER") != ""

type item struct {
	expires time.Time
	body    []byte
}

func newItem(expires time.Time) *item { return &item{expires, make([]byte, 400)} }

// A cache's janitor reaches the remover through an interface.
type cache struct{ items map[int]*item }

type sweeper interface{ sweep(now time.Time) }

//go:noinline
func newCache(n int) *cache {
	c := &cache{map[int]*item{}}
	for i := range n {
		c.put(i)
	}
	return c
}

//go:noinline
func (c *cache) put(key int) { c.items[key] = newItem(time.Now().Add(3 * time.Hour)) }

//go:noinline
func (c *cache) sweep(now time.Time) {
	for key, it := range c.items {
		if it.expires.Before(now) {
			delete(c.items, key)
		}
	}
}

//go:noinline
func tick(s sweeper) {
	for now := range time.NewTicker(time.Hour).C {
		s.sweep(now)
	}
}

type napper struct{ items map[int]*item }

//go:noinline
func (n *napper) run() {
	for {
		time.Sleep(2 * time.Hour)
		clear(n.items)
	}
}

type forgotten struct{ items map[int]*item }

//go:noinline
func (f *forgotten) run() {
	for range time.NewTicker(time.Hour).C {
		clear(f.items)
	}
}

type leases struct{ items map[int]*item }

//go:noinline
func (l *leases) grant(key int) {
	l.items[key] = newItem(time.Time{})
	time.AfterFunc(4*time.Hour, func() { delete(l.items, key) })
}

type alarmed struct{ items map[int]*item }

//go:noinline
func (a *alarmed) expire() { clear(a.items) }

type jammed struct {
	mu    sync.Mutex
	items map[int]*item
}

//go:noinline
func (j *jammed) run() {
	for range time.NewTicker(time.Millisecond).C {
		j.mu.Lock()
		clear(j.items)
		j.mu.Unlock()
	}
}

type evicting struct{ items map[int]*item }

//go:noinline
func (e *evicting) put(key int) {
	if e.items[key] = newItem(time.Time{}); never {
		e.evict(key)
	}
}

//go:noinline
func (e *evicting) evict(key int) { delete(e.items, key) }

// A safe's ticker reaches its removers only by a reload or a shutdown.
type safe struct{ items map[int]*item }

//go:noinline
func (v *safe) Stop() { clear(v.items) }

//go:noinline
func (v *safe) drop() { delete(v.items, 0) }

//go:noinline
func (v *safe) reloadAll() { v.drop() }

//go:noinline
func (v *safe) run() {
	for range time.NewTicker(time.Hour).C {
		v.reloadAll()
		v.Stop()
	}
}

// A ticket has a timer of its own.
type ticket struct{ timer *time.Timer }

type booth struct{ tickets map[int]*ticket }

//go:noinline
func (b *booth) issue(key int) { b.tickets[key] = &ticket{time.AfterFunc(100*time.Hour, func() {})} }

//go:noinline
func newBooth(n int) *booth {
	b := &booth{map[int]*ticket{}}
	for i := range n {
		b.issue(i)
	}
	return b
}

//go:noinline
func (b *booth) run() {
	for range time.NewTicker(time.Hour).C {
		delete(b.tickets, 0)
	}
}

//go:noinline
func await(ctx context.Context) { <-ctx.Done() }

//go:noinline
func hang(c chan int) { <-c }

type yard struct {
	served, neglected *cache
	napper            *napper
	forgotten         *forgotten
	leases            *leases
	jammed            *jammed
	evicting          *evicting
	alarmed           *alarmed
	safe              *safe
	booth             *booth
	cancel            func()
}

var theYard *yard

//go:noinline
func filled(n int) map[int]*item {
	items := map[int]*item{}
	for i := range n {
		items[i] = newItem(time.Time{})
	}
	return items
}

//go:noinline
func build() {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Hour)
	y := &yard{
		newCache(301), newCache(302), &napper{filled(303)}, &forgotten{filled(304)},
		&leases{filled(0)}, &jammed{items: filled(306)}, &evicting{filled(0)}, &alarmed{filled(308)},
		&safe{filled(309)}, newBooth(310), cancel,
	}
	theYard = y
	go tick(y.served)
	go y.napper.run()
	go y.safe.run()
	go y.booth.run()
	if never {
		go y.forgotten.run()
	}
	for i := range 305 {
		y.leases.grant(i)
	}
	time.AfterFunc(6*time.Hour, y.alarmed.expire)
	y.jammed.mu.Lock()
	go y.jammed.run()
	for i := range 307 {
		y.evicting.put(i)
	}
	for range 20 {
		go await(ctx)
		go hang(make(chan int))
	}
}

// settle returns once every other goroutine has come to the wait at which it stays.
func settle() {
	for dump := make([]byte, 1<<20); ; time.Sleep(time.Millisecond) {
		all := dump[:runtime.Stack(dump, true)]
		count := func(state string) int { return bytes.Count(all, []byte(" ["+state)) }
		if count("sync.Mutex.Lock") == 1 && count("sleep") == 1 && count("chan receive") == 43 {
			return
		}
	}
}

func main() {
	build()
	settle()
	fmt.Println("ready")
	_, _ = io.Copy(io.Discard, os.Stdin)
	runtime.KeepAlive(theYard)
}
