package walk

import (
	"math/bits"
	"strings"

	"github.com/leakhunt/leakhunt/internal/base/bigarray"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// globalRoots cuts Data and BSS into nodes, and roots them.
type globalRoots struct {
	*marker
	*Names
}

// Names remembers what has been worked out about an executable's globals from one
// snapshot to the next. The zero value is ready for use.
type Names struct {
	// declared has an entry for each global of the debug information.
	declared []declaredGlobal
	// ordinals numbers the uses of stripped globals, and standIns names them.
	ordinals []int
	standIns []string
	// inferred has, by address, the last search for the type of a struct.
	inferred map[uint64]inference
}

// A declaredGlobal is a variable that the symbols or DWARF name.
type declaredGlobal struct {
	addr, size uint64
	view       *views.View
	sure       bool
	label      heapgraph.LabelID
	tier       objects.Tier
}

func (gr *globalRoots) addStatic(s *objects.Segment, n objects.Node) *objects.Node {
	added := gr.addNode(n)
	s.Assign(added)
	return added
}

// addGlobalRoot roots a global. fullName is its name or, if that is stripped,
// the name of a function that uses it, and tells whether it belongs to the runtime.
func (gr *globalRoots) addGlobalRoot(n *objects.Node, fullName string, steps ...snapshot.Step) {
	label, tier := gr.rootLabel(fullName, steps...)
	gr.addRoot(n, label, tier)
}

func (gr *globalRoots) rootLabel(fullName string, steps ...snapshot.Step) (heapgraph.LabelID, objects.Tier) {
	if owner := runtimeOwner(fullName); owner != "" {
		return gr.Views.RuntimeLabel(owner), objects.TierRuntime
	}
	return gr.Views.Labels.Extend(0, steps...), objects.TierGlobal
}

func (gr *globalRoots) addRoot(n *objects.Node, label heapgraph.LabelID, tier objects.Tier) {
	n.IsRoot, n.Runtime = true, tier == objects.TierRuntime
	gr.Roots = bigarray.Push(gr.Roots, objects.Root{Object: gr.IDOf(n), Label: label, Tier: tier})
}

func runtimeOwner(name string) string {
	switch {
	case symbol.InRuntime(name):
		return views.RootRuntime
	case name == "sync.allPools", name == "sync.oldPools", name == "sync.poolCleanup", strings.HasPrefix(name, "sync.(*Pool)."):
		return views.RootPools
	default:
		return ""
	}
}

// addGlobals adds the globals that have names.
func (gr *globalRoots) addGlobals() {
	if gr.declared == nil {
		gr.declared = gr.declaredGlobals()
	}
	for _, g := range gr.declared {
		if s := gr.SegmentAt(g.addr); s.IsFree(g.addr, g.size) {
			n := s.Node(g.addr, g.size)
			n.View, n.Sure = g.view, g.sure
			gr.addRoot(gr.addStatic(s, n), g.label, g.tier)
		}
	}
}

// declaredGlobals must run while the segments have no nodes.
func (gr *globalRoots) declaredGlobals() []declaredGlobal {
	var declared []declaredGlobal
	for _, g := range gr.Views.Debug.Globals() {
		gr.poll()
		s, t, d := gr.SegmentAt(g.Addr), gr.Views.Debug.TypeOf(g), declaredGlobal{addr: g.Addr, size: g.Size}
		if t != nil {
			d.size = t.Size
		}
		if s == nil || !s.IsFree(g.Addr, d.size) {
			continue
		}
		n, name := s.Node(g.Addr, d.size), symbol.Short(g.Name)
		if views.Known(t) {
			d.view, d.sure = gr.Views.ViewOf(t), true
		} else if o := n.Object(); d.size <= 3*mem.WordSize && bits.OnesCount64(o.Bits(0)) == 1 {
			d.view = gr.Views.Lone(o.Bits(0))
		} else {
			d.view = gr.judge.Shapeless(name, nil, &o)
		}
		d.label, d.tier = gr.rootLabel(g.Name, snapshot.Step{Kind: snapshot.StepGlobal, Name: name})
		declared = append(declared, d)
	}
	return declared
}

// claim makes a node of the nameless static memory that a typed pointer leads to.
func (gr *globalRoots) claim(s *objects.Segment, addr uint64, v *views.View, extent uint64) {
	gr.releaseParts(s, addr, v, extent)
	if i := s.Nodes[(addr-s.Start)/mem.WordSize]; i != 0 {
		if n := gr.Nodes[i-1]; n.Addr == addr && !v.Vague {
			gr.typeNode(n, v, extent)
		}
		return
	}
	if v.Trusted || v.Vague || extent < v.Size || !s.IsFree(addr, extent) {
		return
	}
	n := s.Node(addr, extent)
	if !n.BitsAgree(v) {
		return
	}
	n.View, n.Sure, n.Claimed = v, true, true
	added := gr.addStatic(s, n)
	uses := gr.Binary.Uses()
	for i := firstUse(uses, addr); i < len(uses) && uses[i].Addr < addr+extent; i++ {
		if !uses[i].Initial {
			gr.addGlobalRoot(added, uses[i].Function, gr.usedBy(i))
			return
		}
	}
	// This is a literal that the compiler laid out. It is always live, so it is
	// a root, but a last resort: the variable that points at it makes the better path.
	gr.Roots = bigarray.Push(gr.Roots, objects.Root{Object: gr.IDOf(added),
		Label: gr.Views.Labels.Extend(0, staticData) | views.TakenLast, Tier: objects.TierRuntime})
}

// releaseParts gives up the nodes that were claimed for a struct's fields before
// a pointer to the whole struct was found.
func (gr *globalRoots) releaseParts(s *objects.Segment, addr uint64, v *views.View, extent uint64) {
	if v.Repeat || v.Trusted || v.Vague || extent != v.Size || extent > s.End-addr || (addr|extent)%mem.WordSize != 0 {
		return
	}
	words := s.Nodes[(addr-s.Start)/mem.WordSize:][:extent/mem.WordSize]
	for _, i := range words {
		if i == 0 {
			continue
		}
		n := gr.Nodes[i-1]
		size := uint64(len(n.Data))
		if !n.Claimed || n.Addr < addr || n.View.Type == v.Type || n.Addr+size > addr+extent ||
			!views.Contains(v.Type, n.Addr-addr, n.View.Type) {
			return
		}
	}
	if whole := s.Node(addr, extent); !whole.BitsAgree(v) {
		return
	}
	for _, i := range words {
		if i != 0 {
			gr.Nodes[i-1].Data, gr.Nodes[i-1].View = nil, gr.Views.Untyped
		}
	}
	clear(words)
}
