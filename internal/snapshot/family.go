package snapshot

import "slices"

// A Child is a process that was not read, and of which only the size is known.
type Child struct {
	PID     int    `json:"pid"`
	Program string `json:"program,omitempty"`
	// AnonRSSBytes is its resident memory with no file behind it.
	AnonRSSBytes int64 `json:"anon_rss_bytes"`
}

// EachProcess returns the snapshots, and then those of each other process of their command.
func EachProcess(snapshots []*Snapshot) [][]*Snapshot {
	each := [][]*Snapshot{snapshots}
	for _, s := range snapshots {
		if s != nil {
			each = slices.Concat(each, s.Others)
		}
	}
	return each
}
