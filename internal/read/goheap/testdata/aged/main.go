// Aged is a process with a past: goroutines that can and cannot wake, members that are finished or
// dated, and waste, each beside something healthy that looks like it.
package main

import (
	"bytes"
	"container/list"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

const goroutines, members = 20, 200

//go:noinline
func sendAlone(c chan int) { c <- 1 }

//go:noinline
func selectAlone(a, b chan int) {
	select {
	case <-a:
	case b <- 1:
	}
}

//go:noinline
func receiveNil(c chan int) { <-c }

type guarded struct {
	sync.Mutex
	group sync.WaitGroup
	cond  sync.Cond
	name  *string
}

//go:noinline
func lockAlone(g *guarded) { g.Lock() }

//go:noinline
func groupAlone(g *guarded) { g.group.Wait() }

//go:noinline
func condAlone(g *guarded) {
	g.cond.L = &g.Mutex
	g.Lock()
	g.cond.Wait()
}

//go:noinline
func waitForEachOther(in, out chan int) { out <- <-in }

//go:noinline
func receiveShared(c chan int) { <-c }

//go:noinline
func lockShared(g *guarded) { g.Lock() }

//go:noinline
func lockGlobal() { globalLock.Lock() }

//go:noinline
func condShared(g *guarded) {
	g.Lock()
	g.cond.Wait()
}

//go:noinline
func selectWithTimer(c chan int) {
	select {
	case <-c:
	case <-time.After(time.Hour):
	}
}

//go:noinline
func relay(in, out chan int) { out <- <-in }

//go:noinline
func sendLater(c chan int) {
	time.Sleep(time.Hour)
	c <- 1
}

var (
	jobs                   = make(chan int)
	sharedLock, sharedCond = &guarded{}, &guarded{}
	globalLock             sync.Mutex
)

func startGoroutines() {
	sharedLock.Lock()
	globalLock.Lock()
	sharedCond.cond.L = &sharedCond.Mutex
	link := make(chan int)
	go sendLater(link)
	for range goroutines {
		go sendAlone(make(chan int))
		go selectAlone(make(chan int), make(chan int))
		go receiveNil(nil)
		locked, awaited := &guarded{}, &guarded{}
		locked.Lock()
		awaited.group.Add(1)
		go lockAlone(locked)
		go groupAlone(awaited)
		go condAlone(&guarded{})
		a, b := make(chan int), make(chan int)
		go waitForEachOther(a, b)
		go waitForEachOther(b, a)

		go receiveShared(jobs)
		go lockShared(sharedLock)
		go lockGlobal()
		go condShared(sharedCond)
		go selectWithTimer(make(chan int))
		next := make(chan int)
		go relay(link, next)
		link = next
	}
}

type session struct {
	conn net.Conn
	file *os.File
}

type event struct {
	created time.Time
	body    *[4096]byte
}

type stamped struct {
	millis int64
	body   [4096]byte
}

type named struct{ text string }

type buffered struct{ data []byte }

type app struct {
	// Three in four of hungUp have a closed socket. Each of reading has a closed file and an open socket,
	// and all of sharing have the same closed file.
	hungUp           map[int]*session
	reading, sharing []*session
	piped            []io.Closer
	// Each of these has one member for each of the last 200 minutes.
	inline []event
	linked list.List
	synced sync.Map

	cut, whole        []*named
	sliced, roomy     []*buffered
	popped, viewed    []*[4096]byte
	all               []*[4096]byte
	emptied, occupied map[int]int
	repeated          []*named

	// table is loaded at once, and paced in a loop that sleeps. Main is still in the loop that fills served.
	table, paced, served []*[4096]byte
}

var theApp *app

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (a *app) fill(i int, listener net.Listener, shared *os.File) {
	dial := func() net.Conn {
		defer func() { must(listener.Accept()).Close() }()
		return must(net.Dial("tcp", listener.Addr().String()))
	}
	if a.hungUp[i] = (&session{conn: dial()}); i%4 != 0 {
		a.hungUp[i].conn.Close()
	}
	file := must(os.Open(os.DevNull))
	file.Close()
	a.reading, a.sharing = append(a.reading, &session{dial(), file}), append(a.sharing, &session{file: shared})
	_, pipe := io.Pipe()
	pipe.Close()
	a.piped = append(a.piped, pipe)

	then := time.Now().Add(-time.Duration(i) * time.Minute)
	a.inline = append(a.inline, event{then, new([4096]byte)})
	a.linked.PushBack(&stamped{millis: then.UnixMilli()})
	a.synced.Store(i, &event{then, new([4096]byte)})

	line := fmt.Sprint(i) + strings.Repeat("x", 8000)
	a.cut = append(a.cut, &named{strings.Clone(line)[:10]})
	a.whole = append(a.whole, &named{line[:10]}, &named{line[10:]})
	a.sliced = append(a.sliced, &buffered{bytes.Clone([]byte(line))[:10]})
	a.roomy = append(a.roomy, &buffered{append(make([]byte, 0, 8192), line[:10]...)})
	a.popped, a.all = append(a.popped, new([4096]byte)), append(a.all, new([4096]byte))
	for range 10 {
		a.repeated = append(a.repeated, &named{strings.Repeat("y", 256)})
	}
}

func main() {
	syscall.RawSyscall(syscall.SYS_PRCTL, 0x59616d61, ^uintptr(0), 0) // PR_SET_PTRACER_ANY
	runtime.MemProfileRate = 16 << 10
	runtime.MemProfile(nil, false) // or the linker turns profiling off
	startGoroutines()
	a := &app{hungUp: map[int]*session{}, emptied: map[int]int{}, occupied: map[int]int{}}
	listener, shared := must(net.Listen("tcp", "127.0.0.1:0")), must(os.Open(os.DevNull))
	shared.Close()
	for i := range members {
		a.fill(i, listener, shared)
	}
	a.popped, a.viewed = a.popped[:members/4], a.all[:members/4]
	for i := range 20_000 {
		a.emptied[i], a.occupied[i] = i, i
	}
	for i := range 19_990 {
		delete(a.emptied, i)
	}
	theApp = a
	a.table = pages(a.table, 17)
	for range 2 {
		a.paced = pages(a.paced, 9)
		time.Sleep(time.Millisecond)
	}
	for {
		a.served = pages(a.served, 17)
		serve()
	}
}

// pages adds that many MiB.
func pages(to []*[4096]byte, mebibytes int) []*[4096]byte {
	for range 256 * mebibytes {
		to = append(to, new([4096]byte))
	}
	return to
}

//go:noinline
func serve() {
	for dump := make([]byte, 1<<20); bytes.Contains(dump[:runtime.Stack(dump, true)], []byte("[runnable")); {
		time.Sleep(10 * time.Millisecond)
	}
	runtime.GC()
	runtime.GC()
	fmt.Println(0)
	io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}
