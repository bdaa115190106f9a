package heapcopy

import (
	"bytes"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/bigarray"
	"github.com/leakhunt/leakhunt/internal/base/parallel"
	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/goheap/image"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/spans"
)

// A spanReader keeps its memory between readings, to spare the pause the page faults.
type spanReader struct {
	spans   []spans.Span
	scratch [parallel.MaxWorkers][]byte
	// surveyed is when the last survey ended, and surveyTime what it took.
	surveyed   time.Time
	surveyTime time.Duration
}

// listSpans lists all spans, in any state, and sums them in r.Survey. The next
// call reuses the list.
//
// A process that runs may move its list of spans to a larger mapping, and unmap
// the old one, between any two of our reads. The list then seems to lie nowhere,
// or reads as zeros. That is temporary, so it tries again.
func (r *Process) listSpans() (listed []spans.Span, mappings []addrspace.Mapping, err error) {
	const tries = 4
	for range tries {
		if mappings, err = r.image.Mappings(); err != nil {
			return nil, nil, err
		}
		writable := image.WritableRanges(mappings)
		where := r.Memory.Bytes(r.allSpans, mem.WordSize)
		list := r.sliceAt(r.allSpans, writable)
		if moved := !bytes.Equal(where, r.Memory.Bytes(r.allSpans, mem.WordSize)); moved {
			continue
		}
		listed = r.readSpans(list, writable)
		if sum := spans.Sum(listed); sum.Objects > 0 {
			sum.Goroutines = r.countGoroutines(sum)
			r.Survey = sum
			return listed, mappings, nil
		}
	}
	return nil, nil, errNoHeap
}

func (r *Process) readSpans(list []byte, writable mem.RangeSet) []spans.Span {
	const batch = 1024 // fits a core's cache
	sr := &r.spanReader
	size := r.Layout.Span.Size
	count := len(list) / mem.WordSize
	if cap(sr.spans) < count {
		sr.spans = bigarray.Make[spans.Span](uint64(count), uint64(count+count/8))
	}
	sr.spans = sr.spans[:count]
	parallel.ForEach((count+batch-1)/batch, func(worker, b int) {
		if sr.scratch[worker] == nil {
			sr.scratch[worker] = make([]byte, batch*size)
		}
		spans, raw := sr.spans[b*batch:min(count, (b+1)*batch)], sr.scratch[worker]
		var chunks []addrspace.Chunk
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

// TakeSurvey updates Survey, Arenas and Sample without stopping the process,
// and leaves the spans in r.spanReader. A survey only serves to plan a copy, so
// a recent one is reused.
func (r *Process) TakeSurvey() error {
	const maxAge = 100 * time.Millisecond // a heap grows by tens of megabytes at most
	started := time.Now()
	if started.Sub(r.spanReader.surveyed) < maxAge {
		return nil
	}
	listed, mappings, err := r.listSpans()
	if err != nil {
		return err
	}
	r.spanReader.surveyTime = time.Since(started)
	writable := image.WritableRanges(mappings)
	r.Arenas, r.Sample = r.readArenas(writable), r.takeSample(listed, writable)
	r.spanReader.surveyed = time.Now()
	return nil
}

// countGoroutines counts the dead ones too.
func (r *Process) countGoroutines(sum spans.Survey) (count uint64) {
	for _, addr := range r.allGoroutines {
		count = max(count, mem.Word(r.Memory.Bytes(addr, 2*mem.WordSize), 1))
	}
	return min(count, sum.PointerBytes/r.Layout.G.Type.Size)
}
