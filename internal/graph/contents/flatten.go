package contents

import "github.com/leakhunt/leakhunt/internal/graph/heapgraph"

// A Leaf is a value with text, somewhere in a member. Its Name is the whole way there.
type Leaf struct {
	Value
	// Field is that name with the indexes left out, so that it is the same in all members.
	Field string
}

const (
	// mostOwners is how many pointers may lead to an object that still belongs to one member:
	// an index, two links, and a few of its own parts that point back. More make it shared.
	mostOwners = 6
	// mostElements is how many elements of an inner list are read: enough to
	// show what it holds.
	mostElements = 16
	// mostDepth reaches the socket of a TLS connection within a session, with room to spare.
	mostDepth = 12
)

// A Flattener lists what a member holds. It stays out of what members share, and out of
// their neighbours.
type Flattener struct {
	places *heapgraph.Places
	// owners counts the pointers to each object, up to one more than mostOwners.
	owners []uint8
}

// NewFlattener takes one pass over the graph's edges.
func NewFlattener(h *Heap, places *heapgraph.Places) *Flattener {
	f := &Flattener{places: places, owners: make([]uint8, len(h.Graph.Class))}
	g := h.Graph
	for o, class := range g.Class {
		if g.Classes[class].Space == heapgraph.SpaceStack {
			continue // every frame of a goroutine may point at its connection
		}
		for _, to := range g.EdgeTo[g.FirstEdge[o]:g.FirstEdge[o+1]] {
			f.owners[to] = min(f.owners[to]+1, mostOwners+1)
		}
	}
	return f
}

// Leaves returns the texts in a member, nearest first, after reading at most budget values.
// The member's collection is at the place in, which may be zero.
func (f *Flattener) Leaves(member Value, in heapgraph.Place, budget int) []Leaf {
	type pending struct {
		Leaf
		depth int
	}
	var leaves []Leaf
	seen := map[heapgraph.ObjectID]bool{}
	queue := []pending{{Leaf: Leaf{Value: member.Named("")}}}
	for i := 0; i < len(queue); i++ {
		at := queue[i]
		if at.Kind == String || at.Kind == Peer || at.Kind == Plain && at.Text != "" {
			leaves = append(leaves, at.Leaf)
		}
		if at.Parts == nil || at.Kind == Peer || at.Global && i > 0 || at.depth == mostDepth || len(queue) > budget {
			continue
		}
		if o := at.Object; o != NoObject {
			isMember := i == 0 || at.depth == 1 && member.Kind == Entry
			if seen[o] || !isMember && f.isForeign(o, member, in) {
				continue
			}
			seen[o] = true
		}
		count := 0
		for part := range at.Parts {
			field := part.Name
			if at.Kind == List {
				field = "[]"
			}
			leaf := Leaf{part.Named(joinNames(at.Name, part.Name)), joinNames(at.Field, field)}
			queue = append(queue, pending{leaf, at.depth + 1})
			if count++; len(queue) > budget || at.Kind == List && count == mostElements {
				break
			}
		}
	}
	return leaves
}

func (f *Flattener) isForeign(o heapgraph.ObjectID, member Value, in heapgraph.Place) bool {
	at := f.places.Of(o)
	isNeighbour := member.Object != NoObject && at == f.places.Of(member.Object)
	return f.owners[o] > mostOwners || isNeighbour || at != 0 && f.places.Encloses(at, in)
}
