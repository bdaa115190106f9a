package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/leakhunt/leakhunt/internal/goheap"
	"github.com/leakhunt/leakhunt/internal/goheap/live"
	"github.com/leakhunt/leakhunt/internal/proc"
	"github.com/leakhunt/leakhunt/internal/units"
	"github.com/leakhunt/leakhunt/profile"
)

const (
	// A graph may take three quarters of the free memory. The rest allows for an
	// error in the estimate, and for a target that goes on growing meanwhile.
	graphShareOfFree = 0.75
	// largeGraphBytes is where giving memory back is worth a collection.
	largeGraphBytes = 128 << 20
	// A process younger than startUpTime may not have set up its heap yet, and is
	// looked at again, up to startUpTries times.
	startUpTime, startUpPoll, startUpTries = 10 * time.Second, 50 * time.Millisecond, 40
)

// A grapher adds the heap graph of one Go process to its snapshots.
type grapher struct {
	process        *proc.Process
	maxPause       time.Duration
	maxObjects     int64 // zero stands for the default
	availableBytes func() (int64, error)

	reader *goheap.Reader
	// hopeless is a failure that another try would only repeat.
	hopeless error
	// noRoom is kept so that a series of snapshots repeats one note.
	noRoom error
	// freeing gives the last graph's memory back while the snapshot is saved.
	freeing sync.WaitGroup
}

func newGrapher(process *proc.Process, maxPause time.Duration) *grapher {
	return &grapher{process: process, maxPause: maxPause, availableBytes: proc.AvailableBytes}
}

// take fills in what it can, and turns every failure into a note.
func (g *grapher) take(ctx context.Context, s *profile.Snapshot, step func(string)) {
	err := g.addGraph(ctx, s, step)
	if err == nil || ctx.Err() != nil {
		return
	}
	note := profile.Note{Code: "no-graph", Message: cmp.Or(g.process.Err(), err).Error()}
	if errors.Is(err, goheap.ErrUnsupported) {
		note.Message = fmt.Sprintf("pid %d: %v", g.process.Info().PID, err)
		if s.Heap == nil {
			note.Message += "; give its pprof URL instead"
		}
	}
	s.Notes = append(s.Notes, note)
}

// close releases the grapher's memory. The process stays open.
func (g *grapher) close() { g.reader = nil }

func (g *grapher) addGraph(ctx context.Context, s *profile.Snapshot, step func(string)) error {
	if err := g.discover(ctx); err != nil {
		return err
	}
	g.freeing.Wait()
	neededBytes := g.reader.Estimate()
	if neededBytes > 0 {
		// Now, while the ranges are fresh: a new arena would count as native memory.
		s.Memory.AnonOutsideHeapBytes = g.anonBytesOutsideHeap()
	}
	available, err := g.availableBytes()
	if err != nil {
		return fmt.Errorf("the heap graph was skipped, since it may not fit in memory: %w", err)
	}
	checkRoom := func(neededBytes int64) error { return g.checkRoom(neededBytes, available) }
	if err := checkRoom(neededBytes); err != nil {
		return err
	}
	read, err := g.reader.Snapshot(ctx, goheap.Options{MaxPause: g.maxPause, MaxObjects: g.maxObjects, CheckRoom: checkRoom, Progress: step})
	if neededBytes > largeGraphBytes {
		g.freeing.Go(debug.FreeOSMemory) // The target may need it before the next snapshot.
	}
	if err == nil {
		mergeGraph(s, read)
	}
	return err
}

func (g *grapher) discover(ctx context.Context) error {
	if g.reader != nil || g.hopeless != nil {
		return g.hopeless
	}
	image, err := live.Image(g.process)
	if err != nil {
		return err
	}
	for try := 1; ; try++ {
		g.reader, err = goheap.NewReader(image)
		refusal, refused := errors.AsType[*proc.Refusal](err)
		switch {
		case errors.Is(err, goheap.ErrUnsupported):
			g.hopeless = err
			return err
		case refused:
			return refusal
		case err == nil, try == startUpTries, !g.process.Alive(), time.Since(g.process.Info().StartTime) > startUpTime:
			return err
		}
		if err := sleep(ctx, startUpPoll); err != nil {
			return err
		}
	}
}

// anonBytesOutsideHeap returns zero for unknown.
func (g *grapher) anonBytesOutsideHeap() int64 {
	mappings, err := g.process.Mappings()
	if err != nil {
		return 0
	}
	outside, err := g.process.AnonBytesOutside(wholeHeap(g.reader.HeapRanges(), mappings))
	if err != nil {
		return 0
	}
	return outside
}

// wholeHeap adds the arenas that hold only free pages, which are not native
// memory, to those in use. They share a mapping with them; but so may a
// neighbour that the kernel has merged in, which shows in a ragged end.
func wholeHeap(inUse []goheap.Range, mappings []proc.Mapping) []proc.Range {
	const chunkBytes = 4 << 20 // The runtime maps its heap in aligned chunks.
	var heap []proc.Range
	for _, arena := range inUse {
		heap = append(heap, proc.Range{Start: arena.Start, End: arena.End})
	}
	for _, m := range mappings {
		overlaps := func(arena goheap.Range) bool { return arena.Start < m.End && m.Start < arena.End }
		if m.Start%chunkBytes == 0 && m.End%chunkBytes == 0 && slices.ContainsFunc(inUse, overlaps) {
			heap = append(heap, proc.Range{Start: m.Start, End: m.End})
		}
	}
	return heap
}

// checkRoom keeps leakhunt from being what sets off the OOM killer.
func (g *grapher) checkRoom(neededBytes, available int64) error {
	if float64(neededBytes) <= graphShareOfFree*float64(available) {
		return nil
	}
	if g.noRoom == nil {
		g.noRoom = fmt.Errorf("the heap graph was skipped: it needs about %s, and with %s free here that could get pid %[3]d killed; "+
			"run leakhunt on the host or in a debug container (kubectl debug --target), "+
			"or take `gcore %[3]d` and run `leakhunt analyze core.%[3]d --exe PROGRAM` elsewhere",
			units.Bytes(neededBytes), units.Bytes(available), g.process.Info().PID)
	}
	return g.noRoom
}

// mergeGraph adds what was read from memory. The endpoint's profiles and
// figures are the runtime's own word, and are kept.
func mergeGraph(s, read *profile.Snapshot) {
	s.Time, s.Graph, s.Heap = read.Time, read.Graph, cmp.Or(s.Heap, read.Heap)
	if s.Goroutines == nil {
		s.Goroutines = read.Goroutines
	}
	s.Notes = append(s.Notes, read.Notes...)
	s.Target.Runtime = cmp.Or(s.Target.Runtime, read.Target.Runtime)
	s.Target.Module = cmp.Or(s.Target.Module, read.Target.Module)
	m := &s.Memory
	m.HeapAllocBytes = cmp.Or(m.HeapAllocBytes, read.Memory.HeapAllocBytes)
	m.StackBytes = cmp.Or(m.StackBytes, read.Memory.StackBytes)
	// The program may have changed the limit that its environment gave it.
	m.RuntimeLimitBytes = cmp.Or(read.Memory.RuntimeLimitBytes, m.RuntimeLimitBytes)
}
