package heapcopy

import (
	"slices"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/spans"
)

// readArenas returns the arenas in the runtime's own list of them, which also has
// those that hold only free pages. Without that list it returns those in use.
func (r *Process) readArenas(writable mem.RangeSet) mem.RangeSet {
	if r.allArenas == 0 {
		r.allArenas = r.findArenaList(writable)
	}
	if all := r.arenasAt(r.allArenas, writable); all != nil {
		return all
	}
	return r.Survey.Arenas
}

// findArenaList looks in runtime.mheap, after its list of spans, for the first
// slice that numbers every arena in use. Those after it are the collector's
// copies, which may be out of date.
func (r *Process) findArenaList(writable mem.RangeSet) uint64 {
	const maxDistance = 4096 // it is about 500 bytes
	data := r.Memory.Bytes(r.allSpans, maxDistance)
	for i := range uint64(maxDistance / mem.WordSize) {
		length, capacity := mem.Word(data, i+1), mem.Word(data, i+2)
		addr := r.allSpans + i*mem.WordSize
		if length > 0 && length <= capacity && r.arenasAt(addr, writable) != nil {
			return addr
		}
	}
	return 0
}

// arenasAt reads a slice of arenas' numbers. It returns nil unless every arena
// in use is among them.
func (r *Process) arenasAt(addr uint64, writable mem.RangeSet) mem.RangeSet {
	list := r.sliceAt(addr, writable)
	// The numbers count from a base that is a multiple of the address space.
	spaceBytes := uint64(1) << r.Binary.Arch.AddressBits()
	var starts []uint64
	for i := range uint64(len(list)) / mem.WordSize {
		number := mem.Word(list, i)
		if number == 0 || number >= 2*spaceBytes/spans.ArenaBytes {
			return nil
		}
		starts = append(starts, number*spans.ArenaBytes%spaceBytes)
	}
	slices.Sort(starts)
	var all mem.RangeSet
	for _, start := range starts {
		all = all.Extend(addrspace.Range{Start: start, End: start + spans.ArenaBytes})
	}
	if slices.ContainsFunc(r.Survey.Arenas, func(used addrspace.Range) bool { return !all.Holds(used.Start, used.Size()) }) {
		return nil
	}
	return all
}
