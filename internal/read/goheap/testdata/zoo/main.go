// Zoo holds memory in every way that the reader must understand, prints its
// HeapAlloc and waits for the end of its input.
package main

import (
	"bytes"
	"container/list"
	"container/ring"
	"flag"
	"fmt"
	"io"
	"os"
	"reflect"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// Every collection has count members, and every member holds a blob of size bytes.
const count, size = 100, 2048

//go:noinline
func blob() []byte { return make([]byte, size) }

type item struct {
	serial int
	body   []byte
}

func newItem() *item { return &item{body: blob()} }

//go:noinline
func load() (items []*item) {
	for range count {
		items = append(items, newItem())
	}
	return items
}

func (i *item) Weigh() int { return len(i.body) }
func (i *item) handle()    { i.serial++ }
func (i item) peek() int   { return i.serial }

type weigher interface{ Weigh() int }

type box[T any] struct{ contents []T }

type link struct {
	next *link
	body []byte
}

type wide struct {
	pad  [40]int
	body []byte
}

// huge is too large for its descriptor to carry its pointer bits.
type huge struct {
	pad   [20000]uintptr
	cells [20000]*item
}

type zoo struct {
	slice    []*item
	table    map[int]*item
	small    map[string]*item
	set      map[*item]struct{}
	indirect map[int]wide
	numbers  map[int]int
	pipe     chan *item
	ticks    chan int
	gate     chan *item
	choice   chan int
	ifaces   []weigher
	anys     []any
	funcs    []func()
	methods  []func()
	values   []reflect.Value
	generic  box[*item]
	belt     *belt[*item]
	pointer  atomic.Pointer[box[item]]
	value    atomic.Value
	shared   sync.Map
	list     list.List
	ring     *ring.Ring
	buffer   bytes.Buffer
	builder  strings.Builder
	chain    *link
	moved    []*item
	wrapped  []*item
	huge     *huge
	made     any
	mapped   [4][]byte
	pool     sync.Pool
	rides    carousel
	secrets  *secrets
}

// A carousel is a ring of plain values.
type carousel struct {
	seats         []int64
	head, tail, n int
}

type secrets struct {
	text   string
	bytes  []byte
	inline [32]byte
	keyed  map[string]int
}

type literal struct {
	label   string
	entries map[int]*item
	backup  *box[item]
}

type leftover struct{ body [size]byte }

type castoff struct{ body [size]byte }

// A depot is laid out by the compiler, and the list of all pools points into it.
type depot struct {
	label string
	spare sync.Pool
	stock []*item
}

var (
	store    = &depot{label: "store"}
	world    *zoo
	loose    [][]byte
	settings = &literal{label: "settings", entries: map[int]*item{}}
	queue    list.List
	registry sync.Map
	drained  sync.Pool
	spares   = sync.Pool{New: func() any { return newItem() }}
	shards   [32]map[int][]byte
	sink     any
)

//go:noinline
func (z *zoo) fill() {
	z.table, z.set, z.indirect, z.numbers = map[int]*item{}, map[*item]struct{}{}, map[int]wide{}, map[int]int{}
	z.small = map[string]*item{"only": {body: make([]byte, count*size)}}
	z.pipe, z.ticks, z.ring, z.huge = make(chan *item, 2*count), make(chan int, 1<<15), ring.New(count), new(huge)
	z.wrapped, z.belt = make([]*item, 2*count), startBelt(newItem)
	var inline, boxed box[item]
	made := reflect.MakeSlice(reflect.SliceOf(reflect.StructOf([]reflect.StructField{{Name: "Made", Type: reflect.TypeOf(blob())}})), count, count)
	for i := range count {
		z.slice = append(z.slice, newItem())
		z.table[i], z.set[newItem()], z.indirect[i] = newItem(), struct{}{}, wide{body: blob()}
		z.pipe <- newItem()
		z.ticks <- i
		z.ifaces, z.anys = append(z.ifaces, newItem()), append(z.anys, *newItem())
		captured := newItem()
		z.funcs, z.methods = append(z.funcs, func() { captured.handle() }), append(z.methods, newItem().handle)
		z.values = append(z.values, reflect.ValueOf(newItem()))
		z.generic.contents = append(z.generic.contents, newItem())
		inline.contents, boxed.contents = append(inline.contents, *newItem()), append(boxed.contents, *newItem())
		z.shared.Store(i, newItem())
		z.list.PushBack(newItem())
		z.ring.Value, z.ring = newItem(), z.ring.Next()
		z.buffer.Write(blob())
		z.builder.Write(blob())
		z.chain = &link{next: z.chain, body: blob()}
		z.wrapped[(i+3*count/2)%len(z.wrapped)] = newItem()
		z.huge.cells[i*199] = newItem()
		made.Index(i).Field(0).SetBytes(blob())
	}
	for i := range 100 * count {
		z.numbers[i] = i
	}
	z.moved = make([]*item, count+30)[30:]
	for i := range z.moved {
		z.moved[i] = newItem()
	}
	z.rides = carousel{make([]int64, 40*count), 7, 7 + count, count}
	z.pointer.Store(&inline)
	z.value.Store(&boxed)
	z.made = made.Interface()
	mapped, _ := syscall.Mmap(-1, 0, 64<<20, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	self, _ := syscall.Open("/proc/self/exe", syscall.O_RDONLY, 0)
	file, _ := syscall.Mmap(self, 0, 1<<20, syscall.PROT_READ, syscall.MAP_SHARED)
	zeros, _ := syscall.Mmap(-1, 0, 8<<20, syscall.PROT_READ, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	z.mapped = [4][]byte{mapped[:1<<20], mapped[4096 : 1<<20], file, zeros}
}

//go:noinline
func fillGlobals() {
	for i := range count {
		loose = append(loose, blob())
		settings.entries[i] = newItem()
		store.stock = append(store.stock, newItem())
		queue.PushBack(blob())
		registry.Store(i, blob())
		if i < len(shards) {
			shards[i] = map[int][]byte{}
		}
		shards[i%len(shards)][i] = blob()
	}
	settings.backup = &box[item]{contents: make([]item, count)}
	sink = [2]any{new(literal), new(depot)} // keeps the descriptors in the binary
}

//go:noinline
func (z *zoo) send(i *item) { z.gate <- i }

//go:noinline
func (z *zoo) choose(never chan int) {
	select {
	case z.choice <- 1:
	case <-never:
	}
}

type doomed struct{ body []byte }

// giveToRuntime leaves memory that only timers and queued finalizers hold.
func giveToRuntime() {
	for range count {
		held := newItem()
		time.AfterFunc(time.Hour, func() { held.handle() })
		runtime.SetFinalizer(&doomed{body: blob()}, func(*doomed) { select {} })
	}
	runtime.GC()
}

// A clerk never leaves the stack of main.
type clerk struct {
	turns int
	inbox []*item
}

//go:noinline
func (c *clerk) file() { c.inbox = append(c.inbox, newItem()) }

// A shelf never leaves the stack of hoard, which is compiled for a shape.
type shelf[T any] struct {
	turns int
	goods []T
}

//go:noinline
func (s *shelf[T]) add(one T) { s.goods = append(s.goods, one) }

// A belt is also held by a goroutine that knows only its shape.
type belt[T any] struct{ load []T }

//go:noinline
func startBelt[T any](next func() T) *belt[T] {
	b := &belt[T]{}
	for range count {
		b.load = append(b.load, next())
	}
	go turn(b)
	return b
}

//go:noinline
func turn[T any](b *belt[T]) {
	<-forever
	b.load = nil
}

//go:noinline
func hoard[T any](next func() T) {
	var s shelf[T]
	for range count {
		s.add(next())
	}
	started <- true
	<-forever
	s.add(next())
}

var (
	started, forever = make(chan bool), make(chan bool)
	// launchers start goroutines in the ways that only newer releases have.
	launchers []func()
)

// serve keeps one variable alive and lets another die in its frame.
//
//go:noinline
func serve(step func(), secret string) {
	var onStack [32]byte
	copy(onStack[:], secret)
	dead := make([]byte, 8<<20)
	use(dead)
	var local [][]byte
	for range count {
		step()
		local = append(local, blob())
	}
	for range 2 {
		runtime.GC()
	}
	for range count {
		world.pool.Put(newItem())
		spares.Put(newItem())
	}
	spares.Put(world.slice[0]) // it is also in use
	new(sync.Pool).Put(&castoff{})
	store.spare.Put(new(int))
	drained.Put(&leftover{})
	// As a Get on another core does to the pool's older half.
	*(*uintptr)(reflect.ValueOf(&drained).Elem().FieldByName("localSize").Addr().UnsafePointer()) = 0
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	fmt.Println(stats.HeapAlloc)
	if *churning {
		go churn()
	}
	if *spinning {
		go func() {
			io.Copy(io.Discard, os.Stdin)
			os.Exit(0)
		}()
	}
	for *spinning {
		spin(3)
	}
	os.Stdin.Read(onStack[31:])
	step()
	runtime.KeepAlive(local)
}

//go:noinline
func use(b []byte) { sink = b; sink = nil }

// churn allocates and collects all the time, and keeps replacing members.
func churn() {
	for i := 0; ; i++ {
		world.slice[i%count] = newItem()
		if i%count == 0 {
			world.table = map[int]*item{}
			for j := range count {
				world.table[j] = world.slice[j]
			}
			runtime.GC()
		}
	}
}

//go:noinline
func spin(depth int) {
	if time.Now(); depth > 0 {
		spin(depth - 1)
	}
}

var (
	churning = flag.Bool("churn", false, "keep allocating")
	spinning = flag.Bool("spin", false, "keep main running")
)

// setProfileRate also uses up the distance to the next sample that each
// processor drew at the old rate, which older releases keep.
func setProfileRate(rate int) {
	runtime.MemProfileRate = rate
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	use(make([]byte, 16<<20))
}

// burst runs goroutines all at once, and waits until they have ended.
func burst(goroutines int) {
	before, gate := runtime.NumGoroutine(), make(chan int)
	for range goroutines {
		go func() { <-gate }()
	}
	for close(gate); runtime.NumGoroutine() > before+10; { // a finalizer that starts meanwhile counts too
		runtime.Gosched()
	}
}

func main() {
	rate := flag.Int("rate", 4096, "runtime.MemProfileRate")
	flag.Parse()
	setProfileRate(*rate)
	pprof.Lookup("heap").WriteTo(io.Discard, 0)
	debug.SetMemoryLimit(1 << 30)
	secret := strings.ToUpper(os.Getenv("ZOO_SECRET"))
	world = &zoo{gate: make(chan *item), choice: make(chan int)}
	world.secrets = &secrets{text: secret, bytes: []byte(secret), keyed: map[string]int{secret: 1}}
	copy(world.secrets.inline[:], secret)
	world.fill()
	fillGlobals()
	for range count {
		go world.send(newItem())
		go world.choose(make(chan int))
	}
	go hoard(newItem)
	<-started
	go stow()
	<-started
	for _, launch := range launchers {
		launch()
	}
	giveToRuntime()
	addCleanups()
	for blocked := []byte{}; bytes.Count(blocked, []byte("[chan send"))+bytes.Count(blocked, []byte("[select]")) < 2*count; {
		blocked = make([]byte, 1<<20)
		blocked = blocked[:runtime.Stack(blocked, true)]
	}
	burst(10 * count)
	c := &clerk{}
	serve(c.file, secret)
	runtime.KeepAlive(world.slice[0].peek())
}
