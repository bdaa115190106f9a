package goheap

import (
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/internal/flat"
)

// The allocator's constants, the same from Go 1.22 on.
const (
	pageBytes  = 8 << 10
	arenaBytes = 64 << 20
	// Up to maxBitmapBytes, objects have their pointer bits at the end of their
	// span. Larger ones start with their type, unless they have a span to themselves.
	maxBitmapBytes = 512
	maxSmallBytes  = 32 << 10
	// tinyBytes is the block that small objects without pointers share.
	tinyBytes = 16
	// inlineMarkBytes is what the Green Tea collector keeps after the pointer bits.
	inlineMarkBytes = 128
	maxAddress      = 1 << 47
)

var sizeClasses = []uint64{
	0, 8, 16, 24, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 240, 256, 288, 320, 352, 384, 416, 448,
	480, 512, 576, 640, 704, 768, 896, 1024, 1152, 1280, 1408, 1536, 1792, 2048, 2304, 2688, 3072, 3200, 3456, 4096,
	4864, 5376, 6144, 6528, 6784, 6912, 8192, 9472, 9728, 10240, 10880, 12288, 13568, 14336, 16384, 18432, 19072,
	20480, 21760, 24576, 27264, 28672, 32768,
}

type spanState uint8

const (
	spanFree spanState = iota
	spanInUse
	spanStacks
	spanDamaged
)

// A span is a run of pages, cut into slots of one size.
type span struct {
	start, slotBytes uint64
	// divider turns an offset into a slot's index with a multiplication.
	divider uint32
	slots   uint32
	// first is the object id of slot 0.
	first uint32
	// slack is how much smaller than its slot an object can be.
	slack uint16
	// header is the size of the type word that starts each slot, if any.
	header uint8
	noscan bool
	// data is the copy. Spans without pointers have none.
	data []byte
	// bitmap is where the pointer bits start, or zero for larger objects.
	bitmap uint32
	pages  uint32
	// edges is at least the number of pointers in the reachable objects.
	edges                          uint64
	largeType, allocBits, specials uint64
	allocated, freeIndex           uint16
	state                          spanState
}

func (s *span) bytes() uint64 { return uint64(s.pages) * pageBytes }

// object returns the address of the object in a slot.
func (s *span) object(slot uint32) uint64 {
	return s.start + uint64(slot)*s.slotBytes + uint64(s.header)
}

// room returns the size of the largest object that a slot can hold.
func (s *span) room() uint64 { return s.slotBytes - uint64(s.header) }

// fills reports whether the allocator would give an object of size bytes a slot here.
func (s *span) fills(size uint64) bool { return size <= s.room() && size+uint64(s.slack) > s.room() }

func (r *Reader) parseSpan(s *span, raw []byte, writable rangeSet) {
	l := &r.layout.span
	*s = span{state: spanState(l.state.in(raw))}
	if s.state == spanFree {
		return
	}
	start, pages := l.start.in(raw), l.pages.in(raw)
	if s.state > spanStacks || start%pageBytes != 0 || start >= maxAddress || pages == 0 || pages >= 1<<32 || !writable.holds(start, pages*pageBytes) {
		s.state = spanDamaged
		return
	}
	s.start, s.pages = start, uint32(pages)
	if s.state == spanStacks {
		return
	}
	class := l.class.in(raw)
	s.noscan, s.slotBytes, s.slots = class&1 != 0, l.slotBytes.in(raw), uint32(l.slots.in(raw))
	s.allocated, s.freeIndex = uint16(l.allocated.in(raw)), uint16(l.freeIndex.in(raw))
	s.allocBits, s.specials, s.largeType = l.allocBits.in(raw), l.specials.in(raw), l.large.in(raw)
	if !s.shape(class>>1, r.binary.GreenTea) {
		s.state = spanDamaged
	}
}

// shape works out where things lie in the span, and reports whether they fit.
func (s *span) shape(sizeClass uint64, greenTea bool) bool {
	const maxSmallPages = 10
	if sizeClass == 0 {
		s.slack = pageBytes
		return s.slots == 1 && s.slotBytes <= s.bytes() && s.slotBytes > maxBitmapBytes
	}
	if sizeClass >= uint64(len(sizeClasses)) || s.slotBytes != sizeClasses[sizeClass] || s.pages > maxSmallPages {
		return false
	}
	s.divider = ^uint32(0)/uint32(s.slotBytes) + 1
	s.slack = uint16(s.slotBytes - sizeClasses[sizeClass-1])
	end := s.bytes()
	switch {
	case s.noscan && s.slotBytes == tinyBytes:
		s.slack = tinyBytes
	case s.noscan:
	case s.slotBytes > maxBitmapBytes:
		s.header = wordSize
	default:
		end -= end / 64
		if greenTea && s.slotBytes >= 16 {
			end -= inlineMarkBytes
		}
		s.bitmap = uint32(end)
	}
	return s.slots > 0 && uint64(s.slots)*s.slotBytes <= end && uint32(s.allocated) <= s.slots
}

