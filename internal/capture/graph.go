package capture

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/await"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/capture/recorder"
	"github.com/leakhunt/leakhunt/internal/graph/contents"
	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/goheap"
	"github.com/leakhunt/leakhunt/internal/read/goheap/live"
	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	// A graph may take three quarters of the free memory. The rest allows for an
	// error in the estimate, and for a target that goes on growing meanwhile.
	graphShareOfFree = 0.75
	// After a graph over largeGraphBytes, its memory is returned to the system at once. For a smaller
	// one that is not worth another collection.
	largeGraphBytes = 128 << 20
	// The copy of a heap under smallHeapBytes is about the garbage that leakhunt's own collector leaves anyway.
	smallHeapBytes = 16 << 20
	// Above manyObjects, the graphs in the middle of a series leave out dominators. At that size they
	// take a core for about a twentieth of a second.
	manyObjects = 1_000_000
	// A process younger than startUpTime may not have set up its heap yet, and is
	// looked at again, up to startUpTries times.
	startUpTime, startUpPoll, startUpTries = 10 * time.Second, 50 * time.Millisecond, 40
)

var errSkipped = errors.New("the heap graph was skipped")

// A grapher is the graphSource of a Go process.
type grapher struct {
	process        *proc.Process
	maxPause       time.Duration
	maxObjects     int64 // zero stands for the default
	availableBytes func() (int64, error)
	bound          memoryBound
	visitor        contents.Visitor
	// inPod is set if leakhunt runs in a debug container, under the limit of its pod.
	inPod   bool
	isPaced bool

	reader  *goheap.Reader
	tracing tracing
	// recorder is given the allocation records, once the reader has found them.
	recorder *recorder.Recorder
	// objects is the size of the last graph, and liveBytes the runtime's own total then.
	objects, liveBytes int64
	// hopeless is a failure that another try would only repeat.
	hopeless error
	// noRoom is the first error for lack of memory. It is reused, so that a series gets one note and not
	// one for each new figure.
	noRoom error
	// freeing gives the last graph's memory back while the snapshot is saved.
	freeing sync.WaitGroup
}

func newGrapher(process *proc.Process, maxPause time.Duration) *grapher {
	return &grapher{process: process, maxPause: maxPause, availableBytes: proc.AvailableBytes}
}

// read returns at once at an interrupt and lets the work run on, since some of its steps go long
// without checking the context. No more is read after that.
func (g *grapher) read(ctx context.Context, detail Detail, tell reporter) (*snapshot.Snapshot, error) {
	return await.Result(ctx, func() (*snapshot.Snapshot, error) {
		s, err := g.snapshot(ctx, detail, tell)
		return s, g.explain(err)
	})
}

// explain marks the failures that may be temporary, and adds the pid where the reader does not
// know it.
func (g *grapher) explain(err error) error {
	_, refused := errors.AsType[*proc.Refusal](err)
	switch {
	case err == nil:
		return nil
	case !g.process.Alive():
		return g.process.Err()
	case errors.Is(err, goheap.ErrUnsupported):
		return fmt.Errorf("pid %d: %w", g.process.Info().PID, err)
	case refused, errors.Is(err, errSkipped), errors.Is(err, goheap.ErrTooManyObjects):
		return err
	}
	return passingError{err}
}

func (g *grapher) snapshot(ctx context.Context, detail Detail, tell reporter) (*snapshot.Snapshot, error) {
	if err := g.discover(ctx); err != nil {
		return nil, err
	}
	if g.freeing.Wait(); g.savesOnPeak() {
		debug.FreeOSMemory() // Or the copy would lie beside the garbage from saving and judging the last graph.
	}
	neededBytes := g.reader.Estimate()
	partial := &snapshot.Snapshot{}
	if neededBytes > 0 {
		// Measure this before the graph, while the heap's ranges are current: an arena that is added later
		// would count as native memory.
		partial.Memory = g.measureMappings()
	}
	available, err := g.availableBytes()
	if err != nil {
		return partial, fmt.Errorf("%w, since it may not fit in memory: %w", errSkipped, err)
	}
	boundRoom, gradualBytes := g.bound.roomBytes(), g.reader.GradualBytes()
	lean := neededBytes > boundRoom
	if lean {
		neededBytes = g.reader.LeanEstimate()
	}
	memory := newBudget(g.bound)
	defer memory.lift()
	checkRoom := func(neededBytes int64) error {
		tell.needs(neededBytes)
		memory.allow(neededBytes)
		if neededBytes-gradualBytes > boundRoom {
			return g.overBound(neededBytes - boundRoom)
		}
		return g.checkRoom(neededBytes, available)
	}
	if err := checkRoom(neededBytes); err != nil {
		return partial, err
	}
	// Only inspect reads dominators, in the first graph and the last. A small heap gets them every time,
	// since an interrupt can make any graph the last.
	skipDominators := tell.interim && g.objects > manyObjects
	watched, stopWatching := memory.watch(ctx)
	s, err := g.readAndTrace(watched, detail, tell, goheap.Options{
		SkipDominators: skipDominators, Lean: lean, MaxPause: g.maxPause, MaxObjects: g.maxObjects,
		CheckRoom: checkRoom, Focus: detail.Focus, Progress: tell.step, Visitor: g.visitor,
	})
	if stopWatching(); err != nil && errors.Is(context.Cause(watched), errNearBound) {
		err = g.overBound(max(neededBytes-boundRoom, boundMarginBytes))
		if g.objects == 0 { // The executable's tables do not fit, and would crowd out the profiles.
			g.reader, g.hopeless = nil, err
		}
	}
	if neededBytes > largeGraphBytes || g.bound != 0 {
		g.freeing.Go(debug.FreeOSMemory) // The target may need it before the next snapshot.
	}
	if err != nil {
		return partial, err
	}
	if lean {
		addNote(s, "lean-graph", fmt.Sprintf("to stay within %s, the heap graph has no dominators, which only inspect shows", g.bound))
	}
	g.objects, g.liveBytes = s.Graph.Objects, g.reader.LiveBytes()
	s.Memory.AnonOutsideHeapBytes = partial.Memory.AnonOutsideHeapBytes
	s.Memory.HeapSysBytes = max(0, partial.Memory.HeapSysBytes-s.Memory.StackBytes) // stacks lie in the arenas too
	return s, nil
}

