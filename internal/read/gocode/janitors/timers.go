package janitors

import (
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A timer is a runtime timer that has not been stopped.
type timer struct {
	// due is negative for one whose channel nobody has looked at since it fired.
	due, period time.Duration
	// argument is the channel to send on, or the func value to call.
	argument uint64
}

// timers indexes the timers by what they do when they fire.
type timers struct {
	// byChannel also has the Done channels of contexts with a deadline.
	byChannel map[uint64]timer
	// bySleeper goes by the address of the goroutine.
	bySleeper map[uint64]timer
	// callbacks go by the entry of their function.
	callbacks map[uint64][]timer
	// once has those that are yet to fire, and do not repeat, by their own addresses.
	once map[uint64]timer
}

// timerLayout locates the fields of a runtime.timer.
type timerLayout struct{ when, period, argument uint64 }

func layoutOf(v *views.View) (timerLayout, bool) {
	// The runtime's timer is an object of its own, or the field "timer" or "r" of a
	// larger struct, depending on the Go release.
	for _, prefix := range [][]string{nil, {"timer"}, {"r"}} {
		field := func(name string) (gobin.Field, bool) { return v.Type.Field(append(prefix, name)...) }
		when, hasWhen := field("when")
		period, hasPeriod := field("period")
		argument, hasArgument := field("arg")
		if start := v.Shift * mem.WordSize; hasWhen && hasPeriod && hasArgument {
			return timerLayout{start + when.Offset, start + period.Offset, start + argument.Offset + mem.WordSize}, true
		}
	}
	return timerLayout{}, false
}

// readTimers finds the timers by scanning all objects. The runtime's queues would miss
// some: since Go 1.23 a timer with a channel is queued only while a goroutine waits for it.
func (sc *scan) readTimers(now int64) {
	sc.timers = timers{byChannel: map[uint64]timer{}, bySleeper: map[uint64]timer{}, callbacks: map[uint64][]timer{}, once: map[uint64]timer{}}
	layouts := map[*views.View]timerLayout{}
	for _, v := range sc.Views.All {
		if v != nil && v.Owner == views.RootTimers {
			if at, ok := layoutOf(v); ok {
				layouts[v] = at
			}
		}
	}
	const leastBytes, mostBytes = 64, 160 // a timer's size lies between these in all supported releases
	for _, s := range sc.Heap.Order {
		if s.Noscan || s.SlotBytes < leastBytes || s.SlotBytes > mostBytes {
			continue
		}
		for slot, state := range sc.State[s.First:][:s.Slots] {
			if v := sc.Views.Of(state); state != views.Unreached && v.Owner == views.RootTimers {
				if at, ok := layouts[v]; ok {
					sc.addTimer(s.Object(uint32(slot)), s.ObjectData(uint32(slot)), at, now)
				}
			}
		}
	}
}

func (sc *scan) addTimer(addr uint64, data []byte, at timerLayout, now int64) {
	when := int64(gobin.Word(data, at.when))
	t := timer{time.Duration(when - now), time.Duration(gobin.Word(data, at.period)), gobin.Word(data, at.argument)}
	if when <= 0 || t.period < 0 || t.argument == 0 {
		return // it has been stopped, or has fired
	}
	if t.period == 0 && t.due > 0 {
		sc.timers.once[addr] = t
	}
	entry := sc.funcOf(t.argument)
	switch {
	case entry == 0 && sc.goroutineAt[t.argument]:
		sc.timers.bySleeper[t.argument] = t
	case entry == 0:
		sc.timers.byChannel[t.argument] = t
	case t.due > -time.Second: // Go 1.22 leaves the time in a timer that was stopped
		sc.timers.callbacks[entry] = append(sc.timers.callbacks[entry], t)
	}
}

// addDeadlines passes the deadline of each context on to those who wait for it: to its
// Done channel, and to the functions that context.AfterFunc has hung on it.
func (sc *scan) addDeadlines() {
	context := sc.Binary.Lookup("context", "timerCtx")
	done, hasDone := context.Field("cancelCtx", "done")
	children, hasChildren := context.Field("cancelCtx", "children")
	if !hasDone || !hasChildren {
		return
	}
	var deadlines []timer
	for entry, all := range sc.timers.callbacks {
		if name := sc.Binary.FuncAt(entry).Name(); strings.HasPrefix(name, "context.WithDeadline") {
			deadlines = append(deadlines, all...)
		}
	}
	for _, t := range deadlines {
		ctx := sc.Copy.Load(t.argument + mem.WordSize) // the closure's first variable
		if channel := sc.Copy.Load(ctx + done.Offset + mem.WordSize); channel != 0 {
			sc.timers.byChannel[channel] = t
		}
		if first := sc.Copy.Load(ctx + children.Offset); first != 0 && sc.budget > 0 {
			const toCallback = 2 // from the map to its group, and on to the child that has the func
			for _, c := range sc.callablesNear([]uint64{first}, toCallback, ctx) {
				if c.entry != 0 {
					sc.timers.callbacks[c.entry] = append(sc.timers.callbacks[c.entry], timer{t.due, 0, c.value})
				}
			}
		}
	}
}

// timersOf returns those that would wake a goroutine.
func (sc *scan) timersOf(g *objects.Goroutine) []timer {
	if t, ok := sc.timers.bySleeper[g.Addr]; ok && g.State == snapshot.StateSleep {
		return []timer{t}
	}
	var all []timer
	steps := sc.Copy.NewBudget()
	for record := range sc.Copy.Sudogs(g.Stack, &steps) {
		if t, ok := sc.timers.byChannel[sc.Copy.Load(record+sc.Copy.Layout.Sudog.Channel.Offset)]; ok {
			all = append(all, t)
		}
	}
	return all
}

// widen returns the alarm with one more timer. The alarm may be nil.
func widen(a *snapshot.Alarm, t timer) *snapshot.Alarm {
	// Milliseconds are precise enough for a report.
	due := max(t.due, 0).Round(time.Millisecond)
	if a == nil {
		return &snapshot.Alarm{Due: due, LastDue: due, Period: t.period}
	}
	a.Due, a.LastDue, a.Period = min(a.Due, due), max(a.LastDue, due), max(a.Period, t.period)
	return a
}
