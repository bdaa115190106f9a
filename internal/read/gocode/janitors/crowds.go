package janitors

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/gocode/calls"
	"github.com/leakhunt/leakhunt/internal/read/goheap/frames"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A crowd is goroutines that wait at one place, or timers with one callback. They share
// their code, which is therefore searched once.
type crowd struct {
	function string
	state    snapshot.State
	start    calls.Start
	// timed is set if a timer will wake its members. They are then in order of when.
	timed   bool
	members []member
	// resolvers are made when first needed.
	resolvers []calls.Resolver
}

// A member is one goroutine or one timer of a crowd, not an entry of a collection.
type member struct {
	goroutine *objects.Goroutine
	// frames is the part of its stack above the runtime's calls.
	frames addrspace.Range
	timers []timer
}

// last returns the timer that is due last.
func (m member) last() timer {
	return slices.MaxFunc(m.timers, func(a, b timer) int { return cmp.Compare(a.due, b.due) })
}

// alarm chooses among the timers of a select. The code of its cases is not told apart:
// a loop that also adds is taken to do all its work at each tick, and any other to
// sweep at the slowest.
func (m member) alarm(adds bool) timer {
	if adds {
		return slices.MinFunc(m.timers, func(a, b timer) int { return cmp.Compare(a.due, b.due) })
	}
	return slices.MaxFunc(m.timers, func(a, b timer) int { return cmp.Or(cmp.Compare(a.period, b.period), cmp.Compare(a.due, b.due)) })
}

func (sc *scan) gatherGoroutines(unwinder *frames.Unwinder) {
	// Only the innermost frames are kept: a loop further out is unlikely to be
	// about this wait.
	const maxFrames = 12
	unwinder.Begin(sc.Copy)
	defer unwinder.End()
	byPlace := map[string]*crowd{}
	var key []byte
	var returns []uint64
	for i := range sc.Stacks {
		g := &sc.Stacks[i]
		if g.System {
			continue
		}
		m := member{goroutine: g, timers: sc.timersOf(g)}
		key, returns = append(key[:0], byte(min(len(m.timers), 1))), returns[:0]
		for _, f := range unwinder.Calls(g) {
			if !f.InRuntime && len(returns) < maxFrames {
				key, returns = binary.LittleEndian.AppendUint64(key, f.PC), append(returns, f.PC)
				m.frames = addrspace.Range{Start: cmp.Or(m.frames.Start, f.SP), End: f.SP + f.Size + f.ArgBytes}
			}
		}
		c := byPlace[string(key)]
		if c == nil {
			c = &crowd{function: g.Name, state: g.State, start: sc.graph.Resuming(returns), timed: len(m.timers) > 0}
			byPlace[string(key)], sc.crowds = c, append(sc.crowds, c)
		}
		c.members = append(c.members, m)
	}
	for _, c := range sc.crowds {
		c.sort()
	}
}

func (sc *scan) gatherCallbacks(entry uint64) {
	// A method value is named for its method, since the source has no wrapper.
	name := strings.TrimSuffix(sc.Binary.FuncAt(entry).Name(), "-fm")
	c := &crowd{function: symbol.Short(name), start: calls.Functions(entry), timed: true}
	all := sc.timers.callbacks[entry]
	for i := range all {
		c.members = append(c.members, member{timers: all[i : i+1]})
	}
	c.sort()
	sc.crowds = append(sc.crowds, c)
}

func (c *crowd) sort() {
	if c.timed {
		slices.SortFunc(c.members, func(a, b member) int { return cmp.Compare(a.last().due, b.last().due) })
	}
}

// wordsOf returns the words from which a member's code can reach the heap: a
// goroutine's frames, or a timer's func value.
func (sc *scan) wordsOf(m member) []uint64 {
	if m.goroutine == nil {
		return []uint64{m.timers[0].argument}
	}
	var words []uint64
	for addr := m.frames.Start; addr < m.frames.End && len(words) < 4*maxNearWords; addr += mem.WordSize {
		words = append(words, m.goroutine.Word(addr))
	}
	return words
}

func (sc *scan) resolversOf(c *crowd) []calls.Resolver {
	for _, m := range spaced(c.members, maxSearched)[len(c.resolvers):] {
		c.resolvers = append(c.resolvers, sc.resolver(sc.wordsOf(m), nearHops-1))
	}
	return c.resolvers
}

// owns reports whether the target is a variable on the member's own stack.
func (sc *scan) owns(m member, t target) bool {
	return m.goroutine != nil && slices.ContainsFunc(t.places, m.goroutine.Extent.Contains)
}

// isLate reports whether a goroutine's frames refer to a ticker whose tick has gone unread for a
// whole period, and for at least a second.
func (sc *scan) isLate(m member) bool {
	for _, word := range sc.wordsOf(m) {
		if sc.Heap.Bytes(word, mem.WordSize) == nil {
			continue
		}
		// A variable has the channel, or the time.Ticker, which starts with it.
		for _, channel := range []uint64{word, sc.Copy.Load(word)} {
			if t, ok := sc.timers.byChannel[channel]; ok && t.period > 0 && -t.due > max(t.period, time.Second) {
				return true
			}
		}
	}
	return false
}
