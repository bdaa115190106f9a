package heapcopy

import (
	"math"

	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/spans"
)

// These are words of runtime.gcControllerState, which has no descriptor. They are
// the same in Go 1.22 to 1.27.
const (
	memoryLimitWord = 1
	globalsScanWord = 18
	heapMarkedWord  = 19
)

// spanPagesOffset leads from runtime.mheap's list of spans to the next field, pagesInUse.
const spanPagesOffset = 3 * mem.WordSize

// collector returns the start of the collector's state, or nil.
func (r *Process) collector() []byte {
	if r.gcController == 0 {
		return nil
	}
	return r.Memory.Bytes(r.gcController, (heapMarkedWord+1)*mem.WordSize)
}

// MemoryLimit returns GOMEMLIMIT, or zero.
func (r *Process) MemoryLimit() int64 {
	limit := int64(mem.Word(r.collector(), memoryLimitWord))
	if limit < 0 || limit == math.MaxInt64 {
		return 0
	}
	return limit
}

// A RuntimeCount is the collector's own account of the heap, which a graph is
// checked against. It is zero where it could not be read.
type RuntimeCount struct {
	// MarkedBytes were reachable at the end of the last collection, if there was one.
	MarkedBytes uint64
	// SpanBytes is the allocator's exact sum of the spans that hold objects.
	SpanBytes uint64
}

// CountNow reads it, without a pause.
func (r *Process) CountNow() RuntimeCount {
	state := r.collector()
	// globalsScan should be the size of Data and BSS, which confirms the word
	// indexes. With plugins it is larger, and the count is given up.
	if mem.Word(state, globalsScanWord) != r.Binary.Data.Size()+r.Binary.BSS.Size() {
		return RuntimeCount{}
	}
	pages := mem.Word(r.Memory.Bytes(r.allSpans+spanPagesOffset, mem.WordSize), 0)
	return RuntimeCount{MarkedBytes: mem.Word(state, heapMarkedWord), SpanBytes: pages * spans.PageBytes}
}
