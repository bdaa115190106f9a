package leaktest

import (
	"container/list"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

const hasGraphs = runtime.GOOS == "linux" && runtime.GOARCH == "amd64"

// A listener is a test that only hears what it is told.
type listener struct {
	testing.TB
	failure, log string
}

func (l *listener) Error(args ...any)                 { l.failure += fmt.Sprint(args...) }
func (l *listener) Errorf(format string, args ...any) { l.failure += fmt.Sprintf(format, args...) }
func (l *listener) Log(args ...any)                   { l.log += fmt.Sprint(args...) }

func failureOf(t *testing.T, op func(), options ...Option) string {
	l := &listener{TB: t}
	Check(l, op, options...)
	t.Log(l.failure)
	return l.failure
}

func withoutGraph(s *settings) { s.noGraph = true }

type bus struct {
	handlers []func() int
	seen     map[int]int
	journal  []byte
	audit    [][]byte
}

type link struct {
	next *link
	_    int
}

//go:noinline
func newBus() *bus { return &bus{seen: map[int]int{}} }

func (b *bus) subscribe() {
	state := new([176]byte)
	b.handlers = append(b.handlers, func() int { return int(state[0]) })
}

func (b *bus) remember() { b.seen[len(b.seen)] = 1 }
func (b *bus) write()    { b.journal = append(b.journal, make([]byte, 50)...) }
func (b *bus) record()   { b.audit = append(b.audit, make([]byte, 1024)) }

func wantText(t *testing.T, got string, want ...string) {
	t.Helper()
	for _, pattern := range want {
		if !regexp.MustCompile(pattern).MatchString(got) {
			t.Errorf("no %q in the failure", pattern)
		}
	}
}

func TestALeakFailsWithItsSizeAndHolder(t *testing.T) {
	if testing.Short() {
		t.Skip("a check takes seconds")
	}
	if !hasGraphs {
		t.Skip("needs heap graphs")
	}
	t.Run("handlers", func(t *testing.T) {
		wantText(t, failureOf(t, newBus().subscribe),
			`^leak: (19|20)\d B a call, held by leaktest.bus.handlers\n`, `retained-listener`, `allocated .*subscribe leaktest_test.go:\d+`)
	})
	t.Run("50 bytes in the fewest calls", func(t *testing.T) {
		wantText(t, failureOf(t, newBus().write, Calls(enoughCalls)), `^leak: [3-7]\d B a call, held by leaktest.bus.journal\n`)
	})
	t.Run("50 bytes over several fields", func(t *testing.T) {
		var lists struct{ a, b, c, d *link }
		wantText(t, failureOf(t, func() {
			lists.a, lists.b, lists.c, lists.d = &link{next: lists.a}, &link{next: lists.b}, &link{next: lists.c}, &link{next: lists.d}
		}, Calls(1024)), `^leak: `)
	})
	t.Run("contexts", func(t *testing.T) {
		parent, cancel := context.WithCancel(t.Context())
		defer cancel()
		forget := func(context.Context, context.CancelFunc) {}
		wantText(t, failureOf(t, func() { forget(context.WithCancel(parent)) }), `held by context.cancelCtx.children\n`)
	})
	t.Run("a map of numbers", func(t *testing.T) {
		wantText(t, failureOf(t, newBus().remember), `held by leaktest.bus.seen\n`)
	})
}

func TestGoroutinesThatStayFailWithOrWithoutAGraph(t *testing.T) {
	if testing.Short() {
		t.Skip("a check takes seconds")
	}
	for _, options := range [][]Option{nil, {withoutGraph}} {
		var all sync.WaitGroup
		stop := make(chan struct{})
		wantText(t, failureOf(t, func() { all.Add(1); go waitFor(stop, &all) }, options...), `held by leaktest.waitFor\n`, `goroutine-leak`)
		close(stop)
		all.Wait()
	}
}

func waitFor(stop chan struct{}, all *sync.WaitGroup) {
	<-stop
	all.Done()
}

func TestWithoutAGraphCountsAndProfilesNameTheLine(t *testing.T) {
	usual := runtime.MemProfileRate
	wantText(t, failureOf(t, newBus().subscribe, withoutGraph), `^leak: [12]\d\d B a call\n`, `allocated .*subscribe`, `no heap graph`)
	wantText(t, failureOf(t, newBus().write, withoutGraph, Calls(enoughCalls)), `^leak: [3-7]\d B a call`, `leaktest.\(\*bus\).write`)
	if runtime.MemProfileRate != usual {
		t.Errorf("the profile's rate was left at %d", runtime.MemProfileRate)
	}
}

func TestOptionsAcceptKnownGrowthAndNoOther(t *testing.T) {
	if testing.Short() {
		t.Skip("a check takes seconds")
	}
	few := Calls(enoughCalls)
	both := func() func() {
		b := newBus()
		return func() { b.record(); b.subscribe() }
	}
	for name, c := range map[string]struct {
		op      func()
		options []Option
		want    string
	}{
		"ignored":                  {newBus().record, []Option{Ignore("*.record")}, `^$`},
		"ignored, without a graph": {newBus().record, []Option{Ignore("*.record"), withoutGraph}, `^$`},
		"another beside it":        {both(), []Option{Ignore("*.record")}, `allocated .*subscribe`},
		"allowed":                  {newBus().subscribe, []Option{Allow(250)}, `^$`},
		"more than allowed":        {newBus().subscribe, []Option{Allow(100)}, `^leak: `},
		"a cache that is filled":   {cacheOf(50_000), []Option{Warmup(50_000)}, `^$`},
	} {
		t.Run(name, func(t *testing.T) { wantText(t, failureOf(t, c.op, append(c.options, few)...), c.want) })
	}
}

func cacheOf(entries int) func() {
	cache, next := map[int][]byte{}, 0
	return func() {
		cache[next] = make([]byte, 100)
		delete(cache, next-entries)
		next++
	}
}

// healthy has operations that keep nothing, in all the ways that could look as if they did.
var healthy = map[string]func(*testing.T) func(){
	"nothing": func(*testing.T) func() { return func() {} },
	"garbage": func(*testing.T) func() {
		return func() { _, _ = json.Marshal(map[string]string{"key": strings.Repeat("x", 500)}) }
	},
	"a cache that fills": func(*testing.T) func() { return cacheOf(1000) },
	"a large first call": func(*testing.T) func() {
		table := sync.OnceValue(func() []byte { return make([]byte, 8<<20) })
		return func() { table()[0]++ }
	},
	"a pool": func(*testing.T) func() {
		var pool sync.Pool
		return func() { pool.Put(new([256]byte)) }
	},
	"finalizers": func(*testing.T) func() {
		return func() { runtime.SetFinalizer(new([256]byte), func(*[256]byte) {}) }
	},
	"goroutines that end soon": func(*testing.T) func() {
		return func() { go time.Sleep(20 * time.Millisecond) }
	},
	"timers that are stopped": func(t *testing.T) func() {
		return func() {
			_, cancel := context.WithTimeout(t.Context(), time.Hour)
			cancel()
		}
	},
	"timers that fire soon": func(*testing.T) func() {
		return func() {
			state := new([256]byte)
			time.AfterFunc(20*time.Millisecond, func() { state[0]++ })
		}
	},
	"requests": func(t *testing.T) func() {
		server := httptest.NewServer(http.NotFoundHandler())
		t.Cleanup(server.Close)
		return func() {
			response, err := server.Client().Get(server.URL)
			if err != nil {
				t.Fatal(err)
			}
			_, _ = io.Copy(io.Discard, response.Body)
			response.Body.Close()
		}
	},
}

// With -count 20 this makes 200 checks.
func TestHealthyOperationsPass(t *testing.T) {
	if testing.Short() {
		t.Skip("a check takes seconds")
	}
	for name, newOp := range healthy {
		t.Run(name, func(t *testing.T) { Check(t, newOp(t)) })
	}
}

func TestSmallAndRareLeaksFail(t *testing.T) {
	if testing.Short() {
		t.Skip("a check takes seconds")
	}
	var numbers []int64
	wantText(t, failureOf(t, func() { numbers = append(numbers, 1) }), `^leak: (\d|1\d) B a call`)
	for _, leak := range []func(*bus){(*bus).record, (*bus).remember} {
		b, calls := newBus(), 0
		wantText(t, failureOf(t, func() {
			if calls++; calls%100 == 0 {
				leak(b)
			}
		}), `^leak: `)
	}
}

func TestADescriptorACallFailsAlsoIfACollectionWouldCloseIt(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("descriptors are not counted")
	}
	var kept []*os.File
	open := func() *os.File {
		file, err := os.Open(os.DevNull)
		if err != nil {
			t.Fatal(err)
		}
		return file
	}
	wantText(t, failureOf(t, func() { kept = append(kept, open()) }), `^leak: \d+ descriptors`)
	for _, file := range kept {
		file.Close()
	}
	wantText(t, failureOf(t, func() { open() }), `^leak: \d+ descriptors`)
	wantText(t, failureOf(t, func() { open() }, Ignore("descriptors"), Calls(256)), `^$`)
	wantText(t, failureOf(t, func() { open().Close() }, Calls(256)), `^$`)
}

