package snapfile

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	runtimepprof "runtime/pprof"
	"strings"
	"sync"
	"testing"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// randomProfile has inlined calls, sparse ids, labels and repeated stacks.
func randomProfile(seed uint64, samples, functions int) *pprof.Profile {
	r := rand.New(rand.NewPCG(seed, 1))
	p := buildProfile(goColumns)
	for i := range functions {
		p.Function = append(p.Function, &pprof.Function{ID: uint64(3*i + 1), Name: fmt.Sprint("app.f", i), Filename: fmt.Sprint(i%7, ".go")})
	}
	for i := range functions {
		location := &pprof.Location{ID: uint64(1 + i + i%2<<40), Address: uint64(4096 + i)}
		for range r.IntN(3) {
			location.Line = append(location.Line, pprof.Line{Function: p.Function[r.IntN(functions)], Line: r.Int64N(3)})
		}
		p.Location = append(p.Location, location)
	}
	for range samples {
		size := r.Int64N(1 << 30)
		sample := &pprof.Sample{Value: []int64{9, 2 * size, 3, size}, NumLabel: map[string][]int64{"bytes": {size}}}
		for range r.IntN(5) {
			sample.Location = append(sample.Location, p.Location[r.IntN(functions)])
		}
		p.Sample = append(p.Sample, sample)
	}
	return p
}

func referenceBytesByStack(t *testing.T, data []byte) map[string]int64 {
	p, err := pprof.ParseData(data)
	must(t, err)
	sums := map[string]int64{}
	for _, sample := range p.Sample {
		var stack snapshot.Stack
		for _, location := range sample.Location {
			for _, line := range location.Line {
				stack = append(stack, &snapshot.Frame{Function: line.Function.Name, File: line.Function.Filename, Line: int(line.Line)})
			}
			if len(location.Line) == 0 {
				stack = append(stack, &snapshot.Frame{Function: fmt.Sprintf("%#x", location.Address)})
			}
		}
		sums[stackText(stack)] += sample.Value[len(sample.Value)-1]
	}
	return sums
}

func TestProtobufIsReadAsPprofReadsIt(t *testing.T) {
	for seed := range uint64(20) {
		data := encoded(randomProfile(seed, 300, 12))
		heap, want := mustRead(t, data).Heap, referenceBytesByStack(t, data)
		wantEqual(t, bytesByStack(heap), want)
		wantEqual(t, len(heap.Sites), len(want))
	}
}

func ownProfile(t *testing.T, name string, debug int) []byte {
	var out bytes.Buffer
	must(t, runtimepprof.Lookup(name).WriteTo(&out, debug))
	return out.Bytes()
}

var held []byte

//go:noinline
func holdMemory() { held = make([]byte, 32<<20) }

func TestTheRuntimesHeapProfileIsReadInBothForms(t *testing.T) {
	holdMemory()
	defer func() { held = nil }()
	runtime.GC()
	runtime.GC()
	for debug := range 2 {
		data := ownProfile(t, "heap", debug)
		s := mustRead(t, data)
		var found, total int64
		for _, site := range s.Heap.Sites {
			if strings.Contains(stackText(site.Stack), ".holdMemory ") {
				found += site.Bytes
			}
		}
		for _, n := range referenceBytesByStack(t, data) {
			total += n
		}
		wantEqual(t, found, 32<<20)
		wantEqual(t, s.Heap.InUseBytes(), total)
		wantEqual(t, s.Heap.PeriodBytes, int64(runtime.MemProfileRate))
		wantEqual(t, s.Heap.Delta, false)
		wantEqual(t, s.Time.IsZero(), debug == 1)
		wantEqual(t, s.Memory.HeapAllocBytes >= 32<<20, debug == 1)
		wantEqual(t, s.Notes, nil)
	}
}

//go:noinline
func parked(wait func()) { wait() }

func TestTheRuntimesGoroutineProfileIsReadInAllForms(t *testing.T) {
	var lock sync.Mutex
	var group, running sync.WaitGroup
	send, stop := make(chan int), make(chan int)
	lock.Lock()
	group.Add(1)
	for _, wait := range []func(){
		func() { send <- 1 }, func() { <-stop }, func() { <-stop }, group.Wait,
		func() { lock.Lock(); defer lock.Unlock() },
		func() {
			select {
			case <-stop:
			case <-make(chan int):
			}
		},
	} {
		running.Go(func() { parked(wait) })
	}
	defer func() { <-send; close(stop); lock.Unlock(); group.Done(); running.Wait() }()

	all := map[snapshot.State]int64{snapshot.StateSend: 1, snapshot.StateReceive: 2, snapshot.StateSelect: 1, snapshot.StateLock: 1, snapshot.StateWait: 1}
	// debug=1 hides the runtime's frames, and with them the channel states.
	for debug, want := range []map[snapshot.State]int64{all, {snapshot.StateOther: 4, snapshot.StateLock: 1, snapshot.StateWait: 1}, all} {
		var got map[snapshot.State]int64
		for try := 0; try < 500 && !maps.Equal(got, want); try++ {
			time.Sleep(10 * time.Millisecond)
			got = map[snapshot.State]int64{}
			for _, g := range mustRead(t, ownProfile(t, "goroutine", debug)).Goroutines {
				if strings.Contains(stackText(g.Stack), ".parked ") {
					got[g.State] += g.Count
				}
			}
		}
		wantEqual(t, got, want)
	}
}

