package heapcopy

import (
	"iter"
	"math/rand/v2"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/spans"
)

// A Sample says what the whole heap holds, going by some pages of it that were
// read while the process ran. It takes every word that leads into Go's memory for
// a pointer, in garbage too, so its counts are high rather than low.
type Sample struct {
	// KeptBytes is the size of the spans' copy, once they are trimmed.
	KeptBytes uint64
	// Pointers and Collections are in the heap, and StackPointers on the stacks.
	Pointers, Collections, StackPointers uint64
	// Flagged and Unflagged count the sampled words of small objects that look like
	// pointers, by whether the collector's bit for them is set. They are not scaled.
	Flagged, Unflagged uint64
	// AgreeingPages have many such words, and the bit set for each.
	AgreeingPages int
}

const (
	// Reading samplePages takes about a millisecond. Each stands for 0.4% of the
	// memory that is sampled.
	samplePages = 256
	// sampleGoroutines are enough because goroutines come in large, alike groups.
	sampleGoroutines = 64
	// pooledStackBytes is the largest span that several stacks can share.
	pooledStackBytes = 32 << 10
)

func (r *Process) takeSample(listed []spans.Span, writable mem.RangeSet) Sample {
	var sample Sample
	hasPointers := func(s *spans.Span) bool { return s.State == spans.InUse && !s.Noscan }
	for page := range r.somePages(listed, hasPointers) {
		pointers, collections := r.countPointers(page.data)
		sample.Pointers += pointers * page.weight
		sample.Collections += collections * page.weight
		kept := uint64(spans.PageBytes)
		if s := page.span; s.Bitmap != 0 {
			r.checkFlags(s, page.data, &sample)
			kept = min(kept, s.KeptBytes(page.data)*spans.PageBytes/s.SlotBytes+spans.PageBytes/64)
		}
		sample.KeptBytes += kept * page.weight
	}
	for i := range listed { // the headers of maps and channels
		s := &listed[i]
		if s.State == spans.InUse && (!s.Noscan && s.SlotBytes == mapHeaderBytes || s.Fills(r.Layout.Channel.Size)) {
			sample.Collections += uint64(s.Allocated)
		}
	}
	// A few deep stacks would escape the sample of goroutines.
	isDeepStack := func(s *spans.Span) bool { return s.State == spans.Stacks && s.Bytes() > pooledStackBytes }
	for page := range r.somePages(listed, isDeepStack) {
		pointers, _ := r.countPointers(page.data)
		sample.StackPointers += pointers * page.weight
	}
	sample.StackPointers += r.sampleStacks(writable)
	return sample
}

const mapHeaderBytes = 48

// A sampledPage stands for weight pages.
type sampledPage struct {
	span   *spans.Span
	data   []byte
	weight uint64
}

// somePages reads pages that are spread evenly over the wanted spans.
func (r *Process) somePages(listed []spans.Span, wanted func(*spans.Span) bool) iter.Seq[sampledPage] {
	return func(yield func(sampledPage) bool) {
		var total uint64
		for i := range listed {
			if wanted(&listed[i]) {
				total += listed[i].Bytes() / spans.PageBytes
			}
		}
		stride, data := total/samplePages+1, make([]byte, spans.PageBytes)
		// Spans of different kinds can alternate, so each page is taken from a
		// random place in its stride. The seed is fixed so that an unchanged heap
		// gives the same estimate.
		random := rand.New(rand.NewPCG(1, 1))
		var passed, taken uint64
		next := random.Uint64N(stride)
		for i := range listed {
			s := &listed[i]
			if !wanted(s) {
				continue
			}
			for end := passed + s.Bytes()/spans.PageBytes; next < end; next = taken*stride + random.Uint64N(stride) {
				taken++
				r.Memory.Fill(s.Start+(next-passed)*spans.PageBytes, data)
				if !yield(sampledPage{s, data, stride}) {
					return
				}
			}
			passed += s.Bytes() / spans.PageBytes
		}
	}
}

func (r *Process) looksLikePointer(word uint64) bool {
	return word != 0 && (r.Survey.Arenas.Find(word) >= 0 || r.Binary.Data.Contains(word) || r.Binary.BSS.Contains(word))
}

// countPointers also counts those that a length follows, as in a slice or a long string.
func (r *Process) countPointers(data []byte) (pointers, collections uint64) {
	const longString, maxLength = 256, 1 << 36
	for i := range uint64(len(data)) / mem.WordSize {
		if !r.looksLikePointer(mem.Word(data, i)) {
			continue
		}
		pointers++
		length, capacity := mem.Word(data, i+1), mem.Word(data, i+2)
		isSlice := length <= capacity && capacity > 0 && capacity < maxLength
		if isSlice || length >= longString && length < maxLength {
			collections++
		}
	}
	return pointers, collections
}

// checkFlags compares a span's pointer bits with which of its words hold addresses in Go's memory.
func (r *Process) checkFlags(s *spans.Span, page []byte, sample *Sample) {
	// A goroutine's record has addresses on its stack that are rightly not flagged. In a
	// small heap they outnumber all pointers.
	if s.Fills(r.Layout.G.Type.Size) {
		return
	}
	// A free slot can hold what an earlier span left there. Those from FreeIndex on are in
	// use only if they survived the last collection.
	survivors := r.Memory.Bytes(s.AllocBits, uint64(s.Slots+7)/8)
	slotWords := s.SlotBytes / mem.WordSize
	var flagged, unflagged uint64
	for i := range uint64(s.Slots) * slotWords {
		slot := i / slotWords
		isFree := slot >= uint64(s.FreeIndex) && mem.BitsAt(survivors, slot)&1 == 0
		if isFree || r.Survey.Arenas.Find(mem.Word(page, i)) < 0 {
			continue
		}
		if mem.BitsAt(page[s.Bitmap:], i)&1 != 0 {
			flagged++
		} else {
			unflagged++
		}
	}
	sample.Flagged, sample.Unflagged = sample.Flagged+flagged, sample.Unflagged+unflagged
	const many = 16 // fewer can agree by chance
	// The bits of one-word objects lie in the same place under either collector.
	if flagged >= many && unflagged == 0 && s.SlotBytes > mem.WordSize {
		sample.AgreeingPages++
	}
}

// sampleStacks estimates the pointers in the used parts of the smaller stacks.
func (r *Process) sampleStacks(writable mem.RangeSet) (pointers uint64) {
	list, _ := r.goroutineList(writable)
	l := &r.Layout.G
	count := uint64(len(list)) / mem.WordSize
	stride := count/sampleGoroutines + 1
	for i := stride / 2; i < count; i += stride {
		record := r.Memory.Bytes(mem.Word(list, i), l.Type.Size)
		stack := addrspace.Range{Start: l.Low.In(record), End: l.High.In(record)}
		if sp := l.SP.In(record); stack.Contains(sp) && stack.Size() <= pooledStackBytes {
			found, _ := r.countPointers(r.Memory.Bytes(sp, stack.End-sp))
			pointers += found * stride
		}
	}
	return min(pointers, r.Survey.StackBytes/mem.WordSize)
}
