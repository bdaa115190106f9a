// Package profiles makes the goroutine profile from the stacks, and the heap profile from
// the objects that the runtime has sampled.
package profiles

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/bigarray"
	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/frames"
	"github.com/leakhunt/leakhunt/internal/read/goheap/heapcopy"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/read/goheap/spans"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/waitstate"
)

// A Profiler makes the heap and goroutine profiles of one snapshot.
type Profiler struct {
	copy   *heapcopy.Copy
	heap   *spans.Heap
	binary *gobin.Binary

	framesByCall   map[gobin.Call]*snapshot.Frame
	groups         []snapshot.GoroutineGroup
	groupsByKey    map[string]int
	key            []byte
	starts, defers map[statement]int

	rateBytes int64
	// sites has one entry for each stack, and siteOf that of each sample.
	sites  []snapshot.Site
	siteOf []int
	// onMain has the return addresses, outside the runtime, of the sites on the main goroutine.
	onMain map[int][]uint64
}

// New returns a profiler that has counted nothing yet.
func New(c *heapcopy.Copy) *Profiler {
	return &Profiler{
		copy: c, heap: &c.Heap, binary: c.Binary,
		framesByCall: map[gobin.Call]*snapshot.Frame{}, groupsByKey: map[string]int{},
		starts: map[statement]int{}, defers: map[statement]int{},
		onMain: map[int][]uint64{},
	}
}

func (p *Profiler) frameOf(call gobin.Call) *snapshot.Frame {
	f := p.framesByCall[call]
	if f == nil {
		f = &snapshot.Frame{Function: call.Function, File: call.File, Line: call.Line}
		p.framesByCall[call] = f
	}
	return f
}

// maxProfileFrames is the depth at which the runtime cuts its own profiles.
const maxProfileFrames = 128

// CountGoroutine adds a goroutine to the group of its stack, and sets its state.
func (p *Profiler) CountGoroutine(g *objects.Goroutine, calls []frames.Frame) {
	if g.System {
		return
	}
	p.starts[statement{g.Name, g.Creator}]++
	p.countDefer(g)
	calls = calls[:min(len(calls), maxProfileFrames)]
	p.key = p.key[:0]
	for _, f := range calls {
		p.key = binary.LittleEndian.AppendUint32(p.key, f.ID)
	}
	i, ok := p.groupsByKey[string(p.key)]
	if !ok {
		var stack snapshot.Stack
		for _, f := range calls {
			for _, call := range f.Calls {
				if !call.Wrapper {
					stack = append(stack, p.frameOf(call))
				}
			}
		}
		if stack == nil { // it has not started, or cannot be unwound
			stack = snapshot.Stack{p.frameOf(gobin.Call{Function: cmp.Or(g.EntryName, g.Name)})}
		}
		i, p.groups = len(p.groups), append(p.groups, snapshot.GoroutineGroup{Stack: stack, State: stateOfStack(stack)})
		if len(calls) > 0 {
			p.groupsByKey[string(p.key)] = i
		}
	}
	p.groups[i].Count++
	g.State = p.groups[i].State
}

func stateOfStack(stack snapshot.Stack) snapshot.State {
	if stack[0].Function != "runtime.gopark" {
		return snapshot.StateOther
	}
	return waitstate.OfStack(stack, func(f *snapshot.Frame) string { return f.Function })
}

// GoroutineGroups returns the goroutines that were counted, largest group first.
func (p *Profiler) GoroutineGroups() []snapshot.GoroutineGroup {
	slices.SortStableFunc(p.groups, func(a, b snapshot.GoroutineGroup) int { return cmp.Compare(b.Count, a.Count) })
	return p.groups
}

// Waits lists the goroutines that are blocked on channels.
func (p *Profiler) Waits(all []objects.Goroutine) []heapgraph.Wait {
	l := &p.copy.Layout
	steps := p.copy.NewBudget()
	// A select's sudog does not say which way it goes; its queue does.
	listed, sending := map[uint64]bool{}, map[uint64]bool{}
	isSending := func(sudog, channel uint64) bool {
		if !listed[channel] {
			listed[channel] = true
			for s := p.copy.Load(channel + l.Channel.Senders.Offset); s != 0 && !sending[s]; s = p.copy.Load(s + l.Sudog.Next.Offset) {
				sending[s] = true
			}
		}
		return sending[sudog]
	}
	var waits []heapgraph.Wait
	indexes := make(map[heapgraph.Wait]int, len(all))
	for i := range all {
		g := &all[i]
		for sudog := range p.copy.Sudogs(g.Stack, &steps) {
			channel := p.copy.Load(sudog + l.Sudog.Channel.Offset)
			s, slot := p.heap.Find(channel)
			if s == nil || g.System {
				continue
			}
			wait := heapgraph.Wait{Channel: heapgraph.ObjectID(s.First + slot), Waiters: snapshot.Waiters{Function: g.Name}}
			wait.Sending = g.State == snapshot.StateSend || g.State != snapshot.StateReceive && isSending(sudog, channel)
			at, ok := indexes[wait]
			if !ok {
				at, waits = len(waits), bigarray.Push(waits, wait)
				indexes[wait] = at
			}
			waits[at].Count++
		}
	}
	return waits
}
