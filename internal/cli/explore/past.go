package explore

import (
	"cmp"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/graph/contents"
	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
)

// This file lists a holder's members by what they show of the past.

const (
	// pastValues reaches the socket of a TLS connection within a large session.
	pastValues = 600
	// mostOldest is more than anyone scrolls through.
	mostOldest = 1000
)

func (b *browser) pastActions(h contents.Located) (actions []action) {
	if h.Shape == nil {
		return nil
	}
	if len(b.closed) > 0 {
		actions = append(actions, action{"x", "finished", func() *screen { return b.finished(h) }})
	}
	if b.flattener != nil {
		actions = append(actions, action{"a", "oldest", func() *screen { return b.oldest(h) }})
	}
	return actions
}

func closedStreams(g *heapgraph.Graph) map[heapgraph.ObjectID]bool {
	closed := map[heapgraph.ObjectID]bool{}
	for _, s := range g.Streams {
		if s.Closed {
			closed[s.Object] = true
		}
	}
	return closed
}

// walkParts shows visit what lies in a member of the holder at a place, but for what counts elsewhere.
func (b *browser) walkParts(w *contents.Walker, member contents.Value, at heapgraph.Place, visit func(contents.Part)) {
	owns := func(o heapgraph.ObjectID) bool { return b.index.Of(o) != at && b.index.Encloses(at, b.index.Of(o)) }
	w.Walk(member, contents.Bounds{Values: pastValues, Owns: owns}, visit)
}

func (b *browser) finished(h contents.Located) *screen {
	at, _ := b.index.Find(h.Path)
	s := b.members(h)
	s.stop()
	s.title, s.empty = "Finished members of "+contents.HolderName(h.Path), "None has a closed socket, file or stream."
	s.list = lazyList(func(yield func(func() row) bool) {
		var walker contents.Walker
		for member := range b.Heap.MembersAt(b.index.Objects(at)) {
			var found func() row
			b.walkParts(&walker, member, at, func(p contents.Part) {
				if b.closed[p.Object] {
					found = func() row { return b.valueRow(member, at) }
				}
			})
			if !yield(found) {
				return
			}
		}
	})
	return s
}

// oldest goes by each member's earliest time. Its rows come once all have been read.
func (b *browser) oldest(h contents.Located) *screen {
	type dated struct {
		member  contents.Value
		seconds int64
	}
	at, _ := b.index.Find(h.Path)
	s, now := b.members(h), b.Snapshot.Time
	s.stop()
	s.title, s.empty = "Oldest members of "+contents.HolderName(h.Path)+", by the earliest time in each", "None has a time of the last year."
	s.list = lazyList(func(yield func(func() row) bool) {
		var walker contents.Walker
		var oldest []dated
		for member := range b.Heap.MembersAt(b.index.Objects(at)) {
			earliest := now.Unix() + 1
			b.walkParts(&walker, member, at, func(p contents.Part) {
				if seconds, ok := contents.UnixSeconds(p.Number, now); ok {
					earliest = min(earliest, seconds)
				}
			})
			i, _ := slices.BinarySearchFunc(oldest, earliest+1, func(d dated, seconds int64) int { return cmp.Compare(d.seconds, seconds) })
			if earliest <= now.Unix() && i < mostOldest {
				oldest = slices.Insert(oldest[:min(len(oldest), mostOldest-1)], i, dated{member, earliest})
			}
			if !yield(nil) {
				return
			}
		}
		for _, d := range oldest {
			age := units.Duration(time.Duration(now.Unix()-d.seconds) * time.Second)
			if !yield(func() row { return prefixed(age+" old  ", b.valueRow(d.member, at)) }) {
				return
			}
		}
	})
	return s
}