func TestColumnsAreChosenByName(t *testing.T) {
	for columns, want := range map[string]int64{
		"objects/count space/bytes":                    7,
		"inuse_space/bytes alloc_space/bytes":          2,
		"inuse-objects/count inuse-space/bytes":        7,
		"heap-live-samples/count heap-live-size/bytes": 7,
		"cpu/nanoseconds inuse_space/kilobytes":        7 << 10,
	} {
		wantEqual(t, mustRead(t, encoded(buildProfile(columns, []int64{2, 7}))).Heap.InUseBytes(), want)
	}
}

func TestAFunctionMayHaveIDZero(t *testing.T) {
	p := buildProfile("inuse_space/bytes", []int64{5})
	p.Function[0].ID = 0
	wantEqual(t, bytesByStack(mustRead(t, encoded(p)).Heap), map[string]int64{"app.f0 app.go:1": 5})
}

func TestFunctionsWithoutIDsAreFoundByPosition(t *testing.T) {
	p := buildProfile("inuse_space/bytes", []int64{5}, []int64{7})
	// The locations keep pointing at ids 1 and 2.
	p.Function = []*pprof.Function{{Name: "App!Cart.Add"}, {Name: "App!Cart.Load"}}
	wantEqual(t, bytesByStack(mustRead(t, encoded(p)).Heap), map[string]int64{"App!Cart.Add :1": 5, "App!Cart.Load :1": 7})
}

func TestAGoroutineLeakProfileFillsLeakedGoroutines(t *testing.T) {
	for _, s := range []*snapshot.Snapshot{
		mustRead(t, encoded(buildProfile("goroutineleak/count", []int64{2}))),
		mustRead(t, strings.Replace(goroutineCountText, "goroutine", "goroutineleak", 1)),
	} {
		wantEqual(t, s.Goroutines, nil)
		wantEqual(t, s.LeakedGoroutines[0].Count, 2)
	}
}

func TestTheTargetComesFromTheFirstMapping(t *testing.T) {
	for file, want := range map[string]snapshot.Target{
		"/app/server (deleted)": {Program: "server", BuildID: "ab12"},
		`C:\app\server.exe`:     {Program: "server.exe", BuildID: "ab12"},
		"/lib/libc.so.6":        {},
		"[vdso]":                {},
	} {
		p := buildProfile("inuse_space/bytes", []int64{5})
		p.Mapping = []*pprof.Mapping{{ID: 1, File: file, BuildID: "ab12"}, {ID: 2, File: "/other"}}
		wantEqual(t, mustRead(t, encoded(p)).Target, want)
	}
}

func TestOnlyADifferenceInUseIsADelta(t *testing.T) {
	for name, c := range map[string]struct {
		values    []int64
		duration  time.Duration
		delta     bool
		allocated int64
	}{
		"plain":                       {[]int64{9, 900, 1, 100}, 0, false, 900},
		"negative":                    {[]int64{9, 900, -1, -100}, 0, true, 0},
		"seconds=30, all growing":     {[]int64{9, 900, 1, 100}, 30 * time.Second, true, 0},
		"only allocations subtracted": {[]int64{0, 0, 1, 100}, time.Minute, false, 0},
	} {
		t.Run(name, func(t *testing.T) {
			p := buildProfile(goColumns, c.values)
			p.DurationNanos = c.duration.Nanoseconds()
			heap := mustRead(t, encoded(p)).Heap
			wantEqual(t, heap.Delta, c.delta)
			wantEqual(t, heap.InUseBytes(), c.values[3])
			wantEqual(t, heap.Sites[0].AllocatedBytes, c.allocated)
		})
	}
}

func TestOneDecodersSnapshotsShareTheirStacks(t *testing.T) {
	d := NewDecoder(Limits{})
	var read [2]*snapshot.Snapshot
	var group sync.WaitGroup
	for i := range read {
		group.Go(func() { read[i], _ = d.Read(strings.NewReader(goHeapText), "in") })
	}
	group.Wait()
	if &read[0].Heap.Sites[0].Stack[0] != &read[1].Heap.Sites[0].Stack[0] {
		t.Error("the same stack is stored twice")
	}
}

func TestDropFramesIsObeyed(t *testing.T) {
	p := buildProfile("inuse_space/bytes", []int64{5}, []int64{7})
	p.Sample[0].Location = p.Location
	p.DropFrames = `app\.f0`
	wantEqual(t, bytesByStack(mustRead(t, encoded(p)).Heap), map[string]int64{"app.f1 app.go:1": 12})
	p.DropFrames = `(`
	wantEqual(t, mustRead(t, encoded(p)).Notes[0].Code, "drop-frames")
}