// A spanReader keeps its memory between readings, to spare the pause the page faults.
type spanReader struct {
	spans   []span
	scratch [maxWorkers][]byte
	// surveyed is when the last survey ended, and surveyTime what it took.
	surveyed   time.Time
	surveyTime time.Duration
}

// readSpans lists all spans, in any state. The next call reuses the result.
func (r *Reader) readSpans(writable rangeSet) []span {
	const batch = 1024 // fits a core's cache
	sr := &r.spanReader
	list, size := r.sliceAt(r.allSpans, writable), r.layout.span.size
	count := len(list) / wordSize
	if cap(sr.spans) < count {
		sr.spans = flat.Make[span](uint64(count), uint64(count+count/8))
	}
	sr.spans = sr.spans[:count]
	forEach((count+batch-1)/batch, func(worker, b int) {
		if sr.scratch[worker] == nil {
			sr.scratch[worker] = make([]byte, batch*size)
		}
		spans, raw := sr.spans[b*batch:min(count, (b+1)*batch)], sr.scratch[worker]
		var chunks []Chunk
		for i := range uint64(len(spans)) {
			chunks = appendChunk(chunks, word(list, uint64(b*batch)+i), raw[i*size:(i+1)*size])
		}
		r.memory.read(chunks)
		for i := range spans {
			r.parseSpan(&spans[i], raw[uint64(i)*size:][:size], writable)
		}
	})
	return sr.spans
}

// A survey sums the spans.
type survey struct {
	allocatedBytes, pointerBytes, stackBytes uint64
	objects, slots, pointerSlots             uint64
	spans, damagedSpans, goroutines          uint64
	arenas                                   rangeSet
}

func surveySpans(spans []span) survey {
	var sum survey
	var arenas []uint64
	last := ^uint64(0) // neighbours in the list mostly share an arena
	for i := range spans {
		s := &spans[i]
		switch s.state {
		case spanFree:
			continue
		case spanDamaged:
			sum.damagedSpans++
			continue
		case spanStacks:
			sum.stackBytes += s.bytes()
		case spanInUse:
			sum.allocatedBytes += uint64(s.allocated) * s.slotBytes
			sum.objects += uint64(s.allocated)
			sum.slots += uint64(s.slots)
			if !s.noscan {
				sum.pointerBytes += s.bytes()
				sum.pointerSlots += uint64(s.slots)
			}
		}
		sum.spans++
		for a := s.start / arenaBytes; a*arenaBytes < s.start+s.bytes(); a++ {
			if a == last {
				continue
			}
			last = a
			if at, found := slices.BinarySearch(arenas, a); !found {
				arenas = slices.Insert(arenas, at, a)
			}
		}
	}
	for _, a := range arenas {
		sum.arenas = sum.arenas.extend(Range{Start: a * arenaBytes, End: (a + 1) * arenaBytes})
	}
	return sum
}

// takeSurvey leaves the spans in r.spanReader. It only serves to plan a copy,
// so discovery, the estimate and the snapshot that follow each other share one.
func (r *Reader) takeSurvey() error {
	const maxAge = 100 * time.Millisecond // a heap grows by tens of megabytes at most
	started := time.Now()
	if started.Sub(r.spanReader.surveyed) < maxAge {
		return nil
	}
	mappings, err := r.image.Mappings()
	if err != nil {
		return err
	}
	sum := surveySpans(r.readSpans(writableRanges(mappings)))
	if sum.objects == 0 {
		return errNoHeap
	}
	for _, addr := range r.allGoroutines {
		sum.goroutines = max(sum.goroutines, word(r.memory.bytes(addr, 2*wordSize), 1))
	}
	sum.goroutines = min(sum.goroutines, sum.pointerBytes/r.layout.g.typ.Size)
	r.survey = sum
	r.spanReader.surveyed, r.spanReader.surveyTime = time.Now(), time.Since(started)
	return nil
}

// neededBytes is the larger of two peaks: the copy with the walk's state, and
// the graph with its dominators. The factors cover the peaks measured for
// lists, maps, dense and random graphs, and goroutines.
func (s survey) neededBytes(edges uint64) int64 {
	const baseBytes = 48 << 20
	walk := s.pointerBytes + 20*s.slots
	summary := 32*s.slots + 32*s.pointerSlots + 16*edges
	return int64(baseBytes + max(walk, summary) + 256*s.spans + s.stackBytes/2 + 1024*s.goroutines)
}

// likelyEdges guesses one pointer in each object that may have some, and one in
// every fourth word.
func (s survey) likelyEdges() uint64 { return s.pointerSlots + s.pointerBytes/(4*wordSize) }