type lru struct {
	capacity int
	order    *list.List
	items    map[int]*list.Element
	// forgetful leaves what it evicts in the map.
	forgetful bool
}

type lruEntry struct {
	key   int
	value []byte
}

//go:noinline
func newLRU(capacity int) *lru {
	return &lru{capacity: capacity, order: list.New(), items: map[int]*list.Element{}}
}

//go:noinline
func (c *lru) put(key int) {
	if e, ok := c.items[key]; ok {
		c.order.MoveToFront(e)
		return
	}
	c.items[key] = c.order.PushFront(&lruEntry{key, make([]byte, 100)})
	if c.order.Len() > c.capacity {
		oldest := c.order.Back()
		if c.order.Remove(oldest); !c.forgetful {
			delete(c.items, oldest.Value.(*lruEntry).key)
		}
	}
}

func TestAnLRUThatIsStillFillingPassesAndHidesNoLeak(t *testing.T) {
	if testing.Short() || !hasGraphs {
		t.Skip("needs heap graphs, which take seconds")
	}
	filling := func(c *lru, beside func()) func() {
		key := 0
		return func() { key++; c.put(key); beside() }
	}
	l := &listener{TB: t}
	if Check(l, filling(newLRU(200_000), func() {})); l.failure != "" || !strings.Contains(l.log, "was still filling") {
		t.Errorf("failure %q, log %q", l.failure, l.log)
	}
	wantText(t, failureOf(t, filling(newLRU(50_000), func() {})), `^$`) // it fills while it is examined
	wantText(t, failureOf(t, filling(newLRU(200_000), newBus().write)), `^leak: .* held by leaktest.bus.journal`)
	broken := newLRU(1000)
	broken.forgetful = true
	wantText(t, failureOf(t, filling(broken, func() {})), `^leak: .* held by leaktest.lru.items`)
}

