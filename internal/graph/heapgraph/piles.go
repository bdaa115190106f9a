package heapgraph

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/halt"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	// Collections with fewer members each than leastMeanLength are parts of their owners.
	leastMeanLength = 4
	// The mostPiles largest rows are sampled, of those with leastPileMembers and a share of the heap.
	// In a real server half of those are only large for what lies below them.
	mostPiles, leastPileMembers, leastPileShare = 16, 32, 0.005
	// A map is about half full, so pileSlots give some 250 members, and a share to within 6 in 100.
	pileSlots = 512
)

// A Pile is one of the largest collections in the table of fields, with a sample of its memory.
type Pile struct {
	Row *snapshot.FieldUsage
	// Slots are spread evenly over the collections' own objects, in the order of those.
	Slots []Slot
	// Holds reports whether an object counts below the collections, and so is a part of a member.
	Holds func(ObjectID) bool
}

// A Slot is a point within an object, as a share of its size.
type Slot struct {
	Object ObjectID
	Share  float64
}

// addPast gives the rows what their members show. It needs the rows, the edges and each object's node.
func (c *census) addPast(rows []*snapshot.FieldUsage) {
	pileOf := c.enclosingPiles()
	c.countFinished(pileOf)
	c.countWaste(pileOf)
	largest := c.largestPiles(rows)
	for _, row := range largest {
		if c.g.IsFromStart != nil && row.Bytes >= snapshot.LeastPileBytes { // reading code takes time
			c.markLoaded(row)
		}
	}
	if c.g.Examine != nil {
		for _, pile := range c.samplePiles(largest) {
			c.g.Examine(pile)
		}
	}
}

// markLoaded asks that nine tenths of a row's memory be from the start.
func (c *census) markLoaded(row *snapshot.FieldUsage) {
	var loadedBytes, laterBytes int64
	for i, s := range c.g.Samples {
		switch n := c.at[s.Object]; {
		case c.tallies[n].row != row && !c.liesBelow(n, row):
		case c.g.IsFromStart(i):
			loadedBytes += s.Bytes
		default:
			laterBytes += s.Bytes
		}
	}
	if loadedBytes > 9*laterBytes && 2*loadedBytes > row.Bytes {
		row.EnsurePast().Loaded = true
	}
}

func isPile(s *snapshot.Shape) bool {
	if s == nil || s.Length < leastMeanLength*max(s.Count, 1) {
		return false
	}
	return s.Kind != snapshot.ShapeBytes && s.Kind != snapshot.ShapeHandle && s.Kind != snapshot.ShapePool
}

// enclosingPiles returns, for each node, the nearest at or above it that has many members, or unreached.
// A group of goroutines is one.
func (c *census) enclosingPiles() []nodeID {
	pileOf := make([]nodeID, len(c.nodes))
	for n := top + 1; int(n) < len(c.nodes); n++ {
		t, above := &c.tallies[n], pileOf[c.nodes[n].parent]
		// A buffer or a table that each member has is a part of that member, however long it is.
		isPart := above != unreached && t.shape != nil && t.shape.Count >= max(leastPileMembers, c.membersAt(above)/2)
		isCrowd := c.step(n).Kind == snapshot.StepGoroutine && t.refs >= leastPileMembers
		if pileOf[n] = above; isPile(t.shape) && !isPart || isCrowd {
			pileOf[n] = n
		}
	}
	return pileOf
}

func (c *census) membersAt(pile nodeID) int64 {
	if c.step(pile).Kind == snapshot.StepGoroutine {
		return c.tallies[pile].refs
	}
	return c.tallies[pile].shape.Length
}

// A sampler spreads a pile's slots over its objects as they come.
type sampler struct {
	Pile
	totalBytes, seenBytes float64
	// nextBytes is where the next slot lies.
	nextBytes float64
}

// advance picks at random within each step, since members often take turns to be of one sort.
func (s *sampler) advance(random *rand.Rand) {
	s.nextBytes = (float64(len(s.Slots)) + random.Float64()) * s.totalBytes / pileSlots
}

func (c *census) samplePiles(largest []*snapshot.FieldUsage) []Pile {
	samplers := map[*snapshot.FieldUsage]*sampler{}
	for _, row := range largest {
		samplers[row] = &sampler{Pile: Pile{Row: row, Holds: func(o ObjectID) bool { return c.liesBelow(c.at[o], row) }}}
	}
	byNode := make([]*sampler, len(c.nodes))
	for n := range c.tallies {
		if t := &c.tallies[n]; t.shape != nil && samplers[t.row] != nil {
			byNode[n] = samplers[t.row]
			byNode[n].totalBytes += float64(t.shallow)
		}
	}
	random := rand.New(rand.NewPCG(1, 1)) // equal graphs give equal summaries
	for o, n := range c.at {
		s := byNode[n]
		if halt.Poll(c.g.job.ctx, o); s == nil {
			continue
		}
		size := float64(c.g.heapSize(ObjectID(o)))
		for ; s.nextBytes < s.seenBytes+size; s.advance(random) {
			s.Slots = append(s.Slots, Slot{ObjectID(o), (s.nextBytes - s.seenBytes) / size})
		}
		s.seenBytes += size
	}
	piles := make([]Pile, len(largest))
	for i, row := range largest {
		piles[i] = samplers[row].Pile
	}
	return piles
}

func (c *census) largestPiles(rows []*snapshot.FieldUsage) []*snapshot.FieldUsage {
	var piles []*snapshot.FieldUsage
	for _, row := range rows {
		isLarge := float64(row.Bytes) >= leastPileShare*float64(c.tallies[top].bytes)
		if isLarge && isPile(row.Shape) && row.Shape.Length >= leastPileMembers && row.Root() == snapshot.RootNone {
			piles = append(piles, row)
		}
	}
	slices.SortStableFunc(piles, func(a, b *snapshot.FieldUsage) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return piles[:min(len(piles), mostPiles)]
}

func (c *census) liesBelow(n nodeID, row *snapshot.FieldUsage) bool {
	if c.tallies[n].row == row {
		return false // a neighbour in a chain
	}
	for n > top && c.tallies[n].row != row {
		n = c.nodes[n].parent
	}
	return n > top
}
