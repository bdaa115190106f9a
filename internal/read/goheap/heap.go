package goheap

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/base/bigarray"
	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/heapcopy"
	"github.com/leakhunt/leakhunt/internal/read/goheap/lengths"
	"github.com/leakhunt/leakhunt/internal/read/goheap/profiles"
	"github.com/leakhunt/leakhunt/internal/read/goheap/stuck"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A Heap is one reading of a process. Its summary holds no value from the process's memory.
type Heap struct {
	// Graph has every object and pointer. It is valid until the heap is
	// summarised or released, or the Reader reads again.
	Graph *heapgraph.Graph

	options  Options
	pool     bigarray.Pool
	copied   *heapcopy.Copy // released: only its figures and its spans are left
	profiler *profiles.Profiler
	memory   snapshot.Memory
	coverage float64
	focus    focusFacts
	lengths  *lengths.Poller
	opened   opened
	waiters  stuck.Waiters
	notes    []snapshot.Note
	frugal   bool
	hasDWARF bool
	// ended is set if the process was gone before all had been read.
	ended bool
}

func newHeap(copied *heapcopy.Copy, options Options) *Heap {
	return &Heap{options: options, copied: copied, profiler: profiles.New(copied), memory: snapshot.Memory{
		HeapAllocBytes: int64(copied.Survey.AllocatedBytes), StackBytes: int64(copied.Survey.StackBytes),
		RuntimeLimitBytes: copied.MemoryLimit(),
	}}
}

// Address returns where an object of the graph lies in the process. It reports
// false for a variable, a stack or native memory.
func (h *Heap) Address(o heapgraph.ObjectID) (uint64, bool) {
	if uint64(o) >= h.copied.Heap.Slots {
		return 0, false
	}
	return h.copied.Heap.Address(uint32(o)), true
}

// Release gives the graph's memory back.
func (h *Heap) Release() {
	h.Graph, h.opened = nil, opened{}
	h.pool.Release()
}

// Summarize reduces the heap to a snapshot. It can be called once.
func (h *Heap) Summarize(ctx context.Context) (_ *snapshot.Snapshot, err error) {
	defer catch(&err)
	h.options.progress("finding the holders")
	c := h.copied
	if h.ended && c.Inexact == "" {
		c.Inexact = "the process ended just after the copy, so some lengths, allocation sites and types made at run time may be missing"
	}
	h.Graph.Target = snapshot.Target{Runtime: c.Binary.Version, Module: c.Binary.Module, Version: c.Binary.ModuleVersion}
	g, err := heapgraph.SummarizeWith(ctx, h.Graph,
		heapgraph.Options{SkipDominators: h.options.SkipDominators || h.options.Lean, Frugal: h.frugal})
	if err != nil {
		return nil, err
	}
	checked := audit(c, uint64(g.ReachableBytes))
	g.AllocatedBytes = max(h.memory.HeapAllocBytes, g.ReachableBytes)
	g.Coverage, g.Approximate, g.Pause = min(h.coverage, checked.coverage), c.Inexact != "", c.Pause
	h.focus.addTo(g)
	h.waiters.AddTo(g)
	h.lengths.Settle(g, c.Time, h.Graph.Counters)
	g.Starts, g.Defers, g.Modules = h.profiler.Starts(), h.profiler.Defers(), modulesOf(c.Binary)
	s := &snapshot.Snapshot{
		Time: c.Time, Memory: h.memory,
		Target: h.Graph.Target,
		Graph:  g, Heap: h.profiler.HeapProfile(h.Graph.Samples), Goroutines: h.profiler.GoroutineGroups(),
	}
	s.Notes = slices.Concat(h.unseen(s, checked), h.focus.notes, h.notes)
	return s, ctx.Err()
}

func modulesOf(b *gobin.Binary) []snapshot.Module {
	var modules []snapshot.Module
	for _, m := range b.Dependencies {
		// A replacement keeps the path. One from a folder has no version to speak of.
		version := cmp.Or(m.Replace, m).Version
		if !strings.HasPrefix(version, "v") {
			version = ""
		}
		modules = append(modules, snapshot.Module{Path: m.Path, Version: version})
	}
	return modules
}
