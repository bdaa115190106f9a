package trace

import (
	"slices"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/trace/native"
	"github.com/leakhunt/leakhunt/internal/read/trace/perf"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	pageBytes = 4096
	// faultRegisters are the debug registers for faults in C: one for callers, and one for keepers.
	faultRegisters = 2
	// faultStackBytes of stack reach from malloc to Go in SQLite and RocksDB, with room to spare.
	faultStackBytes = 8 << 10
	// The buffers take 4 MiB, unless there are very many threads.
	faultBufferBytes, minFaultBufferBytes, maxFaultBufferBytes = 4 << 20, 16 << 10, 512 << 10
	// When faults come too fast, only every fourth is sampled from then on, and so on
	// up to one for each 4 MiB. That is undone when a snapshot finds fewer than fewTouches.
	periodStep, maxPeriod, fewTouches = 4, 1024, 16
	// settleTime is how long a page must stay to count. Scratch memory is gone by then.
	settleTime = perf.Time(500 * time.Millisecond)
)

// faults traces who first touches the pages outside the managed heap.
type faults struct {
	target
	samples allowance
	wanted  bool
	// sawC is set once a fault was in C, and hasRegisters while it may use faultRegisters.
	sawC, hasRegisters bool
	// period is how many faults there are to a sample.
	period  uint64
	session session
	since   perf.Time

	code    *native.Code
	callers callers
	keepers keepers
	// touches has the latest fault of each page, and intervals the times that were
	// covered. Both are kept until settleTime has passed.
	touches   map[uint64]touch
	intervals []interval
}

// A touch is a sampled fault.
type touch struct {
	time perf.Time
	// pages is how many faults it stands for.
	pages int64
	stack snapshot.Stack
	isInC bool
	// entry is set if the stack is C's, and the Go code that called it is still to be added.
	entry entry
}

// An interval is a time in which no sample of a fault was lost.
type interval struct {
	from, until perf.Time
	cutOff      bool
}

func newFaults(t target) faults {
	return faults{
		target: t, samples: newAllowance(burstFaults, faultsPerSecond), period: 1,
		code: native.New(t.process), callers: newCallers(t), keepers: newKeepers(), touches: map[uint64]touch{},
	}
}

func (f *faults) follow(wanted bool) {
	if f.wanted = wanted; !wanted {
		f.session.end()
	}
	if !wanted || !f.hasRegisters {
		f.callers.session.end()
		f.keepers.session.end()
	}
}

func (f *faults) step(now perf.Time, tids []int) (err error) {
	if !f.wanted {
		return nil
	}
	if f.session.isOpen() {
		f.advance(now, tids)
	}
	if f.hasRegisters {
		f.callers.step(now, tids)
		f.keepers.step(now, f.describe, f.callerOf)
	}
	if f.session.isOpen() || !f.samples.isLeft(now) {
		return nil
	}
	err = f.session.begin(tids, perf.Spec{
		Event: perf.Fault, Period: f.period, StackBytes: faultStackBytes, Credit: creditFor(len(tids)),
		BufferBytes: bufferFor(len(tids), faultBufferBytes, minFaultBufferBytes, maxFaultBufferBytes),
	})
	if f.since = perf.Now(); err != nil {
		f.follow(false)
	}
	return err
}

func (f *faults) advance(now perf.Time, tids []int) {
	b := f.session.fetch(now)
	f.samples.spend(b.cost)
	for i := range b.hits {
		h := &b.hits[i]
		page := h.Address &^ (pageBytes - 1)
		delete(f.touches, page) // whoever touched it before did not keep it
		if t := f.describe(&h.Sample); len(t.stack) > 0 {
			f.touches[page] = t
			if f.sawC = f.sawC || t.isInC; t.isInC && f.hasRegisters && i == len(b.hits)-1 {
				f.keepers.try(page, t, now, tids)
			}
		}
	}
	cutOff := b.cutOff || !f.samples.isLeft(now)
	f.intervals, f.since = append(f.intervals, interval{f.since, b.until, cutOff}), max(f.since, b.until)
	if cutOff {
		f.period = min(f.period*periodStep, maxPeriod)
	}
	if cutOff || !f.session.covers(tids) {
		f.session.end()
	} else {
		f.session.renew()
	}
}

