package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"

	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/base/wording"
	"github.com/leakhunt/leakhunt/internal/read/goheap"
	"github.com/leakhunt/leakhunt/internal/read/jvm"
	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

// A graphSource reads heap graphs of one process, one at a time.
type graphSource interface {
	// read returns at once when ctx ends. After a failure its snapshot is nil, or
	// holds what could be learnt without a graph.
	read(ctx context.Context, detail Detail, tell reporter) (*snapshot.Snapshot, error)
}

// A reporter receives the progress of a graph that is being read. Any goroutine may call it.
type reporter struct {
	step func(name string)
	warn func(code, message string)
	// needs is told each estimate of the memory that the graph will take.
	needs func(bytes int64)
	// interim is set for a graph that is neither the first nor meant to be the last.
	interim bool
}

// A passingError is a temporary failure to read a graph, as when the runtime moved a table while it
// was being read.
type passingError struct{ error }

func (e passingError) Unwrap() error { return e.error }

func isPassing(err error) bool {
	_, ok := errors.AsType[passingError](err)
	return ok
}

// newGraphSource picks the reader for the process's runtime.
func newGraphSource(p *proc.Process, o Options) graphSource {
	if !p.Info().JVM {
		g := newGrapher(p, o.MaxPause)
		g.maxObjects = int64(o.LimitFactor) * goheap.DefaultMaxObjects
		g.tracing.isOff = o.NoTrace || o.MaxPause == 0
		g.visitor, g.bound, g.isPaced = o.Visitor, memoryBound(o.MaxMemoryBytes), o.Paced
		g.availableBytes, g.inPod = o.availableBytes, o.PodRoomBytes != nil
		return g
	}
	options := jvm.Options{MayPause: o.MaxPause > 0, MayWrite: o.MayWrite, Visitor: o.Visitor}
	if o.KeepDumps && o.Dir != "" {
		options.KeepDir = filepath.Join(o.Dir, "dumps")
	}
	return jvmSource{p.Info().PID, jvm.NewDumper(p, options), o.availableBytes, memoryBound(o.MaxMemoryBytes)}
}

func (o Options) availableBytes() (int64, error) {
	available, err := proc.AvailableBytes()
	if o.PodRoomBytes != nil {
		available = min(available, max(1, o.PodRoomBytes())) // zero would stand for unknown
	}
	return available, err
}

type jvmSource struct {
	pid            int
	dumper         *jvm.Dumper
	availableBytes func() (int64, error)
	bound          memoryBound
}

func (j jvmSource) read(ctx context.Context, _ Detail, tell reporter) (*snapshot.Snapshot, error) {
	available, _ := j.availableBytes() // zero stands for the default
	room := j.bound.roomBytes()
	isBound := j.bound != 0 && (available == 0 || room < available)
	if isBound {
		available = max(room, 1<<20)
	}
	s, err := j.dumper.Snapshot(ctx, int64(graphShareOfFree*float64(available)), tell.warn)
	if isBound && errors.Is(err, snapfile.ErrLimit) {
		return nil, fmt.Errorf("pid %d: %w: its heap dump needs more than the %s that %s leaves; raise that",
			j.pid, errSkipped, units.Bytes(room), j.bound)
	}
	if err != nil {
		return nil, fmt.Errorf("pid %d: %w", j.pid, err)
	}
	return s, nil
}

// mergeGraph adds what was read from memory. Where the endpoint gave profiles and figures, those are
// kept, since the runtime itself reported them.
func mergeGraph(s, read *snapshot.Snapshot) {
	s.Time, s.Graph, s.Heap = cmp.Or(read.Time, s.Time), read.Graph, cmp.Or(s.Heap, read.Heap)
	if s.Goroutines == nil {
		s.Goroutines = read.Goroutines
	}
	s.Incomplete, s.Traces = s.Incomplete || read.Incomplete, read.Traces
	for _, note := range read.Notes {
		addNote(s, note.Code, note.Message)
	}
	s.Target.Program = cmp.Or(read.Target.Program, s.Target.Program) // a JVM's main class
	s.Target.Runtime = cmp.Or(s.Target.Runtime, read.Target.Runtime)
	s.Target.Module = cmp.Or(s.Target.Module, read.Target.Module)
	s.Target.Version = cmp.Or(s.Target.Version, read.Target.Version)
	m := &s.Memory
	m.HeapAllocBytes = cmp.Or(m.HeapAllocBytes, read.Memory.HeapAllocBytes)
	m.HeapSysBytes = cmp.Or(m.HeapSysBytes, read.Memory.HeapSysBytes)
	m.StackBytes = cmp.Or(m.StackBytes, read.Memory.StackBytes)
	m.AnonOutsideHeapBytes = cmp.Or(read.Memory.AnonOutsideHeapBytes, m.AnonOutsideHeapBytes)
	m.RuntimeAreaBytes = read.Memory.RuntimeAreaBytes
	if len(read.Gauges) > 0 { // a JVM's own counters
		maps.Copy(read.Gauges, s.Gauges)
		s.Gauges = read.Gauges
	}
	// The program may have changed the limit that its environment gave it.
	m.RuntimeLimitBytes = cmp.Or(read.Memory.RuntimeLimitBytes, m.RuntimeLimitBytes)
}

func addNote(s *snapshot.Snapshot, code, message string) {
	s.Notes = append(s.Notes, snapshot.Note{Code: code, Message: wording.Sentence(message)})
}