// savesOnPeak reports whether to spend time on making the next graph take less memory. It will lie
// beside the summary of the first, and so is the peak.
func (g *grapher) savesOnPeak() bool {
	return g.isPaced && g.objects > 0 && g.reader.AllocatedBytes() > smallHeapBytes
}

func (g *grapher) discover(ctx context.Context) error {
	if g.reader != nil || g.hopeless != nil {
		return g.hopeless
	}
	// No estimate can be had without reading the executable, which takes memory too.
	if space, limited := proc.AddressSpaceBytes(); limited && space == 0 {
		return fmt.Errorf("%w: ulimit -v or -d leaves leakhunt no room; raise that limit", errSkipped)
	}
	image, err := live.Image(g.process)
	if err != nil {
		return err
	}
	for try := 1; ; try++ {
		g.reader, err = goheap.NewReader(image)
		refusal, refused := errors.AsType[*proc.Refusal](err)
		switch {
		case err == nil:
			g.recorder.Use(g.reader.Records())
			return nil
		case errors.Is(err, goheap.ErrUnsupported):
			g.hopeless = err
			return err
		case refused:
			return refusal
		case try == startUpTries, !g.process.Alive(), time.Since(g.process.Info().StartTime) > startUpTime:
			return err
		}
		if err := await.Time(ctx, startUpPoll); err != nil {
			return err
		}
	}
}

// measureMappings returns how much of its arenas the runtime has mapped, and the anonymous
// memory outside them. Zero stands for unknown.
func (g *grapher) measureMappings() (m snapshot.Memory) {
	mappings, err := g.process.Mappings()
	if err != nil {
		return m
	}
	arenas := g.reader.HeapRanges()
	for _, mapping := range mappings {
		for _, arena := range arenas {
			// The part of an arena that has never been used is only reserved, and not writable.
			if start, end := max(arena.Start, mapping.Start), min(arena.End, mapping.End); mapping.Writable && start < end {
				m.HeapSysBytes += int64(end - start)
			}
		}
	}
	if outside, err := g.process.AnonBytesOutside(wholeHeap(arenas, mappings)); err == nil {
		m.AnonOutsideHeapBytes = outside
	}
	return m
}

// wholeHeap widens the reader's arenas to the mappings that hold them, so that arenas with only
// free pages do not count as native memory. The reader lists those itself only if it has found the
// runtime's list of all arenas. A mapping with an unaligned end is not taken, since the kernel has
// merged a neighbour into it.
func wholeHeap(inUse []addrspace.Range, mappings []addrspace.Mapping) []addrspace.Range {
	heap := slices.Clone(inUse)
	for _, m := range mappings {
		overlaps := func(arena addrspace.Range) bool { return arena.Start < m.End && m.Start < arena.End }
		if isWholeChunks(m) && slices.ContainsFunc(inUse, overlaps) {
			heap = append(heap, m.Range())
		}
	}
	return heap
}

// overBound is the error for a graph that needs up to missingBytes more than the bound allows.
func (g *grapher) overBound(missingBytes int64) error {
	if g.noRoom == nil {
		g.noRoom = fmt.Errorf("%w: it does not fit within %s, and needs up to %s; raise that bound",
			errSkipped, g.bound, units.Bytes(int64(g.bound)+missingBytes))
	}
	return g.noRoom
}

// checkRoom keeps leakhunt from being what sets off the OOM killer.
func (g *grapher) checkRoom(neededBytes, available int64) error {
	if float64(neededBytes) <= graphShareOfFree*float64(available) {
		return nil
	}
	if g.noRoom != nil {
		return g.noRoom
	}
	if space, limited := proc.AddressSpaceBytes(); limited && float64(neededBytes) > graphShareOfFree*float64(space) {
		g.noRoom = fmt.Errorf("%w: it needs about %s, and ulimit -v or -d leaves leakhunt %s; raise that limit",
			errSkipped, units.Bytes(neededBytes), units.Bytes(available))
	} else if g.inPod {
		g.noRoom = fmt.Errorf("%w: it needs about %s, and with %s left for the pod that could get the process killed; "+
			"raise the pod's memory limit, give a pprof URL too, or run leakhunt on the node",
			errSkipped, units.Bytes(neededBytes), units.Bytes(available))
	} else {
		g.noRoom = fmt.Errorf("%w: it needs about %s, and with %s free here that could get pid %[4]d killed; "+
			"run leakhunt on the host or in a debug container (kubectl debug --target), "+
			"or take `gcore %[4]d` and run `leakhunt analyze core.%[4]d --exe PROGRAM` elsewhere",
			errSkipped, units.Bytes(neededBytes), units.Bytes(available), g.process.Info().PID)
	}
	return g.noRoom
}
