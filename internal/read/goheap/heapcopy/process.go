// Package heapcopy finds the runtime in a process and copies all that may hold pointers:
// spans, globals and stacks. It is the only step that stops the process.
package heapcopy

import (
	"errors"
	"math"
	"slices"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/image"
	"github.com/leakhunt/leakhunt/internal/read/goheap/layout"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/spans"
)

var (
	// ErrTooManyObjects is wrapped by the error for a heap over the limit.
	ErrTooManyObjects = errors.New("the heap has too many objects")

	errNoHeap = errors.New("the Go heap was not found: the process has only just started, or its memory is damaged")
)

// A Process is a Go process whose runtime has been found.
type Process struct {
	image  image.Image
	Memory *image.Memory
	Binary *gobin.Binary
	Layout layout.Layout
	anchors
	// Survey describes the heap as it was last seen.
	Survey spans.Survey
	// Sample says what its spans and stacks held then.
	Sample Sample
	// Arenas are all that the runtime has reserved for its heap, used or free.
	Arenas     mem.RangeSet
	spanReader spanReader
}

// Find locates the runtime's structures, without stopping the process.
func Find(source image.Image, binary *gobin.Binary) (*Process, error) {
	r := &Process{image: source, Memory: image.NewMemory(source), Binary: binary}
	mappings, err := source.Mappings()
	if err != nil {
		return nil, err
	}
	if err := r.discover(mappings); err != nil {
		return nil, r.Memory.Explain(err)
	}
	return r, nil
}

// anchors are the addresses of the runtime's globals. They are recognised by what they hold and by
// the code that uses them, and not by symbols, so stripped binaries are read in the same way.
type anchors struct {
	allSpans uint64
	// allGoroutines may also list stale copies of runtime.allgs.
	allGoroutines     []uint64
	dataMask, bssMask []byte
	// These are zero or empty if they were not found.
	ProfileRate, gcController, cleanupQueue, allArenas uint64
	finalizerQueues                                    []uint64
}

func (r *Process) discover(mappings []addrspace.Mapping) (err error) {
	first := slices.IndexFunc(mappings, func(m addrspace.Mapping) bool { return m.Program })
	if first < 0 {
		return errors.New("the executable is not mapped into the process; check that it is the one that the process runs")
	}
	b := r.Binary
	if err := b.Load(mappings[first].Start-mappings[first].Offset, r.Memory.Fill); err != nil {
		return err
	}
	if r.Layout, err = layout.Read(b); err != nil {
		return err
	}
	writable := image.WritableRanges(mappings)
	if !writable.Holds(b.Data.Start, b.Data.Size()) || !writable.Holds(b.BSS.Start, b.BSS.Size()) {
		return errNoHeap
	}
	var ok bool
	if r.dataMask, r.bssMask, ok = b.GlobalMasks(); !ok {
		return errNoHeap
	}
	r.findLists(writable)
	if r.allSpans == 0 || len(r.allGoroutines) == 0 {
		return errNoHeap
	}

	const defaultProfileRate = 512 << 10
	for _, function := range []string{"runtime.profilealloc", "runtime.nextSample", "runtime.schedinit"} {
		for _, addr := range b.GlobalsUsedBy(function) {
			if b.PlainData.Contains(addr) && b.InitialWord(addr) == defaultProfileRate {
				r.ProfileRate = addr
			}
		}
	}
	r.gcController = b.GlobalReceiver("runtime.gcControllerCommit", "runtime.(*gcControllerState).commit")
	r.cleanupQueue = b.GlobalReceiver("runtime.freeSpecial", "runtime.(*cleanupQueue).enqueue")
	r.finalizerQueues = b.GlobalsUsedBy("runtime.queuefinalizer")
	return r.TakeSurvey()
}

// findLists looks at every slice in BSS for runtime.mheap_.allspans and runtime.allgs.
func (r *Process) findLists(writable mem.RangeSet) {
	const minSpanListCap = 8192 // the runtime starts with 64 KB
	bss := r.Binary.BSS
	data := r.Memory.Bytes(bss.Start, bss.Size())
	for i := range bss.Size() / mem.WordSize {
		list, length, capacity := mem.Word(data, i), mem.Word(data, i+1), mem.Word(data, i+2)
		if length == 0 || length > capacity || capacity > math.MaxUint32 || !writable.Holds(list, capacity*mem.WordSize) {
			continue
		}
		addr, first := bss.Start+i*mem.WordSize, r.Memory.Peek(list)
		if r.allSpans == 0 && capacity >= minSpanListCap && r.isSpanList(list, length, writable) {
			r.allSpans = addr
		} else if r.isGoroutine(first) && r.Memory.Peek(first+r.Layout.G.ID.Offset) != 0 {
			// A thread's own records have no id. The first goroutine's need not be 1: in a
			// library the main goroutine ends, and another takes over its record.
			r.allGoroutines = append(r.allGoroutines, addr)
		}
	}
}

// isSpanList recognises the list by its start. The runtime cuts its first records from one block,
// in the order of the list, and a few of them hold objects that it never frees. Leading to a span is
// not enough: the scavenger keeps a free page's address beside two counters, and that page may too.
func (r *Process) isSpanList(list, length uint64, writable mem.RangeSet) bool {
	const firstRecords = 64 // a block has about 100
	count, size, first := min(length, firstRecords), r.Layout.Span.Size, r.Memory.Peek(list)
	inUse := false
	for i := range count {
		addr := first + i*size
		if r.Memory.Peek(list+i*mem.WordSize) != addr || !writable.Holds(addr, size) {
			return false
		}
		var s spans.Span
		s.Parse(r.Memory.Bytes(addr, size), &r.Layout, writable, r.Binary.GreenTea)
		inUse = inUse || s.State == spans.InUse
	}
	return inUse && count > 1
}

func (r *Process) isGoroutine(addr uint64) bool {
	return addr != 0 && mem.Word(r.Memory.Bytes(addr+r.Layout.G.Self.Offset, mem.WordSize), 0) == addr
}

// sliceAt reads the words of a global slice, or nothing if it makes no sense.
func (r *Process) sliceAt(addr uint64, writable mem.RangeSet) []byte {
	// Room for 16 million goroutines, or as many spans: over 100 GB of heap.
	const maxLength = 1 << 24
	header := r.Memory.Bytes(addr, 2*mem.WordSize)
	list, length := mem.Word(header, 0), mem.Word(header, 1)
	if length > maxLength || !writable.Holds(list, length*mem.WordSize) {
		return nil
	}
	return r.Memory.Bytes(list, length*mem.WordSize)
}