func TestTooFewCallsSayWhatTheyCouldMiss(t *testing.T) {
	l, calls := &listener{TB: t}, 0
	Check(l, func() { calls++ }, Calls(64))
	if l.failure != "" || !strings.Contains(l.log, "a leak under 682 B a call would not show") || calls != 65 {
		t.Errorf("after %d calls: %q, %q", calls, l.failure, l.log)
	}
}

func TestItImportsNoTerminalOrPrometheusLibrary(t *testing.T) {
	// An allow-list, so that a new library of either sort cannot slip past under another name.
	allowed := regexp.MustCompile(`^(github.com/(leakhunt/leakhunt|google/pprof|klauspost/compress|gofrs/flock)|` +
		`golang.org/x/(arch|sync|sys|text)|gonum.org/v1/gonum|google.golang.org/protobuf)$`)
	for _, system := range []string{"linux", "darwin", "windows"} {
		list := exec.Command("go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", ".")
		list.Env = append(list.Environ(), "GOOS="+system, "GOARCH=amd64")
		modules, err := list.Output()
		if err != nil || !strings.Contains(string(modules), "gonum") {
			t.Fatalf("go list: %v\n%s", err, modules)
		}
		for module := range strings.FieldsSeq(string(modules)) {
			if !allowed.MatchString(module) {
				t.Errorf("on %s it imports %s", system, module)
			}
		}
	}
}
