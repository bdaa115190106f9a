package analyze

import "github.com/leakhunt/leakhunt/profile"

const (
	// Go collects no sooner than at this heap size.
	leastHeapGoalBytes = 4 << 20
	// An object with a finalizer outlives the collection that finds it dead.
	cyclesToFinalize = 2
)

// isFinalizers recognises what only finalizers or cleanups keep. Until the next
// collection, garbage gathers there just as a leak would.
func (t *holderTree) isFinalizers(c *cell, _ *collection) bool {
	if c.top.Kind != profile.StepRuntime || c.top.Name != "finalizers" && c.top.Name != "cleanups" || isJVM(t.w.target) {
		return false
	}
	c.advice = finalizerAdvice
	cycleBytes := max(t.w.heap.last()-c.bytes.last(), leastHeapGoalBytes)
	if !t.w.collected() && c.bytes.last() <= cyclesToFinalize*cycleBytes {
		c.atMost = Low
		c.note("no collection was seen in the window, so this may be garbage that waits for one")
	} else {
		c.note("collections have not released it")
	}
	return true
}

// collected reports whether the garbage fell by half between two graphs.
func (w *window) collected() bool {
	var before int64
	for _, s := range w.snapshots {
		garbage := max(s.Graph.AllocatedBytes-s.Graph.ReachableBytes, 0)
		if 2*garbage < before {
			return true
		}
		before = garbage
	}
	return false
}
