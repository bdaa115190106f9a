// Package restart tells whether snapshots come from one run of a program. The
// verdict, the gate and a watch all ask here, so that they agree.
package restart

import (
	"fmt"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/stackkey"
)

// StartTimeSlack is how far two readings of one process's start time can differ:
// /proc rounds it to clock ticks and to the boot time's second.
const StartTimeSlack = 2 * time.Second

// Between reports whether two snapshots, in order, are of different processes.
func Between(a, b *snapshot.Snapshot) bool { return Reason(a, b, &stackkey.Cache{}) != "" }

// SinceLast counts the snapshots of the latest process.
func SinceLast(snapshots []*snapshot.Snapshot) int {
	var keys stackkey.Cache
	for i := len(snapshots) - 1; i > 0; i-- {
		if Reason(snapshots[i-1], snapshots[i], &keys) != "" {
			return len(snapshots) - i
		}
	}
	return len(snapshots)
}

// Reason says why b, the later snapshot, cannot come from a's process. It is empty if it can.
func Reason(a, b *snapshot.Snapshot, keys *stackkey.Cache) string {
	ta, tb := a.Target, b.Target
	switch {
	case differ(ta.Program, tb.Program):
		return fmt.Sprintf("the program was %s, then %s", ta.Program, tb.Program)
	case differ(ta.BuildID, tb.BuildID):
		return "the build changed"
	case differ(ta.PID, tb.PID):
		return fmt.Sprintf("pid %d became %d", ta.PID, tb.PID)
	case !ta.StartTime.IsZero() && !tb.StartTime.IsZero() && tb.StartTime.Sub(ta.StartTime).Abs() > StartTimeSlack:
		return "the start time changed"
	case b.Memory.TotalAllocBytes > 0 && b.Memory.TotalAllocBytes < a.Memory.TotalAllocBytes,
		// A profile that was read from memory lacks the records of freed objects.
		a.Graph == nil && b.Graph == nil && allocationsFell(a.Heap, b.Heap, keys):
		return "the total ever allocated fell"
	case a.Graph == nil && b.Graph == nil && strangers(a.Heap, b.Heap, keys):
		return "they have no allocation stack in common"
	}
	return ""
}

func differ[T comparable](a, b T) bool {
	var unknown T
	return a != unknown && b != unknown && a != b
}

// strangers reports whether two profiles share no stack. What a process allocates
// as it starts is in all of its profiles, once they have more than a few samples.
func strangers(a, b *snapshot.Heap, keys *stackkey.Cache) bool {
	const leastStacks = 10
	if a == nil || b == nil || min(len(a.Sites), len(b.Sites)) < leastStacks {
		return false
	}
	probes := keys.Sites(a)
	known := make(map[stackkey.Key]bool)
	// Try a's first few stacks before all of them. One nearly always matches, which saves a large map.
	for _, size := range []int{leastStacks, len(probes)} {
		for _, key := range probes[:size] {
			known[key] = true
		}
		if slices.ContainsFunc(keys.Sites(b), func(key stackkey.Key) bool { return known[key] }) {
			return false
		}
	}
	return true
}

// allocationsFell reports whether the totals ever allocated, which only rise within one process, fell
// for at least a tenth of the stacks in both profiles. Between processes they fall for most.
func allocationsFell(a, b *snapshot.Heap, keys *stackkey.Cache) bool {
	if !Cumulative(a) || !Cumulative(b) {
		return false
	}
	now := make(map[stackkey.Key]int64, len(b.Sites))
	for i, key := range keys.Sites(b) {
		now[key] += b.Sites[i].AllocatedBytes
	}
	fell, common := 0, 0
	for i, key := range keys.Sites(a) {
		if later, ok := now[key]; ok {
			common++
			if later < a.Sites[i].AllocatedBytes {
				fell++
			}
		}
	}
	return fell > 0 && 10*fell >= common
}

// Cumulative reports whether a profile counts allocations since the process
// began. Continuous profilers send only those since their last upload.
func Cumulative(h *snapshot.Heap) bool {
	return h != nil && h.Duration == 0 &&
		!slices.ContainsFunc(h.Sites, func(s snapshot.Site) bool { return s.AllocatedBytes < s.Bytes })
}
