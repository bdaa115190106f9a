package goheap

import (
	"cmp"
	"encoding/binary"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/goheap/gobin"
	"github.com/leakhunt/leakhunt/internal/heapgraph"
	"github.com/leakhunt/leakhunt/profile"
)

// profiler is the walker's state for the heap and goroutine profiles.
type profiler struct {
	framesByCall map[gobin.Call]*profile.Frame
	groups       []profile.GoroutineGroup
	groupsByKey  map[string]int
	key          []byte

	rateBytes int64
	// sites has one entry for each stack, and siteOf that of each sample.
	sites  []profile.Site
	siteOf []int
}

func newProfiler() profiler {
	return profiler{framesByCall: map[gobin.Call]*profile.Frame{}, groupsByKey: map[string]int{}}
}

func (p *profiler) frameOf(call gobin.Call) *profile.Frame {
	f := p.framesByCall[call]
	if f == nil {
		f = &profile.Frame{Function: call.Function, File: call.File, Line: call.Line}
		p.framesByCall[call] = f
	}
	return f
}

// maxProfileFrames is the depth at which the runtime cuts its own profiles.
const maxProfileFrames = 128

// countGoroutine adds the goroutine whose frames are at hand to its group.
func (w *walker) countGoroutine(g *goroutine) {
	if g.system {
		return
	}
	frames := w.frames[:min(len(w.frames), maxProfileFrames)]
	w.key = w.key[:0]
	for _, f := range frames {
		w.key = binary.LittleEndian.AppendUint32(w.key, f.id)
	}
	i, ok := w.groupsByKey[string(w.key)]
	if !ok {
		var stack profile.Stack
		for _, f := range frames {
			for _, call := range f.calls {
				if !call.Wrapper {
					stack = append(stack, w.frameOf(call))
				}
			}
		}
		if stack == nil { // it has not started, or cannot be unwound
			stack = profile.Stack{w.frameOf(gobin.Call{Function: cmp.Or(w.entryNames[g.entry], g.name)})}
		}
		i, w.groups = len(w.groups), append(w.groups, profile.GoroutineGroup{Stack: stack, State: stateOf(stack)})
		if len(frames) > 0 {
			w.groupsByKey[string(w.key)] = i
		}
	}
	w.groups[i].Count++
	g.state = w.groups[i].State
}

// parkers are the functions by which a stack shows what it waits for. The
// runtime's numbers for the same change with every release.
var parkers = map[string]profile.State{
	"runtime.chansend": profile.StateSend, "runtime.chanrecv": profile.StateReceive,
	"runtime.selectgo": profile.StateSelect, "runtime.block": profile.StateSelect,
	"runtime.netpollblock": profile.StateIO, "time.Sleep": profile.StateSleep,
	"sync.(*Mutex).Lock": profile.StateLock, "sync.(*RWMutex).Lock": profile.StateLock, "sync.(*RWMutex).RLock": profile.StateLock,
	"sync.(*Cond).Wait": profile.StateWait, "sync.(*WaitGroup).Wait": profile.StateWait,
}

func stateOf(stack profile.Stack) profile.State {
	const maxDepth = 8 // a Mutex is six calls from gopark
	if stack[0].Function != "runtime.gopark" {
		return profile.StateOther
	}
	for _, f := range stack[:min(len(stack), maxDepth)] {
		if state, ok := parkers[f.Function]; ok {
			return state
		}
	}
	return profile.StateOther
}

func (w *walker) goroutineGroups() []profile.GoroutineGroup {
	slices.SortStableFunc(w.groups, func(a, b profile.GoroutineGroup) int { return cmp.Compare(b.Count, a.Count) })
	return w.groups
}

// sudogs yields the records of what g waits on: one, or one for each case of a select.
func (w *walker) sudogs(g *goroutine) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for s := g.waiting; s != 0 && w.spend(1) && yield(s); {
			s = w.load(s + w.layout.sudog.link.offset)
		}
	}
}

// waits lists the goroutines that are blocked on channels.
func (w *walker) waits() []heapgraph.Wait {
	l := &w.layout
	w.spent = 0
	// A select's sudog does not say which way it goes; its queue does.
	listed, sending := map[uint64]bool{}, map[uint64]bool{}
	isSending := func(sudog, channel uint64) bool {
		if !listed[channel] {
			listed[channel] = true
			for s := w.load(channel + l.channel.senders.offset); s != 0 && !sending[s]; s = w.load(s + l.sudog.next.offset) {
				sending[s] = true
			}
		}
		return sending[sudog]
	}
	var waits []heapgraph.Wait
	indexes := make(map[heapgraph.Wait]int, len(w.goroutines))
	for i := range w.goroutines {
		g := &w.goroutines[i]
		for sudog := range w.sudogs(g) {
			channel := w.load(sudog + l.sudog.channel.offset)
			s, slot := w.heap.find(channel)
			if s == nil || g.system {
				continue
			}
			wait := heapgraph.Wait{Channel: heapgraph.ObjectID(s.first + slot), Waiters: profile.Waiters{Function: g.name}}
			wait.Sending = g.state == profile.StateSend || g.state != profile.StateReceive && isSending(sudog, channel)
			at, ok := indexes[wait]
			if !ok {
				at, waits = len(waits), push(waits, wait)
				indexes[wait] = at
			}
			waits[at].Count++
		}
	}
	return waits
}

