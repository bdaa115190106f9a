package endpoint

import "context"

// By the time the figures are read, the heap has gained some megabytes of garbage,
// which hide a slow leak. Only the text profile reads them at the very end of a
// collection. That takes another one, which costs milliseconds under this size.
const smallHeapBytes = 32 << 20

// Even that count has what was allocated while the collection ran. On a busy machine,
// half of the counts of a process that allocates 50 MB a second were megabytes too high.
const (
	mostCounts = 5
	// sameCountBytes is a third of the least growth that the analyser reports.
	sameCountBytes = 64 << 10
)

// countLiveHeap improves on a rough count. Garbage seldom comes to the same amount
// twice, so it counts until it gets the lowest result again, or that of the last snapshot.
func (e *Endpoint) countLiveHeap(ctx context.Context, roughBytes int64) int64 {
	if !e.countHeap || roughBytes == 0 || roughBytes >= smallHeapBytes {
		return roughBytes
	}
	lowest, expected := roughBytes, min(e.countedBytes, roughBytes)
	for range mostCounts {
		count := e.readHeapText(ctx, true).HeapAllocBytes
		if count == 0 {
			break
		}
		lowest = min(lowest, count)
		if max(count-expected, expected-count) <= sameCountBytes {
			break
		}
		expected = lowest
	}
	e.countedBytes = lowest
	return lowest
}
