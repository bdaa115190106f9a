// Package spans knows how Go's allocator arranges objects: in runs of pages, each cut
// into slots of one size. A [Heap] finds the object at any address.
package spans

import (
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/layout"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
)

// The allocator's constants, the same from Go 1.22 on.
const (
	PageBytes  = 8 << 10
	ArenaBytes = 64 << 20
	// Up to MaxBitmapBytes, objects have their pointer bits at the end of their
	// span. Larger ones start with their type, unless they have a span to themselves.
	MaxBitmapBytes = 512
	MaxSmallBytes  = 32 << 10
	// TinyBytes is the block that small objects without pointers share.
	TinyBytes = 16
	// inlineMarkBytes is what the Green Tea collector keeps after the pointer bits.
	inlineMarkBytes = 128
)

var sizeClasses = []uint64{
	0, 8, 16, 24, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 240, 256, 288, 320, 352, 384, 416, 448,
	480, 512, 576, 640, 704, 768, 896, 1024, 1152, 1280, 1408, 1536, 1792, 2048, 2304, 2688, 3072, 3200, 3456, 4096,
	4864, 5376, 6144, 6528, 6784, 6912, 8192, 9472, 9728, 10240, 10880, 12288, 13568, 14336, 16384, 18432, 19072,
	20480, 21760, 24576, 27264, 28672, 32768,
}

// A State says what a span is used for.
type State uint8

// The first three states are the runtime's own. Damaged is ours.
const (
	Free State = iota
	InUse
	Stacks
	Damaged
)

// A Span is a run of pages, cut into slots of one size. It fills two cache lines,
// and the first has all that following a pointer needs.
type Span struct {
	Start, SlotBytes uint64
	// divider turns an offset into a slot's index with a multiplication.
	divider uint32
	Slots   uint32
	// First is the object id of slot 0.
	First uint32
	// Slack is how much smaller than its slot an object can be.
	Slack uint16
	// Header is the size of the type word that starts each slot, if any.
	Header uint8
	Noscan bool
	// Data is the copy, which [Span.Trim] may have shortened. Spans without
	// pointers have none.
	Data []byte
	// Bitmap is where in the span the pointer bits start, or zero for larger objects.
	Bitmap uint16
	// kept is how many bytes of each slot a trimmed copy has, and else zero.
	kept uint16
	// Queued is for the walk: it is set while the span waits to be scanned.
	Queued bool

	// Edges is at least the number of pointers in the reachable objects.
	Edges                          uint64
	largeType, AllocBits, Specials uint64
	pages                          uint32
	Allocated, FreeIndex           uint16
	State                          State
	_                              [16]byte
}

// Bytes returns the size of the whole span.
func (s *Span) Bytes() uint64 { return uint64(s.pages) * PageBytes }

// Object returns the address of the object in a slot.
func (s *Span) Object(slot uint32) uint64 {
	return s.Start + uint64(slot)*s.SlotBytes + uint64(s.Header)
}

// Room returns the size of the largest object that a slot can hold.
func (s *Span) Room() uint64 { return s.SlotBytes - uint64(s.Header) }

// Fills reports whether the allocator would give an object of size bytes a slot here.
func (s *Span) Fills(size uint64) bool { return size <= s.Room() && size+uint64(s.Slack) > s.Room() }

// TypeWord returns the address of the descriptor that the allocator stored with an
// object, or zero. Small objects and those without pointers have none.
func (s *Span) TypeWord(slot uint32) uint64 {
	if s.Header != 0 {
		return gobin.Word(s.Data, uint64(slot)*s.SlotBytes)
	}
	if s.Noscan || s.Bitmap != 0 {
		return 0
	}
	return s.largeType
}

// Parse fills in s from the bytes of a runtime.mspan. A span that makes no sense gets the state Damaged.
func (s *Span) Parse(raw []byte, structs *layout.Layout, writable mem.RangeSet, greenTea bool) {
	l := &structs.Span
	*s = Span{State: State(l.State.In(raw))}
	if s.State == Free {
		return
	}
	const maxStart = 1 << 48 // on any processor
	start, pages := l.Start.In(raw), l.Pages.In(raw)
	if s.State > Stacks || start%PageBytes != 0 || start >= maxStart || pages == 0 || pages >= 1<<32 ||
		!writable.Holds(start, pages*PageBytes) {
		s.State = Damaged
		return
	}
	s.Start, s.pages = start, uint32(pages)
	if s.State == Stacks {
		return
	}
	class := l.Class.In(raw)
	s.Noscan, s.SlotBytes, s.Slots = class&1 != 0, l.SlotBytes.In(raw), uint32(l.Slots.In(raw))
	s.Allocated, s.FreeIndex = uint16(l.Allocated.In(raw)), uint16(l.FreeIndex.In(raw))
	s.AllocBits, s.Specials, s.largeType = l.AllocBits.In(raw), l.Specials.In(raw), l.Large.In(raw)
	if !s.shape(class>>1, greenTea) {
		s.State = Damaged
	}
}

// shape works out where things lie in the span, and reports whether they fit.
func (s *Span) shape(sizeClass uint64, greenTea bool) bool {
	const maxSmallPages = 10
	if sizeClass == 0 {
		s.Slack = PageBytes
		return s.Slots == 1 && s.SlotBytes <= s.Bytes() && s.SlotBytes > MaxBitmapBytes
	}
	if sizeClass >= uint64(len(sizeClasses)) || s.SlotBytes != sizeClasses[sizeClass] || s.pages > maxSmallPages {
		return false
	}
	s.divider = ^uint32(0)/uint32(s.SlotBytes) + 1
	s.Slack = uint16(s.SlotBytes - sizeClasses[sizeClass-1])
	end := s.Bytes()
	switch {
	case s.Noscan && s.SlotBytes == TinyBytes:
		s.Slack = TinyBytes
	case s.Noscan:
	case s.SlotBytes > MaxBitmapBytes:
		s.Header = mem.WordSize
	case s.pages != 1:
		return false
	default:
		end -= end / 64
		if greenTea && s.SlotBytes >= 16 {
			end -= inlineMarkBytes
		}
		s.Bitmap = uint16(end)
	}
	return s.Slots > 0 && uint64(s.Slots)*s.SlotBytes <= end && uint32(s.Allocated) <= s.Slots
}
