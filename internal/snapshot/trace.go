package snapshot

import (
	"time"
)

// A Trace says who was seen to change a collection, or to touch new native memory,
// in a stretch of time that ended at or before its snapshot.
type Trace struct {
	// Focus is the collection. It is nil for native memory.
	Focus *Focus    `json:"focus,omitempty"`
	Start time.Time `json:"start,omitzero"`
	// Duration is the time in which every change was seen, so that a count over it
	// is a rate. It is short if the trace was cut off.
	Duration time.Duration `json:"duration_ns"`
	// CutOff is set if the bound on hits ended the trace early.
	CutOff bool `json:"cut_off,omitempty"`
	// Watched is how many of the focus's collections were watched, of Instances in all.
	// Counts are for the watched ones only.
	Watched   int64 `json:"watched,omitempty"`
	Instances int64 `json:"instances,omitempty"`
	// Added and Removed come most frequent first. Whatever empties or replaces a
	// collection is among Removed.
	Added   []TracedStack `json:"added,omitempty"`
	Removed []TracedStack `json:"removed,omitempty"`
	// Undecided counts what may have been removals: writes whose direction could not be
	// told, and a collection that moved or shrank unwatched. Only if it is zero does an
	// empty Removed mean that nothing was removed.
	Undecided int64 `json:"undecided,omitempty"`
}

// A TracedStack counts the changes that one stack made. For a collection it starts
// at the line that changes it, never inside the runtime. For native memory it starts
// in C, and counts pages that stayed resident.
type TracedStack struct {
	Stack Stack `json:"stack"`
	Count int64 `json:"count"`
	// Bytes is set for native memory.
	Bytes int64 `json:"bytes,omitempty"`
}
