package contents

import (
	"iter"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// peekCount is how many objects, and edges of each, are looked at to tell whether
// something is a collection. A map's members are four objects from its header.
const peekCount = 64

// Open returns an object as a value.
func (h *Heap) Open(o heapgraph.ObjectID) Value {
	v, ok := Value{}, false
	if h.Source != nil {
		v, ok = h.Source.Object(o)
	}
	if !ok {
		v = h.ByEdges(o)
	}
	v.Object, v.Type = o, h.Graph.Classes[h.Graph.Class[o]].Name
	return v
}

// ByEdges returns what the graph alone says of an object: where its pointers lead.
func (h *Heap) ByEdges(o heapgraph.ObjectID) Value {
	g, v := h.Graph, Value{Kind: Record, Object: o}
	if g.FirstEdge[o] == g.FirstEdge[o+1] {
		return v
	}
	if h.IsCollection(o) {
		v.Kind = List
	}
	v.Parts = func(yield func(Value) bool) {
		for e := g.FirstEdge[o]; e < g.FirstEdge[o+1]; e++ {
			steps := h.steps(e)
			if isListed := v.Kind == List && (len(steps) == 0 || leadsToMember(steps)); isListed {
				if e-g.FirstEdge[o] >= peekCount {
					break // an array, which has no fields
				}
			} else if !yield(h.Open(g.EdgeTo[e]).Named(StepsName(steps))) {
				return
			}
		}
		if v.Kind == List {
			h.Members(o)(yield)
		}
	}
	return v
}

// StepsName names the way through an object to one of its pointers, as "conf.hosts[]".
func StepsName(steps []snapshot.Step) string {
	var name string
	for _, step := range steps {
		switch {
		case step.Name != "":
			name = joinNames(name, step.Name)
		case step.Kind == snapshot.StepCapture:
			name = joinNames(name, "(captured)")
		default:
			name = joinNames(name, step.String())
		}
	}
	return name
}

// joinNames names a part of a part.
func joinNames(outer, inner string) string {
	if outer == "" || inner == "" || strings.HasPrefix(inner, "[") {
		return outer + inner
	}
	return outer + "." + inner
}

func (h *Heap) steps(edge uint32) []snapshot.Step {
	return h.Graph.Labels[h.Graph.EdgeLabel[edge]].Steps
}

func leadsToMember(steps []snapshot.Step) bool {
	return len(steps) > 0 && (steps[0].Kind == snapshot.StepElement || steps[0].Kind == snapshot.StepKey)
}

func (h *Heap) hasMemberEdge(o heapgraph.ObjectID) bool {
	first, end := h.Graph.FirstEdge[o], h.Graph.FirstEdge[o+1]
	for e := first; e < min(end, first+peekCount); e++ {
		if leadsToMember(h.steps(e)) {
			return true
		}
	}
	return false
}

// IsCollection reports whether an object, or what is inside it, points at members.
func (h *Heap) IsCollection(o heapgraph.ObjectID) bool {
	g := h.Graph
	for range peekCount {
		if _, inline := h.inlineMembers(o); inline || h.hasMemberEdge(o) {
			return true
		}
		first, end := g.FirstEdge[o], g.FirstEdge[o+1]
		i := slices.Index(g.EdgeLabel[first:min(end, first+peekCount)], heapgraph.Inside)
		if i < 0 {
			break
		}
		o = g.EdgeTo[first+uint32(i)]
	}
	return false
}

// Members yields the members of the collection that starts at an object.
func (h *Heap) Members(start heapgraph.ObjectID) iter.Seq[Value] {
	g := h.Graph
	return h.membersOf(func(yield func(heapgraph.ObjectID) bool) {
		// Depth first, so that the first members come without a look at all buckets.
		type edges struct{ next, end uint32 }
		seen, stack := map[heapgraph.ObjectID]bool{start: true}, []edges{{g.FirstEdge[start], g.FirstEdge[start+1]}}
		for more := yield(start); more && len(stack) > 0; {
			top := &stack[len(stack)-1]
			if top.next == top.end {
				stack = stack[:len(stack)-1]
				continue
			}
			e := top.next
			top.next++
			if o := g.EdgeTo[e]; g.EdgeLabel[e] == heapgraph.Inside && !seen[o] {
				seen[o], stack = true, append(stack, edges{g.FirstEdge[o], g.FirstEdge[o+1]})
				more = yield(o)
			}
		}
	})
}

// MembersAt yields the members of a holder, given its objects: those of its collections
// or, if it has none, the objects themselves, such as the links of a chain.
func (h *Heap) MembersAt(objects []heapgraph.ObjectID) iter.Seq[Value] {
	if h.holdCollections(objects) {
		return h.membersOf(slices.Values(objects))
	}
	return func(yield func(Value) bool) {
		count := 0
		for _, o := range objects {
			// A variable counts at the holder with what it points at.
			if _, inHeap := h.Address(o); !inHeap && len(objects) > 1 {
				continue
			}
			if count++; !yield(h.identified(h.Open(o), o).Named(Index(count - 1))) {
				return
			}
		}
	}
}

// MemberAt returns the member at a slot of a collection's own objects, with its index in that object.
// In a chain the members are the links, which are of the type element.
func (h *Heap) MemberAt(at heapgraph.Slot, element string) (member Value, index int, ok bool) {
	g, o := h.Graph, at.Object
	if _, inline := h.inlineMembers(o); inline {
		return h.Source.MemberAt(at)
	}
	if class := g.Classes[g.Class[o]]; class.Record && class.Name == element {
		return h.Open(o), 0, true
	}
	if count := g.FirstEdge[o+1] - g.FirstEdge[o]; count > peekCount || h.isArray(o) {
		index = int(at.Share * float64(count))
		e := g.FirstEdge[o] + uint32(index)
		if !leadsToMember(h.steps(e)) {
			return member, index, false
		}
		return h.Open(g.EdgeTo[e]), index, true
	}
	for member := range h.membersByEdges(o) {
		return member, 0, true
	}
	return member, 0, false
}

// isArray reports whether an object's first two edges lead to members in the same way.
func (h *Heap) isArray(o heapgraph.ObjectID) bool {
	g, first := h.Graph, h.Graph.FirstEdge[o]
	return g.FirstEdge[o+1] > first+1 && g.EdgeLabel[first] == g.EdgeLabel[first+1] && leadsToMember(h.steps(first))
}

func (h *Heap) holdCollections(objects []heapgraph.ObjectID) bool {
	for i := 0; i < len(objects); i += len(objects)/peekCount + 1 {
		if h.IsCollection(objects[i]) {
			return true
		}
	}
	return false
}

func (h *Heap) inlineMembers(o heapgraph.ObjectID) (iter.Seq[Value], bool) {
	if h.Source == nil {
		return nil, false
	}
	return h.Source.Members(o)
}

func (h *Heap) membersOf(objects iter.Seq[heapgraph.ObjectID]) iter.Seq[Value] {
	return func(yield func(Value) bool) {
		count := 0
		for o := range objects {
			members, ok := h.inlineMembers(o)
			if !ok {
				members = h.membersByEdges(o)
			}
			for v := range members {
				if count++; !yield(v.Named(Index(count - 1))) {
					return
				}
			}
		}
	}
}

// membersByEdges makes one member of a map's entry, and else one of each edge.
func (h *Heap) membersByEdges(o heapgraph.ObjectID) iter.Seq[Value] {
	g := h.Graph
	return func(yield func(Value) bool) {
		if key, value, ok := h.entryEdges(o); ok {
			yield(h.identified(Value{Kind: Entry, Object: NoObject, Parts: func(yield func(Value) bool) {
				_ = yield(h.Open(key).Named("key")) && yield(h.Open(value).Named("value"))
			}}, key))
			return
		}
		for e := g.FirstEdge[o]; e < g.FirstEdge[o+1]; e++ {
			if to := g.EdgeTo[e]; leadsToMember(h.steps(e)) && !yield(h.identified(h.Open(to), to)) {
				return
			}
		}
	}
}

// entryEdges reports whether an object points at exactly one key and one value.
func (h *Heap) entryEdges(o heapgraph.ObjectID) (key, value heapgraph.ObjectID, ok bool) {
	g, keys, elements := h.Graph, 0, 0
	if g.FirstEdge[o+1]-g.FirstEdge[o] > peekCount {
		return 0, 0, false
	}
	for e := g.FirstEdge[o]; e < g.FirstEdge[o+1]; e++ {
		if steps := h.steps(e); leadsToMember(steps) && steps[0].Kind == snapshot.StepKey {
			key, keys = g.EdgeTo[e], keys+1
		} else if leadsToMember(steps) {
			value, elements = g.EdgeTo[e], elements+1
		}
	}
	return key, value, keys == 1 && elements == 1
}

func (h *Heap) identified(v Value, by heapgraph.ObjectID) Value {
	if !h.Moving {
		v.Identity, _ = h.Address(by)
	}
	return v
}
