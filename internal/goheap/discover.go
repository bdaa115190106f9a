package goheap

import (
	"errors"
	"math"
	"slices"

	"github.com/leakhunt/leakhunt/internal/goheap/gobin"
)

// anchors are the runtime's globals. They are found by their looks and by the
// code that uses them, so that stripped binaries need no other way.
type anchors struct {
	allSpans uint64
	// allGoroutines may also list stale copies of runtime.allgs.
	allGoroutines     []uint64
	dataMask, bssMask []byte
	// These are zero or empty if they were not found.
	profileRate, gcController, cleanupQueue uint64
	finalizerQueues                         []uint64
}

func (r *Reader) discover(mappings []Mapping) (err error) {
	first := slices.IndexFunc(mappings, func(m Mapping) bool { return m.Program })
	if first < 0 {
		return errors.New("the executable is not mapped into the process; check that it is the one that the process runs")
	}
	b := r.binary
	if err := b.Load(mappings[first].Start-mappings[first].Offset, r.memory.fill); err != nil {
		return err
	}
	if r.layout, err = readLayout(b); err != nil {
		return err
	}
	writable := writableRanges(mappings)
	if !writable.holds(b.Data.Start, b.Data.Size()) || !writable.holds(b.BSS.Start, b.BSS.Size()) {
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
				r.profileRate = addr
			}
		}
	}
	r.gcController = b.GlobalReceiver("runtime.gcControllerCommit", "runtime.(*gcControllerState).commit")
	r.cleanupQueue = b.GlobalReceiver("runtime.freeSpecial", "runtime.(*cleanupQueue).enqueue")
	r.finalizerQueues = b.GlobalsUsedBy("runtime.queuefinalizer")
	return r.takeSurvey()
}

func writableRanges(mappings []Mapping) rangeSet {
	return mappedRanges(mappings, func(m Mapping) bool { return m.Writable })
}

// findLists looks at every slice in BSS for runtime.mheap_.allspans and runtime.allgs.
func (r *Reader) findLists(writable rangeSet) {
	const minSpanListCap = 8192 // the runtime starts with 64 KB
	bss := r.binary.BSS
	data := r.memory.bytes(bss.Start, bss.Size())
	for i := range bss.Size() / wordSize {
		list, length, capacity := word(data, i), word(data, i+1), word(data, i+2)
		if length == 0 || length > capacity || capacity > math.MaxUint32 || !writable.holds(list, capacity*wordSize) {
			continue
		}
		addr, first := bss.Start+i*wordSize, r.memory.peek(list)
		if r.allSpans == 0 && capacity >= minSpanListCap && r.isSpanList(list, length, writable) {
			r.allSpans = addr
		} else if r.isGoroutine(first) && r.memory.peek(first+r.layout.g.id.offset) == 1 {
			r.allGoroutines = append(r.allGoroutines, addr)
		}
	}
}

func (r *Reader) isSpanList(list, length uint64, writable rangeSet) bool {
	// A few of the first spans hold objects that the runtime never frees.
	const tries = 64
	for i := range min(length, tries) {
		addr := r.memory.peek(list + i*wordSize)
		if !writable.holds(addr, r.layout.span.size) {
			return false
		}
		var s span
		if r.parseSpan(&s, r.memory.bytes(addr, r.layout.span.size), writable); s.state == spanInUse {
			return true
		}
	}
	return false
}

func (r *Reader) isGoroutine(addr uint64) bool {
	return addr != 0 && word(r.memory.bytes(addr+r.layout.g.self.offset, wordSize), 0) == addr
}

// sliceAt reads the words of a global slice, or nothing if it makes no sense.
func (r *Reader) sliceAt(addr uint64, writable rangeSet) []byte {
	// Room for 16 million goroutines, or as many spans: over 100 GB of heap.
	const maxLength = 1 << 24
	header := r.memory.bytes(addr, 2*wordSize)
	list, length := word(header, 0), word(header, 1)
	if length > maxLength || !writable.holds(list, length*wordSize) {
		return nil
	}
	return r.memory.bytes(list, length*wordSize)
}

// memoryLimit returns GOMEMLIMIT, or zero.
func (r *Reader) memoryLimit() int64 {
	const limitOffset = 8 // in runtime.gcControllerState, after gcPercent
	if r.gcController == 0 {
		return 0
	}
	limit := int64(gobin.Word(r.memory.bytes(r.gcController+limitOffset, wordSize), 0))
	if limit < 0 || limit == math.MaxInt64 {
		return 0
	}
	return limit
}
