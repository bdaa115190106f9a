package profiles

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/base/memo"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/image"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A bucket is the runtime's record of one allocation stack and size.
type bucket struct {
	// site is -1 for a record that makes no sense.
	site      int
	sizeBytes float64
	// scale is how many objects a sample stands for.
	scale float64
}

// Samples joins the sampled objects to their allocation stacks.
func (p *Profiler) Samples() []heapgraph.Sample {
	if p.copy.ProfileRate != 0 {
		p.rateBytes = int64(p.copy.Memory.Peek(p.copy.ProfileRate))
	}
	if p.rateBytes <= 0 {
		return nil
	}
	var samples []heapgraph.Sample
	buckets, sites := map[uint64]bucket{}, map[string]int{}
	for _, sp := range p.copy.Specials {
		s, slot := p.heap.Find(sp.Object)
		if sp.Kind != p.binary.Profile || s == nil {
			continue
		}
		b := memo.Get(buckets, sp.Words[0], func() bucket { return p.readBucket(sp.Words[0], sites) })
		if b.site >= 0 && b.sizeBytes <= float64(s.SlotBytes) {
			p.siteOf = append(p.siteOf, b.site)
			samples = append(samples, heapgraph.Sample{
				Object: heapgraph.ObjectID(s.First + slot), Stack: p.sites[b.site].Stack,
				Bytes: int64(b.sizeBytes * b.scale), Objects: int64(math.Round(b.scale)),
			})
		}
	}
	return samples
}

// The words of a runtime.bucket. Its stack follows them, and then its counts.
const nextWord, kindWord, sizeWord, depthWord, headerWords = 1, 2, 4, 5, 6

// readRecord returns a size of zero for what is no allocation record.
func readRecord(memory *image.Memory, addr uint64) (sizeBytes uint64, pcs []uint64) {
	const memoryKind, maxDepth = 1, 1 << 11
	at := func(i uint64) uint64 { return memory.Peek(addr + i*mem.WordSize) }
	size, depth := at(sizeWord), at(depthWord)
	if at(kindWord) != memoryKind || size == 0 || size >= mem.MaxAddress || depth > maxDepth {
		return 0, nil
	}
	pcs = make([]uint64, depth)
	for i := range depth {
		pcs[i] = at(headerWords + i)
	}
	return size, pcs
}

func objectsPerSample(sizeBytes float64, rateBytes int64) float64 {
	if rateBytes <= 1 {
		return 1
	}
	return -1 / math.Expm1(-sizeBytes/float64(rateBytes))
}

// withoutAllocator leaves out the runtime's own frames, as its profiles do, unless there are no others.
func (p *Profiler) withoutAllocator(pcs []uint64) []uint64 {
	return pcs[max(0, slices.IndexFunc(pcs, func(pc uint64) bool { return !p.isAllocator(pc) })):]
}

func (p *Profiler) readBucket(addr uint64, sites map[string]int) bucket {
	size, pcs := readRecord(p.copy.Memory, addr)
	if size == 0 {
		return bucket{site: -1}
	}
	b := bucket{sizeBytes: float64(size), scale: objectsPerSample(float64(size), p.rateBytes)}
	pcs, p.key = p.withoutAllocator(pcs), p.key[:0]
	for _, pc := range pcs {
		p.key = binary.LittleEndian.AppendUint64(p.key, pc)
	}
	var ok bool
	if b.site, ok = sites[string(p.key)]; !ok {
		b.site, p.sites = len(p.sites), append(p.sites, snapshot.Site{Stack: p.stackOf(pcs)})
		sites[string(p.key)] = b.site
		if stack := p.sites[b.site].Stack; stack[len(stack)-1].Function == "runtime.main" {
			p.onMain[b.site] = slices.DeleteFunc(pcs, p.isAllocator)
		}
	}
	return b
}

// OnMain returns a number for the stack of one of [Profiler.Samples] and, if it is the main goroutine's,
// its return addresses outside the runtime.
func (p *Profiler) OnMain(sample int) (site int, returns []uint64) {
	return p.siteOf[sample], p.onMain[p.siteOf[sample]]
}

// callAt returns the innermost call at a return address. A bucket has an
// address for each inlined call too.
func (p *Profiler) callAt(pc uint64) gobin.Call {
	if f := p.binary.FuncAt(pc - 1); f.Valid() {
		return f.Calls(pc - 1)[0]
	}
	return gobin.Call{}
}

func (p *Profiler) isAllocator(pc uint64) bool { return symbol.InRuntime(p.callAt(pc).Function) }

func (p *Profiler) stackOf(pcs []uint64) snapshot.Stack {
	var stack snapshot.Stack
	for _, pc := range pcs {
		if call := p.callAt(pc); call.Function != "" && call.Function != "runtime.goexit" {
			stack = append(stack, p.frameOf(call))
		}
	}
	if stack == nil {
		stack = snapshot.Stack{p.frameOf(gobin.Call{Function: "runtime.mallocgc"})}
	}
	return stack
}

// HeapProfile sums the samples that are reachable, or returns nil if profiling is off.
// It has no allocation totals: a bucket is found only while one of its objects
// exists, so they would fall, which reads as a restart.
func (p *Profiler) HeapProfile(samples []heapgraph.Sample) *snapshot.Heap {
	if p.rateBytes <= 0 {
		return nil
	}
	for i, sample := range samples {
		if site := &p.sites[p.siteOf[i]]; sample.Reachable {
			site.Bytes += sample.Bytes
			site.Objects += sample.Objects
		}
	}
	// Stacks that differ only within a line are one site.
	heap := &snapshot.Heap{PeriodBytes: p.rateBytes, AfterGC: true}
	indexes := map[string]int{}
	for _, site := range p.sites {
		var key strings.Builder
		for _, f := range site.Stack {
			key.WriteString(f.Function)
			key.Write(binary.AppendUvarint([]byte{0}, uint64(f.Line)))
		}
		if i, ok := indexes[key.String()]; ok {
			heap.Sites[i].Bytes += site.Bytes
			heap.Sites[i].Objects += site.Objects
		} else {
			indexes[key.String()], heap.Sites = len(heap.Sites), append(heap.Sites, site)
		}
	}
	return heap
}
