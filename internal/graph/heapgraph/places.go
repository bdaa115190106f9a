package heapgraph

import (
	"context"
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/halt"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A Place is one holder of the summary's tree. The zero Place is that of garbage.
type Place uint32

// Places says which objects count at which holder, as [Summarize] decides it.
type Places struct {
	tree *tree
	at   []nodeID // by object
	// objects has each place's, in the order of their ids.
	objects buckets[ObjectID]
}

// FindPlaces does not change g.
func FindPlaces(ctx context.Context, g *Graph) (_ *Places, err error) {
	defer halt.Catch(&err)
	p := searchPlaces(withContext(ctx, g))
	p.objects = newBuckets(len(p.tree.nodes), func(add func(uint32, ObjectID)) {
		for o, n := range p.at {
			if n != unreached {
				add(uint32(n), ObjectID(o))
			}
		}
	})
	return p, ctx.Err()
}

func withContext(ctx context.Context, g *Graph) *Graph {
	working := *g
	working.job = job{ctx: ctx}
	return &working
}

func searchPlaces(g *Graph) *Places {
	s := searchPaths(g)
	return &Places{tree: s.tree, at: s.at}
}

// Find returns the place at the end of a path. It reports false if no pointer takes that path.
func (p *Places) Find(path []snapshot.Step) (Place, bool) {
	n := top
	for _, step := range path {
		id, known := p.tree.stepIDs[step]
		child := p.tree.children.find(uint32(n), uint32(id))
		if !known || child == nil {
			return 0, false
		}
		n = *child
	}
	return Place(n), true
}

// Of returns where an object counts.
func (p *Places) Of(o ObjectID) Place { return Place(p.at[o]) }

// Objects returns those that count at the place itself, with a container's insides.
func (p *Places) Objects(at Place) []ObjectID { return p.objects.of(uint32(at)) }

// Path returns the steps from a root to a place.
func (p *Places) Path(at Place) []snapshot.Step {
	if nodeID(at) == unreached {
		return nil
	}
	return p.tree.path(nodeID(at))
}

// Encloses reports whether outer is on the path to inner, or is inner.
func (p *Places) Encloses(outer, inner Place) bool {
	for inner > outer {
		inner = Place(p.tree.nodes[inner].parent)
	}
	return inner == outer
}

// buckets are many lists in one array.
type buckets[T any] struct {
	first []uint32
	items []T
}

// newBuckets calls each twice: to count, and to fill. A list keeps the order of adding.
func newBuckets[T any](count int, each func(add func(bucket uint32, item T))) buckets[T] {
	// Each list's start is kept one further on, so that filling moves it into place.
	first := make([]uint32, count+2)
	each(func(bucket uint32, _ T) { first[bucket+2]++ })
	for i := 2; i < len(first); i++ {
		first[i] += first[i-1]
	}
	items := make([]T, first[count+1])
	each(func(bucket uint32, item T) {
		items[first[bucket+1]] = item
		first[bucket+1]++
	})
	return buckets[T]{first, items}
}

func (b buckets[T]) of(bucket uint32) []T {
	return slices.Clip(b.items[b.first[bucket]:b.first[bucket+1]])
}
