package capture

import (
	"math"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/restart"
	"github.com/leakhunt/leakhunt/internal/snapshot/stackkey"
)

const (
	// recentKept snapshots are never thinned: they show what led up to a death.
	recentKept = 4
	// edgeWeight multiplies the cost of dropping a process's first or last snapshot. It is finite so
	// that a crash loop cannot fill the history with them.
	edgeWeight = 16
	// Snapshots with nothing but RSS are dropped first once they are over 1/bareShare of the limit. At
	// the default limit that leaves twelve, enough to draw the curve.
	bareShare = 8
)

// thin returns the indexes of the limit snapshots that best cover the time
// watched. The first and the latest always stay, and so do enough of the latest
// process for a verdict, however short its life beside the earlier ones.
func thin(snapshots []*snapshot.Snapshot, limit int) []int {
	kept := make([]int, len(snapshots))
	for i := range kept {
		kept[i] = i
	}
	// runOf gives for each snapshot the index of its process's first.
	runOf := make([]int, len(snapshots))
	var keys stackkey.Cache
	for i := 1; i < len(snapshots); i++ {
		if runOf[i] = runOf[i-1]; restart.Reason(snapshots[i-1], snapshots[i], &keys) != "" {
			runOf[i] = i
		}
	}
	for len(kept) > limit {
		recent := min(recentKept, limit-1)
		if earlier, _ := slices.BinarySearch(kept, runOf[len(runOf)-1]); len(kept)-earlier <= min(MinKeep, limit-2) {
			recent = max(recent, len(kept)-earlier)
		}
		// Days of RSS alone must not push out the graphs that a verdict rests on.
		bare := slices.DeleteFunc(slices.Clone(kept[1:len(kept)-recent]), func(at int) bool { return !snapshots[at].OnlyRSS() })
		onlyBare := len(bare) > limit/bareShare
		victim, least := 1, math.Inf(1)
		for i := 1; i < len(kept)-recent; i++ {
			if onlyBare && !snapshots[kept[i]].OnlyRSS() {
				continue
			}
			loss := lossWithout(snapshots, kept, i)
			if runOf[kept[i-1]] != runOf[kept[i+1]] {
				loss *= edgeWeight
			}
			if loss < least {
				victim, least = i, loss
			}
		}
		kept = slices.Delete(kept, victim, victim+1)
	}
	return kept
}

// lossWithout is the gap that dropping kept[i] would leave. Graphs form a series
// of their own, so the gap that counts for one is between its fellow graphs.
func lossWithout(snapshots []*snapshot.Snapshot, kept []int, i int) float64 {
	s := snapshots[kept[i]]
	neighbour := func(direction int) time.Time {
		j := i + direction
		for j > 0 && j < len(kept)-1 && s.Graph != nil && snapshots[kept[j]].Graph == nil {
			j += direction
		}
		return snapshots[kept[j]].Time
	}
	return neighbour(1).Sub(neighbour(-1)).Seconds()
}
