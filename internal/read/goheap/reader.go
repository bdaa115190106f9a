// Package goheap reads the heap of a Go process, live or in a core file. It never
// writes to the process or runs code in it.
//
// A [Reader] runs these steps, each a package of its own, in this order:
//
//  1. heapcopy copies what may hold pointers out of an [Image]. Only this step
//     stops the process.
//  2. walk follows the pointers, and gives each object of an objects.Set a view:
//     the way to read it. It asks frames for the variables on the stacks, and infer
//     about the objects that no typed pointer leads to.
//  3. measure and profiles read collections, goroutines and allocation sites.
//     They need the views, and the copy. So do locate, mutators and janitors, which
//     examine a focus. A new step that needs values from the heap goes here.
//  4. emit writes the graph. It gives the copy back as it goes, so it comes last.
//
// Then stuck finds the goroutines that can never wake, and heapgraph reduces the graph to a summary.
// lengths polls until the next one. What is learned about the executable
// (gobin, views, frames) is kept for the next snapshot.
package goheap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/halt"
	"github.com/leakhunt/leakhunt/internal/graph/contents"
	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/gocode/janitors"
	"github.com/leakhunt/leakhunt/internal/read/gocode/mutators"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/corefile"
	"github.com/leakhunt/leakhunt/internal/read/goheap/emit"
	"github.com/leakhunt/leakhunt/internal/read/goheap/frames"
	"github.com/leakhunt/leakhunt/internal/read/goheap/heapcopy"
	"github.com/leakhunt/leakhunt/internal/read/goheap/image"
	"github.com/leakhunt/leakhunt/internal/read/goheap/lengths"
	"github.com/leakhunt/leakhunt/internal/read/goheap/measure"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/read/goheap/profiles"
	"github.com/leakhunt/leakhunt/internal/read/goheap/stuck"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
	"github.com/leakhunt/leakhunt/internal/read/goheap/walk"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// DefaultMaxObjects is about 50 GB of ordinary heap.
const DefaultMaxObjects = 500_000_000

var (
	// ErrUnsupported is wrapped by the error for a program in another language,
	// or for another platform or Go version. Trying again will not help.
	ErrUnsupported = gobin.ErrUnsupported
	// ErrTooManyObjects is wrapped by the error for a heap over Options.MaxObjects.
	ErrTooManyObjects = heapcopy.ErrTooManyObjects

	errInternal = errors.New("the heap could not be read: its memory is damaged, or this is a bug in leakhunt")
)

// An Image is the memory of one process: a Reader's input.
type Image = image.Image

// Options bound one snapshot.
type Options struct {
	// MaxPause is the longest that the process may be stopped. With zero it is
	// never stopped. A core file ignores it.
	MaxPause time.Duration
	// MaxObjects is [DefaultMaxObjects] if zero.
	MaxObjects int64
	// CheckRoom, if set, can end a snapshot before its peak. It is called after the
	// copy and after the walk, each time with what [Reader.Estimate] had to guess
	// now counted.
	CheckRoom func(neededBytes int64) error
	// Focus names the collections whose code is read, most important first. For a
	// core file without one, the reader picks the largest.
	Focus []snapshot.Focus
	// SkipDominators leaves out the dominator tree and the types' retained sizes,
	// which no verdict reads.
	SkipDominators bool
	// Lean saves what memory it can: it also leaves out the dominators, and takes longer.
	Lean bool
	// Visitor is for [Heap.Visit].
	Visitor contents.Visitor
	// Progress, if set, is told of each step as it starts, never during the pause.
	Progress func(step string)
}

func (o Options) progress(step string) {
	if o.Progress != nil {
		o.Progress(step)
	}
}

func (o Options) checkRoom(w work) error {
	if o.CheckRoom == nil {
		return nil
	}
	return o.CheckRoom(w.neededBytes())
}

// A Reader takes snapshots of one process, one at a time.
type Reader struct {
	binary  *gobin.Binary
	process *heapcopy.Process
	// frozen is set for a core file.
	frozen  bool
	source  Image
	lengths lengths.Poller

	// These are made by the first snapshot. See learn.
	catalog  *views.Catalog
	unwinder *frames.Unwinder
	names    walk.Names
	mutators *mutators.Reader
	janitors *janitors.Reader
	// firstViews is the size of the catalog after its first snapshot.
	firstViews int
}

// NewReader finds the runtime's structures, without stopping the process.
func NewReader(source Image) (_ *Reader, err error) {
	defer catch(&err)
	r := &Reader{source: source}
	if r.binary, err = gobin.Open(source.Executable()); err != nil {
		return nil, err
	}
	if r.process, err = heapcopy.Find(source, r.binary); err != nil {
		return nil, err
	}
	_, r.frozen = source.(*corefile.Image)
	return r, nil
}

// catch turns a panic into an error, for damaged input that no check caught.
func catch(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%w (%v)", errInternal, cause)
	}
}

// Estimate returns how many bytes of memory a snapshot would need now, or zero
// if the process is gone.
func (r *Reader) Estimate() int64 {
	if r.process.TakeSurvey() != nil {
		return 0
	}
	return likelyWork(r.process, r.binary.PendingBytes()).neededBytes()
}

// LeanEstimate is the last [Reader.Estimate] again, for a snapshot with Options.Lean.
func (r *Reader) LeanEstimate() int64 {
	return likelyWork(r.process, r.binary.PendingBytes()).lean().neededBytes()
}

