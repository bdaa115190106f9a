package heapcopy

import (
	"time"

	"github.com/leakhunt/leakhunt/internal/flat"
	"github.com/leakhunt/leakhunt/internal/goheap/image"
	"github.com/leakhunt/leakhunt/internal/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/goheap/spans"
	"github.com/leakhunt/leakhunt/internal/parallel"
)

// A spanReader keeps its memory between readings, to spare the pause the page faults.
type spanReader struct {
	spans   []spans.Span
	scratch [parallel.MaxWorkers][]byte
	// surveyed is when the last survey ended, and surveyTime what it took.
	surveyed   time.Time
	surveyTime time.Duration
}

// readSpans lists all spans, in any state. The next call reuses the result.
func (r *Process) readSpans(writable mem.RangeSet) []spans.Span {
	const batch = 1024 // fits a core's cache
	sr := &r.spanReader
	list, size := r.sliceAt(r.allSpans, writable), r.Layout.Span.Size
	count := len(list) / mem.WordSize
	if cap(sr.spans) < count {
		sr.spans = flat.Make[spans.Span](uint64(count), uint64(count+count/8))
	}
	sr.spans = sr.spans[:count]
	parallel.ForEach((count+batch-1)/batch, func(worker, b int) {
		if sr.scratch[worker] == nil {
			sr.scratch[worker] = make([]byte, batch*size)
		}
		spans, raw := sr.spans[b*batch:min(count, (b+1)*batch)], sr.scratch[worker]
		var chunks []image.Chunk
		for i := range uint64(len(spans)) {
			chunks = image.AppendChunk(chunks, mem.Word(list, uint64(b*batch)+i), raw[i*size:(i+1)*size])
		}
		r.Memory.Read(chunks)
		for i := range spans {
			spans[i].Parse(raw[uint64(i)*size:][:size], &r.Layout, writable, r.Binary.GreenTea)
		}
	})
	return sr.spans
}

// TakeSurvey leaves the spans in r.spanReader. It only serves to plan a copy,
// so discovery, the estimate and the snapshot that follow each other share one.
func (r *Process) TakeSurvey() error {
	const maxAge = 100 * time.Millisecond // a heap grows by tens of megabytes at most
	started := time.Now()
	if started.Sub(r.spanReader.surveyed) < maxAge {
		return nil
	}
	mappings, err := r.image.Mappings()
	if err != nil {
		return err
	}
	sum := spans.Sum(r.readSpans(image.WritableRanges(mappings)))
	if sum.Objects == 0 {
		return errNoHeap
	}
	for _, addr := range r.allGoroutines {
		sum.Goroutines = max(sum.Goroutines, mem.Word(r.Memory.Bytes(addr, 2*mem.WordSize), 1))
	}
	sum.Goroutines = min(sum.Goroutines, sum.PointerBytes/r.Layout.G.Type.Size)
	r.Survey = sum
	r.spanReader.surveyed, r.spanReader.surveyTime = time.Now(), time.Since(started)
	return nil
}
