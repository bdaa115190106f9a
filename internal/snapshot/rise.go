package snapshot

import "time"

// A Rise is a fast climb of a process's RSS, as it was recorded between snapshots. The analyser
// decides whether it was a spike.
type Rise struct {
	// PID is zero for a process that is not local.
	PID int `json:"pid,omitempty"`
	// Time is when it began, and TopTime when it stopped climbing.
	Time    time.Time `json:"time"`
	TopTime time.Time `json:"top_time"`
	// EndTime is when its memory was first seen to be gone, or the process was. It is zero if neither was.
	EndTime   time.Time `json:"end_time,omitzero"`
	FromBytes int64     `json:"from_bytes"`
	PeakBytes int64     `json:"peak_bytes"`
	// Poll is the time between two readings of RSS before it.
	Poll time.Duration `json:"poll_ns,omitempty"`
	// Fatal is set if the process ended in it, and OutOfMemory if the kernel counted an OOM kill then.
	Fatal       bool `json:"fatal,omitempty"`
	OutOfMemory bool `json:"out_of_memory,omitempty"`
	// Heap is nil unless the runtime's allocation records were read.
	Heap *HeapRise `json:"heap,omitempty"`
}

// A HeapRise is what the allocation records gained in a [Rise]. All sizes are sampled.
type HeapRise struct {
	// TotalBytes is the most that the whole heap gained, garbage included.
	TotalBytes int64 `json:"total_bytes"`
	// UnusualBytes is the part from stacks that allocated faster, or kept more, than they had until then.
	// The other fields are about those stacks.
	UnusualBytes int64 `json:"unusual_bytes"`
	// SurvivedBytes of it outlived a collection. AllocatedBytes also counts what was collected meanwhile.
	SurvivedBytes  int64 `json:"survived_bytes,omitempty"`
	AllocatedBytes int64 `json:"allocated_bytes,omitempty"`
	// Calmed is set once they were seen to slow down again.
	Calmed bool `json:"calmed,omitempty"`
	// Sites are the largest of them, largest first.
	Sites []Site `json:"sites,omitempty"`
}

// Bytes returns how far RSS rose.
func (r Rise) Bytes() int64 { return r.PeakBytes - r.FromBytes }
