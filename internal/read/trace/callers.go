package trace

import (
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/trace/perf"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	// A breakpoint waits for a call for up to askTime, and is hit up to askCredit times
	// on a thread. Calls that are rarer than that do not make memory grow.
	askTime, askCredit = perf.Time(500 * time.Millisecond), 16
	// These hits come on top of those of the watches.
	burstCalls, callsPerSecond = 600, 5
)

// An entry is one way from Go into C.
type entry struct {
	// function is the address of the C function that Go called.
	function uint64
	// depth is how much of its stack the goroutine had used, which the runtime leaves on
	// C's stack. It tells one chain of Go callers from another, on any goroutine.
	depth uint64
}

// entryOf takes the stack above a C function's return address.
func entryOf(function uint64, above []byte) entry {
	if len(above) < wordBytes {
		return entry{}
	}
	return entry{function, binary.LittleEndian.Uint64(above)}
}

// callers finds the Go code behind a fault in C. The goroutine's frames are on another
// stack, which the kernel reaches only if C has kept the frame pointer. Where it has not,
// a breakpoint catches later calls of the same function as they enter C.
type callers struct {
	target
	hits allowance
	// known has, for each entry, the frames that all its calls were seen to share.
	known map[entry]snapshot.Stack
	// asked counts the faults that wait for an entry's callers.
	asked map[entry]int

	// session is the breakpoint that waits for a call by awaited, if there is one.
	session session
	awaited entry
	until   perf.Time
}

func newCallers(t target) callers {
	return callers{target: t, hits: newAllowance(burstCalls, callsPerSecond), known: map[entry]snapshot.Stack{}, asked: map[entry]int{}}
}

// chainOf returns the Go frames that a sample in C has itself, if it has them from
// the call into C on.
func (c *callers) chainOf(s *perf.Sample) snapshot.Stack {
	first := slices.IndexFunc(s.Calls, c.code.has)
	if first < 0 {
		return nil
	}
	runtime, program := splitRuntime(c.code.callers(s.Calls[first:]))
	if !slices.ContainsFunc(runtime, func(f *snapshot.Frame) bool { return f.Function == "runtime.cgocall" }) {
		return nil
	}
	return program
}

func (c *callers) ask(e entry) {
	if _, ok := c.known[e]; !ok {
		c.asked[e]++
	}
}

func (c *callers) step(now perf.Time, tids []int) {
	if c.session.isOpen() {
		b := c.session.fetch(now)
		c.hits.spend(b.cost)
		for _, h := range append(b.hits, c.session.early...) {
			c.learn(&h.Sample)
		}
		if c.session.early = nil; b.cutOff || now > c.until {
			c.session.end()
		}
	}
	if c.session.isOpen() || len(c.asked) == 0 || !c.hits.isLeft(now) {
		return
	}
	c.awaited = slices.MaxFunc(slices.Collect(maps.Keys(c.asked)), func(a, b entry) int { return c.asked[a] - c.asked[b] })
	delete(c.asked, c.awaited) // the next fault asks again, if need be
	c.until = now + askTime
	// Without a debug register the stacks still have their C part.
	_ = c.session.begin(tids, perf.Spec{
		Event: perf.Execute, Address: c.awaited.function, StackBytes: 2 * wordBytes,
		Credit: min(askCredit, creditFor(len(tids))), BufferBytes: bufferFor(len(tids), wordBufferBytes, minWordBufferBytes, maxWordBufferBytes),
	})
}

// learn takes a sample at the first instruction of the awaited function.
func (c *callers) learn(s *perf.Sample) {
	stack := c.chainOf(s)
	if len(stack) == 0 || len(s.Stack) < wordBytes || !c.code.has(binary.LittleEndian.Uint64(s.Stack)) {
		return // C has called it
	}
	e := entryOf(c.awaited.function, s.Stack[wordBytes:])
	if known, ok := c.known[e]; ok {
		shared := 0
		for shared < min(len(known), len(stack)) && *known[shared] == *stack[shared] {
			shared++
		}
		stack = known[:shared]
	}
	c.known[e] = stack
	delete(c.asked, e)
}
