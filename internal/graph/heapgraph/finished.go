package heapgraph

import (
	"slices"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	// Any server has a few connections that have just been closed.
	leastFinished = 10
	// With mostMarks, the loss of one member in fifty is seen nine times in ten.
	mostMarks = 128
)

// A Stream is an object that stands for a socket, a file or the like.
type Stream struct {
	Object ObjectID
	Kind   snapshot.StreamKind
	Closed bool
}

// streams counts those at one node. A member has one there at most, and may have others at other nodes.
type streams struct {
	kind         snapshot.StreamKind
	open, closed int64
}

// countFinished counts each pile's members that have a closed stream of their own, and no open one. A
// stream that members share is one object, and so counts once.
func (c *census) countFinished(pileOf []nodeID) {
	var byNode pairTable[streams]
	for _, s := range c.g.Streams {
		if n := c.at[s.Object]; pileOf[n] != unreached {
			at := byNode.at(uint32(pileOf[n]), uint32(n))
			if at.kind = s.Kind; s.Closed {
				at.closed++
			} else {
				at.open++
			}
		}
	}
	var byPile pairTable[streams]
	for i, key := range byNode.keys {
		most, at := byPile.at(key.a, 0), byNode.values[i]
		if at.closed > most.closed {
			most.kind, most.closed = at.kind, at.closed
		}
		most.open = max(most.open, at.open)
	}
	for i, key := range byPile.keys {
		most := byPile.values[i]
		count := min(most.closed, c.membersAt(nodeID(key.a))-most.open)
		if count < leastFinished {
			continue
		}
		past := c.tallies[key.a].row.EnsurePast()
		if past.Finished == nil {
			past.Finished = &snapshot.Finished{Stream: most.kind}
		}
		past.Finished.Members += count
	}
	if c.g.Identify != nil {
		c.markFinished(pileOf)
	}
}

func (c *census) markFinished(pileOf []nodeID) {
	for _, s := range c.g.Streams {
		row := c.tallies[pileOf[c.at[s.Object]]].row
		if !s.Closed || row == nil || row.Past == nil || row.Past.Finished == nil {
			continue
		}
		f, mark := row.Past.Finished, c.g.Identify(s.Object)
		if i, known := slices.BinarySearch(f.Marks, mark); !known && i < mostMarks {
			f.Marks = slices.Insert(f.Marks[:min(len(f.Marks), mostMarks-1)], i, mark)
		}
	}
}
