// Package trace watches a running process grow. A watchpoint on a collection's length
// says who adds and who removes, and page faults say who touches new native memory.
//
// A [Tracer] works between snapshots, in sessions. A session counts only the time in
// which every thread was covered and nothing was missed; a new thread, a collection
// that moves, or a spent credit ends it.
package trace

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/locate"
	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/read/trace/perf"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	// tick is how often samples are fetched and credits renewed. With a credit of 128
	// it follows 2,500 writes a second on one thread without a gap.
	tick = 25 * time.Millisecond
	// debugRegisters is how many addresses a thread can have watched.
	debugRegisters = 4
	// maxWatches leaves the first focus room for a second word.
	maxWatches = 3
	// maxThreads bounds the descriptors and the locked memory of a trace.
	maxThreads = 512
)

// ErrNotPermitted is wrapped by the error of [Tracer.Collect] when the kernel refuses to trace.
var ErrNotPermitted = perf.ErrNotPermitted

// A Tracer traces one process. Its methods may be called concurrently.
type Tracer struct {
	target
	mu sync.Mutex
	// watches is indexed by a focus's rank. The allowance of hits stays with the
	// rank, so that a change of focus does not earn new hits.
	watches [maxWatches]watch
	faults  faults
	// seconds is the allowance of time. A thread with a probe pays a little at each
	// context switch, hit or no hit.
	seconds allowance
	// failure is the latest reason why a session could not begin.
	failure error
	// running is set while the goroutine that ticks is there.
	running, closed bool
}

// A target is the process, with what is known of its code.
type target struct {
	process *proc.Process
	code    *goCode
}

// New returns a tracer that does nothing until Follow is called. For a process that
// is not Go the binary is nil, and only native memory can be traced.
func New(process *proc.Process, binary *gobin.Binary) *Tracer {
	t := &Tracer{target: target{process, newGoCode(binary)}, seconds: newAllowance(burstSeconds, secondsPerSecond)}
	for rank := range t.watches {
		t.watches[rank] = newWatch(t.target, rank)
	}
	t.faults = newFaults(t.target)
	return t
}

// Follow says what to trace from now on: collections as a snapshot has just found them,
// most important first, and perhaps native memory. What was being traced and still is
// goes on without a gap. Call Collect first, or what was seen of the rest is lost.
func (t *Tracer) Follow(found []locate.Found, native bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return
	}
	found = slices.DeleteFunc(slices.Clone(found), func(f locate.Found) bool { return !slices.ContainsFunc(f.Instances, hasLengthWord) })
	registers := debugRegisters
	// Faults in Go need no registers, so until one is seen in C the foci come first.
	t.faults.hasRegisters = native && (t.faults.sawC || len(found) <= debugRegisters-faultRegisters)
	if t.faults.hasRegisters {
		registers -= faultRegisters
	}
	found = found[:min(len(found), maxWatches, registers)]
	for rank := range t.watches {
		if rank < len(found) {
			// Each later focus is left one register.
			registers -= t.watches[rank].follow(found[rank], registers-(len(found)-1-rank))
		} else {
			t.watches[rank].forget()
		}
	}
	t.faults.follow(native)
	if t.isWanted() && !t.running {
		t.running = true
		go t.run()
	}
}

func hasLengthWord(in locate.Instance) bool { return in.LengthAddress != 0 }

// Collect returns what was seen since the last call. Faults in the managed heap, which
// is where heap says, are left out. The error says why something could not be traced.
func (t *Tracer) Collect(heap []addrspace.Range) ([]snapshot.Trace, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var traces []snapshot.Trace
	for i := range t.watches {
		if trace, ok := t.watches[i].collect(); ok {
			traces = append(traces, trace)
		}
	}
	if trace, ok := t.faults.collect(heap); ok {
		traces = append(traces, trace)
	}
	return traces, t.failure
}

// Close ends all tracing.
func (t *Tracer) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	t.stop()
}

func (t *Tracer) stop() {
	for i := range t.watches {
		t.watches[i].forget()
	}
	t.faults.follow(false)
}

func (t *Tracer) isWanted() bool {
	return t.faults.wanted || slices.ContainsFunc(t.watches[:], func(w watch) bool { return len(w.words) > 0 })
}

func (t *Tracer) run() {
	for t.step() {
		time.Sleep(tick)
	}
}

// step fetches what was seen, begins the sessions that are due, and reports whether
// to go on.
func (t *Tracer) step() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := perf.Now() // first: a thread that is not listed below started after it
	tids, err := t.process.ThreadIDs()
	switch {
	case err != nil: // the process has ended, which the next snapshot will say
		t.stop()
	case len(tids) > maxThreads:
		t.failure = fmt.Errorf("the process has more than %d threads", maxThreads)
		t.stop()
	case !t.seconds.isLeft(now):
		t.stop()
	default:
		t.seconds.spend(tick.Seconds())
		for i := range t.watches {
			t.failure = cmp.Or(t.watches[i].step(now, tids), t.failure)
		}
		t.failure = cmp.Or(t.faults.step(now, tids), t.failure)
	}
	t.running = t.isWanted()
	return t.running
}