// GradualBytes is the part of an estimate that is not counted but only allowed for. It errs far on
// the high side, and is taken a little at a time, so a caller can watch it grow and cancel.
func (r *Reader) GradualBytes() int64 { return baseBytes + r.binary.PendingBytes() }

// HeapRanges returns the Go arenas, which hold the heap and the goroutines' stacks, as of the last
// estimate or snapshot. They are in rising order. They include those that hold only free pages, if
// the runtime's list of all arenas was found.
func (r *Reader) HeapRanges() []addrspace.Range { return r.process.Arenas }

// PollLengths reads the lengths of the latest graph's longest collections, without a pause. The next
// graph has them.
func (r *Reader) PollLengths() { r.lengths.Poll(time.Now(), r.source.Read) }

// AllocatedBytes returns the size of the heap, garbage included, as of the last estimate or snapshot.
func (r *Reader) AllocatedBytes() int64 { return int64(r.process.Survey.AllocatedBytes) }

// LiveBytes returns what the process's last collection found live, or zero if that is not known. It needs no pause.
func (r *Reader) LiveBytes() int64 { return int64(r.process.CountNow().MarkedBytes) }

// Records returns a reader of the process's allocation records, which may be used beside snapshots.
func (r *Reader) Records() *profiles.Records {
	return profiles.NewRecords(r.source, r.binary, r.process.ProfileRate)
}

// Snapshot reads the heap graph, the heap profile and the goroutines.
func (r *Reader) Snapshot(ctx context.Context, options Options) (*snapshot.Snapshot, error) {
	heap, err := r.Read(ctx, options)
	if err != nil {
		return nil, err
	}
	defer heap.Release()
	return heap.Summarize(ctx)
}

// Read returns the heap as a graph of objects. The caller must release it.
func (r *Reader) Read(ctx context.Context, options Options) (_ *Heap, err error) {
	defer catch(&err)
	defer halt.Catch(&err)
	if options.MaxObjects <= 0 {
		options.MaxObjects = DefaultMaxObjects
	}
	options.progress("copying the heap")
	executableBytes := r.binary.PendingBytes() // the caller measured its room before they were taken
	if err := r.learn(ctx); err != nil {
		return nil, err
	}
	copied, err := r.process.Copy(ctx, heapcopy.Limits{MaxPause: options.MaxPause, Frozen: r.frozen,
		MaxObjects: options.MaxObjects})
	if err != nil {
		return nil, err
	}
	defer copied.Release()
	heap, done := newHeap(copied, options), false
	defer func() {
		if !done {
			heap.Release()
		}
	}()
	options.progress("following pointers")
	if err := r.build(ctx, heap, likelyWork(r.process, executableBytes)); err != nil {
		return nil, err
	}
	done = true
	return heap, nil
}

// build makes the graph of a heap that has been copied.
func (r *Reader) build(ctx context.Context, heap *Heap, work work) (err error) {
	copied := heap.copied
	if heap.options.Lean {
		work = work.lean()
	}
	work.specials = uint64(len(copied.Specials))
	heap.prepareVisit(ctx, r.frozen, &work)
	if err := heap.options.checkRoom(work); err != nil {
		return err
	}
	samples := heap.profiler.Samples() // first: they are read from a process that may be dying
	set := objects.NewSet(copied, r.catalog, &heap.pool)
	walk.Run(ctx, set, r.unwinder, &r.names, heap.profiler.CountGoroutine)
	measured, streams := measure.Collections(ctx, set), measure.Streams(ctx, set)
	collections := measured.Collections
	waits := heap.profiler.Waits(set.Stacks)
	heap.focus = r.readFoci(set, collections, heap.options.Focus)
	isFromStart := r.startTest(heap, set)
	work.collections, work.variables = uint64(len(collections)), uint64(len(set.Nodes))
	heap.waiters = stuck.Gather(set)
	var nodes []*objects.Node
	if heap.options.Visitor.WantsValues {
		nodes = set.Nodes
	}
	heap.Graph, err = emit.Graph(ctx, set, func(edges uint64) error {
		work.edges = edges
		return heap.options.checkRoom(work)
	})
	if err != nil {
		return err
	}
	heap.Graph.Samples, heap.Graph.Collections, heap.Graph.Waits = samples, collections, waits
	heap.Graph.Counters, heap.lengths = measured.Counters, &r.lengths
	heap.Graph.Pins, heap.Graph.Streams, heap.Graph.IsFromStart = measured.Pins, streams, isFromStart
	heap.waiters.Prove(ctx, heap.Graph)
	heap.open(set, nodes)
	heap.coverage, heap.frugal, heap.hasDWARF = copied.Coverage(set.UnreadBytes), work.frugal, r.catalog.Debug.HasDWARF()
	heap.ended = copied.Memory.Explain(nil) != nil
	r.firstViews = cmp.Or(r.firstViews, len(r.catalog.All))
	return nil
}

// learn reads what the first snapshot needs of the executable.
func (r *Reader) learn(ctx context.Context) error {
	r.binary.ForgetDynamicTypes()
	// Types that the program makes at run time get new views in every snapshot, so
	// a long watch starts afresh now and then.
	if r.catalog != nil && len(r.catalog.All) <= 2*r.firstViews {
		return nil
	}
	debug, err := r.binary.Index(ctx)
	if err != nil {
		return err
	}
	r.catalog = views.NewCatalog(r.binary, debug, &r.process.Layout)
	r.unwinder, r.names, r.firstViews = frames.NewUnwinder(r.catalog), walk.Names{}, 0
	r.mutators = mutators.NewReader(r.binary, debug)
	r.janitors = janitors.NewReader(r.binary, r.mutators)
	return nil
}
