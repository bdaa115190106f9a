package endpoint

import "context"

// A heap under smallHeapBytes is counted again. By the time the usual figures are read, it has gained some
// megabytes of garbage, which hide a slow leak. Only the text heap profile reads its figures right at the end
// of a collection. That forces another collection, which costs milliseconds under this size.
const smallHeapBytes = 32 << 20

// Even that count includes what was allocated while the collection ran, so it is repeated up to
// mostCounts times. On a busy machine, half of the counts of a process that allocates 50 MB a second
// were megabytes too high.
const (
	mostCounts = 5
	// Counts within sameCountBytes agree. It is a third of the least growth that the analyser reports.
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
