// Package explore lets a person browse a heap in a terminal: suspects, holders, dominators,
// types and, where the heap is at hand, single objects.
package explore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/graph/contents"
	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/input"
	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A browser makes the screens of one input.
type browser struct {
	Result *analyze.Result
	// Snapshot must have a graph.
	Snapshot *snapshot.Snapshot
	// Heap is nil for a capture folder, which has only the summary.
	Heap *contents.Heap

	holders []contents.Located
	// index is nil without a heap, and flattener without values.
	index          *heapgraph.Index
	flattener      *contents.Flattener
	revealsSecrets bool
	// closed has the sockets, files and streams that are.
	closed map[heapgraph.ObjectID]bool
}

// indexHeap saves every move a pass over the heap.
func (b *browser) indexHeap(ctx context.Context) (err error) {
	// Leave a quarter of the free memory, as a capture does: the target may run beside us.
	neededBytes := heapgraph.IndexBytes(b.Heap.Graph)
	if available, err := proc.AvailableBytes(); err == nil && neededBytes > available/4*3 {
		return fmt.Errorf("browsing this heap's objects needs about %s more memory, and %s is free; "+
			"explore a capture folder, or a core file or dump on a larger machine", units.Bytes(neededBytes), units.Bytes(available))
	}
	if b.index, err = heapgraph.NewIndex(ctx, b.Heap.Graph); err != nil {
		return err
	}
	if b.closed = closedStreams(b.Heap.Graph); b.Heap.Source != nil {
		b.flattener = contents.NewFlattener(b.Heap, b.index.Places)
	}
	return nil
}

// A Source says what to browse: an input, a live process, or a process with an earlier capture of it.
type Source struct {
	// Names has at most one input.
	Names []string
	Files input.Options
	// Live has a PID, or is not used.
	Live       capture.Options
	ShowValues bool
	Analysis   analyze.Options
	// Step is told what is being done, and Warn what the user should know at once.
	Step func(name string)
	Warn func(format string, args ...any)
}

// errShown ends the reading of a folder of dumps after the one that was browsed.
var errShown = errors.New("the heap was shown")

// Open reads the source and calls show, during which the heap stays in memory.
func Open(ctx context.Context, src Source, show func(context.Context, *Model) error) error {
	var captured []*snapshot.Snapshot
	browse := func(ctx context.Context, s *snapshot.Snapshot, heap *contents.Heap) error {
		if len(captured) == 0 {
			captured = []*snapshot.Snapshot{s}
		} else if was, is := captured[len(captured)-1].Target.Program, s.Target.Program; was != is {
			src.Warn("%s was taken of %q, and this is %q: its suspects may not be found", src.Names[0], was, is)
		}
		src.Step("indexing the objects")
		b := &browser{Result: analyze.Analyze(captured, src.Analysis), Snapshot: s, Heap: heap, holders: contents.AllHolders(s.Graph)}
		if heap != nil {
			if err := b.indexHeap(ctx); err != nil {
				return err
			}
		}
		m := newModel(b)
		defer m.close()
		return show(ctx, m)
	}
	if len(src.Names) > 0 {
		if src.Live.PID == 0 {
			src.Files.Visitor.WantsValues = src.ShowValues
			src.Files.Visitor.Visit = func(ctx context.Context, s *snapshot.Snapshot, h *contents.Heap) error {
				return cmp.Or(browse(ctx, s, h), errShown)
			}
		}
		src.Step("reading the input")
		var err error
		if captured, err = input.LoadOne(ctx, src.Names[0], src.Files); errors.Is(err, errShown) {
			return nil
		} else if err != nil {
			return err
		}
	}
	if src.Live.PID != 0 {
		src.Step(fmt.Sprintf("reading the heap of pid %d", src.Live.PID))
		src.Live.Visitor = contents.Visitor{WantsValues: src.ShowValues, Visit: browse}
		return capture.Once(ctx, src.Live, func(message string) { src.Warn("%s", message) })
	}
	for _, s := range slices.Backward(captured) {
		if s.Graph != nil && src.ShowValues {
			return fmt.Errorf("%s is a capture, which holds no values; add --pid PID to read them from the process, or leave out --show-values", src.Names[0])
		} else if s.Graph != nil {
			return browse(ctx, s, nil)
		}
	}
	return errors.New(`this input has no heap graph to explore; give --pid PID, a capture taken with it, a core file or a JVM heap dump`)
}
