package heapgraph

import (
	"cmp"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	// LeastWasteBytes keeps out of the table what no fix would be worth.
	LeastWasteBytes = 64 << 10
	// A map is sparse under sparseFill, as in Eclipse Memory Analyzer. One that has just doubled has
	// grownFill, and a new one up to firstSlots.
	sparseFill, grownFill, firstSlots = 0.21, 0.375, 16
)

// A Pin is an array of which little is in use.
type Pin struct {
	Array ObjectID
	// UnusedBytes is an estimate, which may stand for other arrays too.
	UnusedBytes int64
}

// countWaste gives an array's waste to the pile whose members pin it, and a collection's to itself.
func (c *census) countWaste(pileOf []nodeID) {
	add := func(n nodeID, by snapshot.WasteCause, bytes int64) {
		if bytes >= LeastWasteBytes {
			c.tallies[n].row.EnsurePast().AddWaste(by, bytes)
		}
	}
	var pinned pairTable[int64]
	for _, pin := range c.g.Pins {
		if n := c.at[pin.Array]; n != unreached {
			*pinned.at(uint32(cmp.Or(pileOf[n], n)), 0) += pin.UnusedBytes
		}
	}
	for i, key := range pinned.keys {
		add(nodeID(key.a), snapshot.WastePinned, min(pinned.values[i], c.tallies[key.a].bytes))
	}
	for n := top + 1; int(n) < len(c.nodes); n++ {
		if c.tallies[n].bytes < LeastWasteBytes {
			continue
		}
		add(n, snapshot.WasteSparse, c.sparseBytes(n))
		if slice, bytes := c.staleBytes(n); bytes > 0 {
			add(slice, snapshot.WasteStale, bytes)
		}
	}
}

func (c *census) sparseBytes(n nodeID) int64 {
	t, slotBytes := &c.tallies[n], c.slotBytes[n]
	if slotBytes == 0 {
		return 0
	}
	slots := float64(cmp.Or(t.shape.Capacity, t.shallow/slotBytes) - firstSlots*t.shape.Count)
	if members := float64(t.shape.Length); members < sparseFill*slots {
		return min(int64(slots-members/grownFill)*slotBytes, t.shallow)
	}
	return 0
}

// staleBytes returns the slice whose elements lead to n, and what its arrays keep there beyond its length.
func (c *census) staleBytes(n nodeID) (slice nodeID, bytes int64) {
	t, element := &c.tallies[n], n
	for element > top && c.step(element).Kind == snapshot.StepField && c.tallies[c.nodes[element].parent].objects == 0 {
		element = c.nodes[element].parent // the elements are structs
	}
	slice = c.nodes[element].parent
	of := &c.tallies[slice]
	// The compiler need not keep the length of a variable on a stack, and one of the runtime's roots stands for many variables.
	hasLength := c.step(slice).Kind != snapshot.StepLocal && c.step(slice).Kind != snapshot.StepRuntime
	if c.step(element).Kind != snapshot.StepElement || of.shape == nil || of.shape.Kind != snapshot.ShapeSlice ||
		!hasLength || c.nodes[element].recursive || c.nodes[slice].recursive {
		return slice, 0
	}
	// A member that was moved down leaves a second pointer to itself behind, which keeps nothing.
	kept := min(t.refs, t.objects)
	if kept <= of.shape.Length || of.bytes == 0 {
		return slice, 0
	}
	// A longer slice of the same array may use the rest.
	alone := float64(of.bytes-of.surviving) / float64(of.bytes)
	return slice, int64(alone * float64(t.bytes) * float64(kept-of.shape.Length) / float64(kept))
}
