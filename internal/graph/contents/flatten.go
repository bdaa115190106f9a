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
)

// A Flattener lists what a member holds. It stays out of what members share, and out of
// their neighbours.
type Flattener struct {
	places *heapgraph.Places
	// owners counts the pointers to each object, up to one more than mostOwners.
	owners []uint8
	walker Walker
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
// They are marked, and not yet hidden. The member's collection is at the place in, which may be zero.
func (f *Flattener) Leaves(member Value, in heapgraph.Place, budget int) []Leaf {
	var leaves []Leaf
	owns := func(o heapgraph.ObjectID) bool { return !f.isForeign(o, member, in) }
	f.walker.Walk(MarkSecrets(member), Bounds{Values: budget, Elements: mostElements, Owns: owns}, func(p Part) {
		if p.Kind == String || p.Kind == Peer || p.Kind == Plain && p.Text != "" {
			leaves = append(leaves, Leaf{p.Named(p.Path()), p.Field()})
		}
	})
	return leaves
}

func (f *Flattener) isForeign(o heapgraph.ObjectID, member Value, in heapgraph.Place) bool {
	at := f.places.Of(o)
	isNeighbour := member.Object != NoObject && at == f.places.Of(member.Object)
	return f.owners[o] > mostOwners || isNeighbour || at != 0 && f.places.Encloses(at, in)
}