// A bucket is the runtime's record of one allocation stack and size.
type bucket struct {
	// site is -1 for a record that makes no sense.
	site      int
	sizeBytes float64
	// scale is how many objects a sample stands for.
	scale float64
}

// samples joins the sampled objects to their allocation stacks.
func (w *walker) samples() []heapgraph.Sample {
	if w.profileRate != 0 {
		w.rateBytes = int64(w.memory.peek(w.profileRate))
	}
	if w.rateBytes <= 0 {
		return nil
	}
	var samples []heapgraph.Sample
	buckets, sites := map[uint64]bucket{}, map[string]int{}
	for _, sp := range w.specials {
		s, slot := w.heap.find(sp.object)
		if sp.kind != w.binary.Profile || s == nil {
			continue
		}
		b, ok := buckets[sp.words[0]]
		if !ok {
			b = w.readBucket(sp.words[0], sites)
			buckets[sp.words[0]] = b
		}
		if b.site >= 0 && b.sizeBytes <= float64(s.slotBytes) {
			w.siteOf = append(w.siteOf, b.site)
			samples = append(samples, heapgraph.Sample{
				Object: heapgraph.ObjectID(s.first + slot), Stack: w.sites[b.site].Stack,
				Bytes: int64(b.sizeBytes * b.scale), Objects: int64(math.Round(b.scale)),
			})
		}
	}
	return samples
}

func (w *walker) readBucket(addr uint64, sites map[string]int) bucket {
	const kindWord, sizeWord, depthWord, headerWords, memoryKind, maxDepth = 2, 4, 5, 6, 1, 1 << 11
	at := func(i uint64) uint64 { return w.memory.peek(addr + i*wordSize) }
	size, depth := at(sizeWord), at(depthWord)
	if at(kindWord) != memoryKind || size == 0 || size >= maxAddress || depth > maxDepth {
		return bucket{site: -1}
	}
	b := bucket{sizeBytes: float64(size), scale: 1}
	if w.rateBytes > 1 {
		b.scale = -1 / math.Expm1(-b.sizeBytes/float64(w.rateBytes))
	}
	// The runtime's own frames are left out, as its profiles do, unless there are no others.
	first := uint64(0)
	for first < depth && w.isAllocator(at(headerWords+first)) {
		first++
	}
	if first == depth {
		first = 0
	}
	var pcs []uint64
	w.key = w.key[:0]
	for i := first; i < depth; i++ {
		pc := at(headerWords + i)
		pcs, w.key = append(pcs, pc), binary.LittleEndian.AppendUint64(w.key, pc)
	}
	var ok bool
	if b.site, ok = sites[string(w.key)]; !ok {
		b.site, w.sites = len(w.sites), append(w.sites, profile.Site{Stack: w.stackOf(pcs)})
		sites[string(w.key)] = b.site
	}
	return b
}

// callAt returns the innermost call at a return address. A bucket has an
// address for each inlined call too.
func (w *walker) callAt(pc uint64) gobin.Call {
	if f := w.binary.FuncAt(pc - 1); f.Valid() {
		return f.Calls(pc - 1)[0]
	}
	return gobin.Call{}
}

func (w *walker) isAllocator(pc uint64) bool { return gobin.InRuntime(w.callAt(pc).Function) }

func (w *walker) stackOf(pcs []uint64) profile.Stack {
	var stack profile.Stack
	for _, pc := range pcs {
		if call := w.callAt(pc); call.Function != "" && call.Function != "runtime.goexit" {
			stack = append(stack, w.frameOf(call))
		}
	}
	if stack == nil {
		stack = profile.Stack{w.frameOf(gobin.Call{Function: "runtime.mallocgc"})}
	}
	return stack
}

// heapProfile sums the samples that are reachable, or returns nil if profiling is off.
// It has no allocation totals: a bucket is found only while one of its objects
// exists, so they would fall, which reads as a restart.
func (w *walker) heapProfile(samples []heapgraph.Sample) *profile.Heap {
	if w.rateBytes <= 0 {
		return nil
	}
	for i, sample := range samples {
		if site := &w.sites[w.siteOf[i]]; sample.Reachable {
			site.Bytes += sample.Bytes
			site.Objects += sample.Objects
		}
	}
	// Stacks that differ only within a line are one site.
	heap := &profile.Heap{PeriodBytes: w.rateBytes, AfterGC: true}
	indexes := map[string]int{}
	for _, site := range w.sites {
		var key strings.Builder
		for _, f := range site.Stack {
			key.WriteString(f.Function)
			key.Write(binary.AppendUvarint([]byte{0}, uint64(f.Line)))
		}
		if i, ok := indexes[key.String()]; ok {
			heap.Sites[i].Bytes += site.Bytes
			heap.Sites[i].Objects += site.Objects
		} else {
			indexes[key.String()], heap.Sites = len(heap.Sites), append(heap.Sites, site)
		}
	}
	return heap
}
