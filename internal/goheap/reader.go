package goheap

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/leakhunt/leakhunt/internal/goheap/gobin"
	"github.com/leakhunt/leakhunt/internal/heapgraph"
	"github.com/leakhunt/leakhunt/profile"
)

// DefaultMaxObjects is about 50 GB of ordinary heap.
const DefaultMaxObjects = 500_000_000

var (
	// ErrUnsupported is wrapped by the error for a program in another language,
	// or for another platform or Go version. Trying again will not help.
	ErrUnsupported = gobin.ErrUnsupported
	// ErrTooManyObjects is wrapped by the error for a heap over Options.MaxObjects.
	ErrTooManyObjects = errors.New("the heap has too many objects")

	errNoHeap   = errors.New("the Go heap was not found: the process has only just started, or its memory is damaged")
	errInternal = errors.New("the heap could not be read: its memory is damaged, or this is a bug in leakhunt")
)

// Options bound one snapshot.
type Options struct {
	// MaxPause is the longest that the process may be stopped. With zero it is
	// never stopped. A core file ignores it.
	MaxPause time.Duration
	// MaxObjects is [DefaultMaxObjects] if zero.
	MaxObjects int64
	// CheckRoom, if set, can end a snapshot before its peak, once the pointers have
	// been counted: a dense heap needs more than [Reader.Estimate] can foresee.
	CheckRoom func(neededBytes int64) error
	// Progress, if set, is told of each step as it starts, never during the pause.
	Progress func(step string)
}

func (o Options) progress(step string) {
	if o.Progress != nil {
		o.Progress(step)
	}
}

// A Reader takes snapshots of one process, one at a time.
type Reader struct {
	image  Image
	memory *memory
	binary *gobin.Binary
	debug  *gobin.Debug // loaded by the first snapshot
	layout layout
	anchors
	// survey describes the heap as it was last seen.
	survey     survey
	spanReader spanReader
}

// NewReader finds the runtime's structures, without stopping the process.
func NewReader(image Image) (_ *Reader, err error) {
	defer catch(&err)
	binary, err := gobin.Open(image.Executable())
	if err != nil {
		return nil, err
	}
	r := &Reader{image: image, memory: newMemory(image), binary: binary}
	mappings, err := image.Mappings()
	if err != nil {
		return nil, err
	}
	if err := r.discover(mappings); err != nil {
		return nil, r.memory.explain(err)
	}
	return r, nil
}

// catch is the last defence against input that no check foresaw.
func catch(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%w (%v)", errInternal, cause)
	}
}

// Estimate returns how many bytes of memory a snapshot would need now, or zero
// if the process is gone.
func (r *Reader) Estimate() int64 {
	if r.takeSurvey() != nil {
		return 0
	}
	return r.survey.neededBytes(r.survey.likelyEdges())
}

// A Range is the addresses from Start up to End.
type Range = gobin.Range

// HeapRanges returns the Go arenas, which hold the heap and the goroutines'
// stacks, as of the last estimate or snapshot. They are in rising order.
func (r *Reader) HeapRanges() []Range { return r.survey.arenas }

// Snapshot reads the heap graph, the heap profile and the goroutines.
func (r *Reader) Snapshot(ctx context.Context, options Options) (_ *profile.Snapshot, err error) {
	defer catch(&err)
	if options.MaxObjects <= 0 {
		options.MaxObjects = DefaultMaxObjects
	}
	r.memory.forget()
	r.binary.ForgetDynamicTypes()

	options.progress("copying the heap")
	c := &capture{Reader: r, options: options}
	defer c.release()
	if err := c.take(ctx); err != nil {
		return nil, r.memory.explain(err)
	}
	snapshot := &profile.Snapshot{
		Time:   c.time,
		Target: profile.Target{Runtime: r.binary.Version, Module: r.binary.Module},
		Memory: profile.Memory{
			HeapAllocBytes: int64(r.survey.allocatedBytes), StackBytes: int64(r.survey.stackBytes),
			RuntimeLimitBytes: r.memoryLimit(),
		},
	}

	options.progress("following pointers")
	w := newWalker(c)
	graph, err := w.build(ctx)
	if err != nil {
		return nil, err
	}
	snapshot.Goroutines = w.goroutineGroups()
	c.release()
	ended := r.memory.explain(nil) != nil
	if ended && c.inexact == "" {
		c.inexact = "the process ended just after the copy, so some lengths, allocation sites and types made at run time may be missing"
	}

	options.progress("finding the holders")
	snapshot.Graph = heapgraph.Summarize(graph)
	snapshot.Graph.AllocatedBytes = max(snapshot.Memory.HeapAllocBytes, snapshot.Graph.ReachableBytes)
	snapshot.Graph.Coverage, snapshot.Graph.Approximate, snapshot.Graph.Pause = c.coverage(), c.inexact != "", c.pause
	snapshot.Heap = w.heapProfile(graph.Samples)
	snapshot.Notes = c.notes(snapshot, ended)
	return snapshot, ctx.Err()
}