// describe gives a fault its stack, or none if it is the Go runtime's own.
func (f *faults) describe(s *perf.Sample) touch {
	t := touch{time: s.Time, pages: int64(f.period)}
	switch {
	case len(s.Calls) == 0:
	case f.target.code.has(s.Calls[0]):
		if runtime, program := splitRuntime(f.target.code.stackOf(s, s.Calls[0])); !slices.ContainsFunc(runtime, isNoCopy) {
			t.stack = program
		}
	default:
		unwound := f.code.Unwind(s, f.target.code.has)
		t.stack, t.isInC = unwound.Stack, true
		if f.target.code.has(unwound.Return) {
			t.entry = entryOf(unwound.Entry, unwound.Above)
		}
		if goStack := f.callers.chainOf(s); len(goStack) > 0 {
			t.stack, t.entry = slices.Concat(t.stack, goStack), entry{}
		} else if t.entry != (entry{}) {
			f.callers.ask(t.entry)
		}
	}
	return t
}

func (f *faults) wholeStack(t touch) snapshot.Stack {
	return slices.Concat(t.stack, f.callers.known[t.entry])
}

// callerOf tells touches apart by their Go frames or, without any, by their outermost in C.
func (f *faults) callerOf(t touch) string {
	stack := f.wholeStack(t)
	inC := 0
	for inC < len(stack)-1 && stack[inC].Line == 0 {
		inC++
	}
	return keyOf(stack[inC:])
}

// isNoCopy reports whether a function of the runtime does more than write memory for its caller.
func isNoCopy(f *snapshot.Frame) bool {
	return !strings.HasPrefix(f.Function, "runtime.memmove") && !strings.HasPrefix(f.Function, "runtime.memclr")
}

// collect judges the faults that have had time to settle.
func (f *faults) collect(heap []addrspace.Range) (snapshot.Trace, bool) {
	var trace snapshot.Trace
	var until perf.Time
	for settled := perf.Now() - settleTime; len(f.intervals) > 0 && f.intervals[0].until <= settled; f.intervals = f.intervals[1:] {
		s := f.intervals[0]
		cover(&trace, s.from, s.until)
		until, trace.CutOff = s.until, trace.CutOff || s.cutOff
	}
	if trace.Duration == 0 {
		return trace, false
	}
	if len(f.touches) < fewTouches && f.period > 1 && !trace.CutOff { // the burst is over
		f.period /= periodStep
		f.session.end()
	}
	mappings, err := f.process.Mappings()
	var pages []uint64
	var touches []touch
	for page, t := range f.touches {
		if t.time > until {
			continue
		}
		delete(f.touches, page)
		if isNative(page, mappings, heap) {
			pages, touches = append(pages, page), append(touches, t)
		}
	}
	resident, residentErr := f.process.Resident(pages)
	if err != nil || residentErr != nil {
		return trace, false
	}
	kept := tally{}
	for i, t := range touches {
		if resident[i] {
			kept.add(f.wholeStack(f.keepers.of(t, f.callerOf)), t.pages, t.pages*pageBytes)
		}
	}
	trace.Added = kept.largest()
	return trace, true
}

func isNative(addr uint64, mappings []addrspace.Mapping, heap []addrspace.Range) bool {
	return slices.ContainsFunc(mappings, func(m addrspace.Mapping) bool { return m.Anonymous && m.Range().Contains(addr) }) &&
		!slices.ContainsFunc(heap, func(r addrspace.Range) bool { return r.Contains(addr) })
}
