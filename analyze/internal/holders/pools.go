package holders

import (
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// pool returns the pool whose objects are the region's memory, or nil.
func (r *region) pool() *node {
	for n := r.top; n != nil; n = n.parent {
		if n.Is(snapshot.ShapePool) && n.field != nil {
			return n
		}
		if n != r.top && n.Shape != nil {
			break
		}
	}
	return nil
}

// whileFull returns a pool's sizes without the moments at which a quarter of its objects were in use, and so
// were counted elsewhere. Those get the size of the snapshots around them.
func (n *node) whileFull(sizes trend.Series) trend.Series {
	objects, out := n.field.lengths(), slices.Clone(sizes)
	usual := slices.Sorted(slices.Values(objects))[len(objects)/2]
	lent := lists.Map(objects, func(count int64) bool { return 4*count < 3*usual })
	before := slices.Index(lent, false)
	for i := range out {
		if !lent[i] {
			before = i
		} else if next := slices.Index(lent[i:], false); next > 0 && before < i {
			out[i] = sizes[before] + (sizes[i+next]-sizes[before])*int64(i-before)/int64(i+next-before)
		} else {
			out[i] = sizes[before]
		}
	}
	return out
}

// swellingPool returns the region's pool, if its bytes grow at least twice as fast as its objects.
func (g growth) swellingPool() *node {
	pool := g.pool()
	if pool == nil || len(g.size) == 1 {
		return nil
	}
	objects := pool.whileFull(pool.field.lengths())
	if 2*float64(objects.Rise())*float64(g.size.Last()) > float64(g.size.Rise())*float64(objects.Last()) && !g.isRoom {
		return nil
	}
	return pool
}
