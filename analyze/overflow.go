package analyze

import (
	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/outlook"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/memlimit"
)

// Without a known limit, bounds beyond this are more than most machines would bear.
const hugeBoundBytes = 16 << 30

// outlooksOf returns each candidate's outlook and, if memory runs out before its bound
// is reached, a sentence that says so. All that is filling shares the room that is left.
func outlooksOf(w *window.Window, candidates []*candidate.Candidate) (outlooks []outlook.Answer, overflow []string) {
	outlooks, overflow = make([]outlook.Answer, len(candidates)), make([]string, len(candidates))
	toCome := make([]int64, len(candidates))
	var totalBytes int64
	for i, c := range candidates {
		outlooks[i] = c.Outlook(w)
		b := outlooks[i].Stop
		// One that only fills capacity which is already allocated needs no more memory.
		if b != nil && (b.By != outlook.ByCapacity || c.HeapBytes == nil || c.HeapBytes.Rise() > 0) {
			toCome[i] = min(max(0, b.BytesThen-c.Bytes.Last()), 1<<50) // capped, so that the sum cannot overflow
			totalBytes += toCome[i]
		}
	}
	why := beyondLimit(w, totalBytes)
	for i, bytes := range toCome {
		const leastParts = 10 // under a tenth of the total is not what fills the memory
		if bytes > 0 && bytes >= totalBytes/leastParts {
			overflow[i] = why
		}
	}
	return outlooks, overflow
}

// beyondLimit says why there is no room for that much more heap. It is empty if there is.
func beyondLimit(w *window.Window, bytes int64) string {
	m := w.Last().Memory
	nearest := memlimit.Nearest(m, w.Heap.Last())
	switch room := max(0, nearest.Bytes-nearest.UsedBytes); {
	case nearest.Bytes == 0 && bytes > hugeBoundBytes:
		return "but that is more memory than the process is likely to get"
	case nearest.Bytes == 0:
	case bytes > room:
		return "but all that is filling will go beyond the memory limit of " + units.Bytes(nearest.Bytes)
	case m.RuntimeLimitBytes == 0 && !w.Language.Managed && 2*bytes > room:
		return "but without GOMEMLIMIT the heap grows to twice that, which is beyond the memory limit of " + units.Bytes(nearest.Bytes)
	}
	return ""
}

// underLimit returns the snapshots with a limit that the user gave, unless that is zero.
func underLimit(snapshots []*snapshot.Snapshot, limitBytes int64) []*snapshot.Snapshot {
	if limitBytes == 0 {
		return snapshots
	}
	limited := make([]*snapshot.Snapshot, len(snapshots))
	for i, s := range snapshots {
		limited[i] = new(*s)
		limited[i].Memory.LimitBytes, limited[i].Memory.ChargedBytes = limitBytes, 0 // what a cgroup is charged may be others' too
	}
	return limited
}
