package profiles

import (
	"errors"
	"hash/maphash"
	"slices"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/image"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	// A record counts the published cycle, and three that are not published yet.
	cycles = 4
	// recordsPerRead is what one system call takes.
	recordsPerRead = 1024
	// maxRecords ends a list that damage has made a circle. Old servers have some tens of thousands.
	maxRecords = 1 << 20
)

var errNoRecords = errors.New("the process has no allocation records")

// Counts are one stack's bytes, scaled up from its samples.
type Counts struct {
	AllocatedBytes int64
	// InUseBytes is current, and includes garbage. SurvivedBytes is what a heap profile would show: what
	// was left by the collection before the latest.
	InUseBytes, SurvivedBytes int64
}

// Records reads the runtime's allocation records from a running process, without a pause or a
// collection. It may be used beside a snapshot, by one goroutine.
type Records struct {
	source   image.Image
	binary   *gobin.Binary
	rateAddr uint64
	// heads are the globals of which one is runtime.mbuckets.
	heads []uint64

	// known are the records so far, which the runtime never moves or frees. newest starts their list.
	known  []record
	newest uint64
	// stacks has one record of each stack, since there is a record for each size too.
	stacks  []uint64
	stackOf map[uint64]int32
	seed    maphash.Seed
}

type record struct {
	countsAddr uint64
	sizeBytes  float64
	stack      int32
}

// NewRecords looks at the executable, so no snapshot may be in progress.
func NewRecords(source image.Image, binary *gobin.Binary, rateAddr uint64) *Records {
	return &Records{
		source: source, binary: binary, rateAddr: rateAddr, heads: binary.GlobalsUsedBy("runtime.stkbucket"),
		stackOf: map[uint64]int32{}, seed: maphash.MakeSeed(),
	}
}

// Len returns the number of records, which is what a reading costs.
func (r *Records) Len() int { return len(r.known) }

// Read returns the counts of each stack. A stack keeps its index, and new ones are added at the end.
// It fails if profiling is off or the process is ending.
func (r *Records) Read() ([]Counts, error) {
	memory := image.NewMemory(r.source)
	rateBytes := int64(memory.Peek(r.rateAddr))
	if r.learnNew(memory); rateBytes <= 0 || len(r.known) == 0 {
		return nil, memory.Explain(errNoRecords)
	}
	counts := make([]Counts, len(r.stacks))
	size := cycles * r.binary.CycleWords * mem.WordSize
	data, chunks := make([]byte, recordsPerRead*size), make([]addrspace.Chunk, 0, recordsPerRead)
	for batch := range slices.Chunk(r.known, recordsPerRead) {
		chunks = chunks[:0]
		for i, record := range batch {
			chunks = append(chunks, addrspace.Chunk{Addr: record.countsAddr, Data: data[uint64(i)*size:][:size]})
		}
		if memory.Read(chunks) > 0 {
			return nil, errNoRecords
		}
		for i, record := range batch {
			r.add(&counts[record.stack], chunks[i].Data, record.sizeBytes*objectsPerSample(record.sizeBytes, rateBytes))
		}
	}
	return counts, memory.Explain(nil)
}

// add counts a runtime.memRecord. Each of its cycles starts with the numbers of allocations and of frees.
func (r *Records) add(c *Counts, data []byte, sampleBytes float64) {
	var allocs, frees uint64
	for cycle := range uint64(cycles) {
		allocs += mem.Word(data, cycle*r.binary.CycleWords)
		frees += mem.Word(data, cycle*r.binary.CycleWords+1)
	}
	scaled := func(samples uint64) int64 { return int64(float64(int64(samples)) * sampleBytes) }
	c.AllocatedBytes += scaled(allocs)
	c.InUseBytes += scaled(allocs - frees)
	c.SurvivedBytes += scaled(mem.Word(data, 0) - mem.Word(data, 1))
}

// learnNew adds the records that were put in front of the list since the last reading.
func (r *Records) learnNew(memory *image.Memory) {
	for _, head := range r.heads {
		first := memory.Peek(head)
		if _, pcs := readRecord(memory, first); len(pcs) == 0 || !r.binary.FuncAt(pcs[0]-1).Valid() {
			continue
		}
		for addr := first; addr != 0 && addr != r.newest && len(r.known) < maxRecords; addr = memory.Peek(addr + nextWord*mem.WordSize) {
			sizeBytes, pcs := readRecord(memory, addr)
			if sizeBytes == 0 {
				break
			}
			countsAddr := addr + uint64(headerWords+len(pcs))*mem.WordSize
			r.known = append(r.known, record{countsAddr, float64(sizeBytes), r.indexOf(addr, pcs)})
		}
		r.heads, r.newest = []uint64{head}, first
		return
	}
}

func (r *Records) indexOf(addr uint64, pcs []uint64) int32 {
	var key uint64
	for _, pc := range pcs {
		key = maphash.Comparable(r.seed, [2]uint64{key, pc})
	}
	if _, ok := r.stackOf[key]; !ok {
		r.stackOf[key] = int32(len(r.stacks))
		r.stacks = append(r.stacks, addr)
	}
	return r.stackOf[key]
}

// Stack returns the calls of the stack at an index, or nil if the process is gone.
func (r *Records) Stack(index int) snapshot.Stack {
	memory := image.NewMemory(r.source)
	sizeBytes, pcs := readRecord(memory, r.stacks[index])
	if sizeBytes == 0 || memory.Explain(nil) != nil {
		return nil
	}
	p := &Profiler{binary: r.binary, framesByCall: map[gobin.Call]*snapshot.Frame{}}
	return p.stackOf(p.withoutAllocator(pcs))
}
