package walk

import (
	"math/bits"

	"github.com/leakhunt/leakhunt/internal/base/bigarray"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/goheap/frames"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/read/goheap/spans"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// stackRoots makes a node and a root of each live variable on a stack.
type stackRoots struct {
	*marker
	unwinder *frames.Unwinder
	budget   mem.Budget
	// These are looked at again when more is known.
	receiverNodes, untypedObjects []placed
	untypedWords                  []*objects.Node
}

// placed is a variable with its node in one frame.
type placed struct {
	*frames.Variable
	node *objects.Node
}

// addGoroutines adds every goroutine, and shows each one's frames to visit.
func (sr *stackRoots) addGoroutines(visit func(*objects.Goroutine, []frames.Frame)) {
	gView := sr.Views.ViewOf(sr.Copy.Layout.G.Type)
	for i := range sr.Stacks {
		sr.poll()
		g := &sr.Stacks[i]
		trace := sr.unwinder.Trace(g)
		visit(g, trace.Calls)
		sr.addStack(g, trace)
		sr.point(nil, g.Addr, gView, gView.Size)
		for sudog := range sr.Copy.Sudogs(g.Stack, &sr.budget) {
			if channel := sr.Copy.Load(sudog + sr.Copy.Layout.Sudog.Channel.Offset); sr.Heap.SpanAt(channel) != nil {
				if v := sr.judge.RecogniseChannel(channel); v != nil {
					sr.point(nil, channel, v, 0)
				}
			}
		}
	}
}

// addStack adds g's stack and its live variables.
func (sr *stackRoots) addStack(g *objects.Goroutine, t frames.Trace) {
	label := sr.Views.RuntimeLabel(views.RootRuntime)
	if !g.System {
		label = sr.Views.Labels.Extend(0, snapshot.Step{Kind: snapshot.StepGoroutine, Name: g.Name})
	}
	whole := sr.addNode(objects.Node{Space: heapgraph.SpaceStack, Size: g.Extent.Size(), View: sr.Views.Untyped})
	sr.Roots = bigarray.Push(sr.Roots, objects.Root{Object: sr.IDOf(whole), Label: label, Tier: objects.TierGlobal})

	for i := range t.Slots {
		if s := &t.Slots[i]; s.Live {
			n := sr.addVariable(g, s.Variable, s.Addr)
			g.Objects = append(g.Objects, n)
			sr.addStackRoot(g, n, label, s.Variable, s.Depth, s.Held && s.Name == "")
			if !n.Sure {
				sr.untypedObjects = bigarray.Push(sr.untypedObjects, placed{s.Variable, n})
			}
		}
	}
	for i, f := range t.Frames {
		for j := range f.Variables {
			if v := &f.Variables[j]; sr.isWorthANode(g, v, f.SP+v.Offset) {
				sr.addStackRoot(g, sr.addVariable(g, v, f.SP+v.Offset), label, v, uint32(len(t.Frames)-1-i), false)
			}
		}
	}
	for i := range uint64(len(t.Hidden)) / mem.WordSize {
		if sr.Heap.SpanAt(mem.Word(t.Hidden, i)) != nil {
			n := sr.addNode(objects.Node{Space: heapgraph.SpaceStack, Data: t.Hidden[i*mem.WordSize:][:mem.WordSize],
				Mask: frames.OnePointer, View: sr.Views.Variable, Owner: g})
			plan := &frames.Plan{Name: g.Name, InRuntime: true, Fleeting: i < t.FirstDeferred}
			if running, ok := lists.First(t.Calls, func(f frames.Frame) bool { return !f.InRuntime }); ok && plan.Fleeting {
				plan.Name = running.Name // a register is its variable
			}
			sr.addStackRoot(g, n, label, &frames.Variable{Plan: plan}, 0, false)
		}
	}
}

func (sr *stackRoots) isWorthANode(g *objects.Goroutine, v *frames.Variable, addr uint64) bool {
	if g.System && v.Plan.Conservative { // a collector's worker may have pointers to garbage
		return false
	}
	o := v.Object(g, addr)
	return o.AnyPointer(func(pointer uint64) bool {
		if v.Plan.InRuntime || v.Plan.Conservative && v.View == nil && !g.Extent.Contains(pointer) {
			return sr.Heap.SpanAt(pointer) != nil
		}
		return !sr.Binary.Image.Contains(pointer) || sr.SegmentAt(pointer) != nil
	})
}

func (sr *stackRoots) addVariable(g *objects.Goroutine, v *frames.Variable, addr uint64) *objects.Node {
	o := v.Object(g, addr)
	n := objects.Node{
		Space: heapgraph.SpaceStack, Addr: addr, Data: o.Data, Mask: o.Mask, MaskAt: o.MaskAt,
		Owner: g, Runtime: v.Plan.InRuntime, View: v.View, Sure: v.View != nil,
	}
	if !n.Sure {
		if n.View = sr.Views.Variable; v.Size > mem.WordSize {
			n.View = sr.Views.Untyped
		}
	}
	added := sr.addNode(n)
	if v.Receiver != nil {
		sr.receiverNodes = append(sr.receiverNodes, placed{v, added})
	}
	if n.View == sr.Views.Variable && !n.Runtime && !v.Plan.Conservative {
		sr.untypedWords = bigarray.Push(sr.untypedWords, added)
	}
	return added
}

// addStackRoot roots a variable. One that is a part of another, as a slice's
// array is, is a root only if it turns out to be a record.
func (sr *stackRoots) addStackRoot(g *objects.Goroutine, n *objects.Node, label heapgraph.LabelID, v *frames.Variable,
	depth uint32, isPart bool) {
	r := objects.Root{Object: sr.IDOf(n), Label: label, Tier: objects.TierRuntime, Depth: depth, Fleeting: v.Plan.Fleeting}
	if !g.System {
		r.Label = v.LabelIn(label, &sr.Views.Labels)
		if r.Tier = objects.TierBare; v.Plan.InRuntime {
			r.Tier = objects.TierPassing
		}
	}
	if isPart {
		r.Label |= views.TakenLast
	}
	sr.Roots = bigarray.Push(sr.Roots, r)
}

// typeReceivers types what the receivers of the methods on the stacks point at.
func (sr *stackRoots) typeReceivers() {
	for _, p := range sr.receiverNodes {
		v := sr.Views.ViewOf(p.Receiver)
		sr.point(p.node, mem.Word(p.node.Data, 0), v, v.Size)
	}
	sr.receiverNodes = nil
}

// typeArguments types what a goroutine's variables point at by the arguments
// of its go statement, where just one of those fits.
func (sr *stackRoots) typeArguments() {
	for _, n := range sr.untypedWords {
		pointer := mem.Word(n.Data, 0)
		s, index := sr.Heap.Find(pointer)
		entry := sr.Views.ClosureOf(n.Owner.Entry)
		if s == nil || entry == nil || sr.stateOf(s, index) != sr.Views.Untyped.ID|views.Tentative {
			continue
		}
		var only *views.Slot
		count := 0
		for _, arg := range entry.Ready().Slots {
			if arg != nil && (only == nil || only.Target != arg.Target) && sr.judge.CouldBeArgument(arg, s, index, pointer) {
				only, count = arg, count+1
			}
		}
		if count == 1 {
			sr.point(n, pointer, only.Target, only.Extent)
			sr.settle()
		}
	}
	sr.untypedWords = nil
}

// inferStackObjects gives a view to each variable that still has none.
func (sr *stackRoots) inferStackObjects() {
	const maxTries = 8 // the frames at one pc all have the same types
	type search struct {
		found *views.View
		tries int
	}
	searches := map[*frames.Variable]search{}
	for _, p := range sr.untypedObjects {
		n, o := p.node, p.node.Object()
		if n.Sure || n.Runtime || n.View != sr.Views.Untyped && n.View != sr.Views.Variable {
			continue
		}
		s := searches[p.Variable]
		searchable := n.Named == nil && p.Size > mem.WordSize && p.Size <= spans.MaxBitmapBytes
		if s.found == nil && s.tries < maxTries && searchable {
			s = search{sr.judge.Local(n, p.Plan.Function, p.Plan.FullName), s.tries + 1}
			searches[p.Variable] = s
		}
		switch {
		case s.found != nil:
			sr.typeNode(n, s.found, p.Size)
			sr.settle()
		case n.Named == nil && p.Size <= 3*mem.WordSize && bits.OnesCount64(o.Bits(0)) == 1:
			n.View = sr.Views.Lone(o.Bits(0))
		default:
			n.View = sr.judge.Shapeless("struct in "+p.Plan.Name, n.Named, &o)
		}
	}
	sr.untypedObjects = nil
}
