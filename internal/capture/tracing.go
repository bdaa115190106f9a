package capture

import (
	"context"
	"errors"
	"sync"

	"github.com/leakhunt/leakhunt/internal/read/goheap"
	"github.com/leakhunt/leakhunt/internal/read/trace"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const noteNoTrace = "no-trace"

// tracing holds a Go process's tracer. It has a lock because a graph that was left behind
// at an interrupt may still be running when the target is closed.
type tracing struct {
	mu     sync.Mutex
	isOff  bool
	tracer *trace.Tracer
}

func (t *tracing) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.isOff = true; t.tracer != nil {
		t.tracer.Close()
	}
}

// readAndTrace takes a snapshot and adds what was traced since the one before. It then gives the
// tracer the collections' current addresses.
func (g *grapher) readAndTrace(ctx context.Context, detail Detail, tell reporter, options goheap.Options) (*snapshot.Snapshot, error) {
	usual := quickGCPercent
	if g.isPaced {
		usual = pacedGCPercent
	}
	// Reading code makes so much garbage that collecting it at the peak's rate would be most of the work.
	if setGCPercent(usual); g.savesOnPeak() && len(detail.Focus) == 0 {
		setGCPercent(peakGCPercent)
	}
	heap, err := g.reader.Read(ctx, options)
	if setGCPercent(usual); err != nil {
		return nil, err
	}
	defer heap.Release()
	var traces []snapshot.Trace
	if tracer := g.tracerFor(detail); tracer != nil {
		mappings, _ := g.process.Mappings() // without them, only arenas in use count as heap
		if traces, err = tracer.Collect(wholeHeap(g.reader.HeapRanges(), mappings)); err != nil {
			tell.warn(noteNoTrace, "who adds to what grows could not be watched: "+err.Error()+g.traceAdvice(err))
		}
		tracer.Follow(heap.Found(), detail.Native)
	}
	s, err := heap.Summarize(ctx)
	if err == nil {
		s.Traces, err = traces, heap.Visit(ctx, s)
	}
	return s, err
}

// traceAdvice says how to get permission, if that is what a trace lacked.
func (g *grapher) traceAdvice(err error) string {
	switch {
	case !errors.Is(err, trace.ErrNotPermitted):
		return ""
	case g.inPod:
		return "; the node's perf_event_paranoid or the pod's seccomp profile forbids it, so to see it, run leakhunt as root on the node"
	}
	return "; run leakhunt with sudo or CAP_PERFMON (in a container, add that capability), or run `sysctl kernel.perf_event_paranoid=2`"
}

// tracerFor returns nil if tracing is off, or has never been asked for.
func (g *grapher) tracerFor(detail Detail) *trace.Tracer {
	t := &g.tracing
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.tracer == nil && !t.isOff && (len(detail.Focus) > 0 || detail.Native) {
		t.tracer = trace.New(g.process, g.reader.Binary())
	}
	return t.tracer
}
