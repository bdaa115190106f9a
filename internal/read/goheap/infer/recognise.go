package infer

import (
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/read/goheap/spans"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
)

// Recognise returns the view of a heap object whose contents or allocation header show
// its type, or nil.
func (j *Judge) Recognise(r objects.Ref) *views.View {
	o := j.Open(r.Span, r.Slot)
	if v := j.RecogniseObject(&o); v != nil {
		return v
	}
	if h := j.HeaderOf(r.Span, r.Slot); h != nil {
		switch owner := j.Views.MapsByGroup[h.Type]; {
		case owner != nil:
			return j.Views.GroupsView(j.Views.MapOf(owner))
		case !views.Known(h.Type):
			return nil
		case r.Span.Fills(h.Type.Size):
			return j.Views.ViewOf(h.Type)
		default:
			return j.Views.ArrayOf(h.Type)
		}
	}
	if r.Span.Fills(j.Copy.Layout.Channel.Size) {
		return j.RecogniseChannel(r.Span.Object(r.Slot))
	}
	return nil
}

// RecogniseObject returns the view of a closure or a map's header, which may
// also lie on a stack. It returns nil for anything else.
func (j *Judge) RecogniseObject(o *objects.Object) *views.View {
	if v := j.Views.ClosureOf(mem.Word(o.Data, 0)); v != nil && o.Bits(0)&1 == 0 {
		return v
	}
	return j.recogniseMap(o)
}

// RecognisePlain returns the view of a channel or closure that was allocated
// without pointers, or else Untyped.
func (j *Judge) RecognisePlain(s *spans.Span, slot uint32) *views.View {
	if s.Room() >= j.Copy.Layout.Channel.Size {
		if v := j.RecogniseChannel(s.Object(slot)); v != nil {
			return v
		}
	}
	if v := j.Views.ClosureOf(j.Copy.Load(s.Object(slot))); v != nil {
		return v
	}
	return j.Views.Untyped
}

// RecogniseChannel returns the view of the channel at addr, or nil if it is none.
func (j *Judge) RecogniseChannel(addr uint64) *views.View {
	l := &j.Copy.Layout.Channel
	elem := j.Binary.StaticType(j.Copy.Load(addr + l.Elem.Offset))
	if elem == nil || elem.Size != j.Copy.Load(addr+l.ElemBytes.Offset)&mem.LowBits(8*l.ElemBytes.Size) ||
		j.Copy.Load(addr+l.Length.Offset) > j.Copy.Load(addr+l.Capacity.Offset) {
		return nil
	}
	return j.Views.ChannelOf(elem)
}

// recogniseMap returns the view of a header that nothing typed points at, or nil.
func (j *Judge) recogniseMap(o *objects.Object) *views.View {
	group, ok := j.firstGroup(o)
	if !ok {
		return nil
	}
	if s, slot := j.Heap.Find(group); s != nil {
		if h := j.HeaderOf(s, slot); h != nil {
			return j.Views.MapOf(j.Views.MapsByGroup[h.Type])
		}
	}
	return j.Views.MapOf(nil)
}

// firstGroup returns where the groups of a map start, if o looks like a map's header.
func (j *Judge) firstGroup(o *objects.Object) (addr uint64, ok bool) {
	if o.Size != views.MapHeaderBytes {
		return 0, false
	}
	const slotsPerGroup = 8
	length := mem.Word(o.Data, 0)
	if !j.Binary.SwissMaps {
		flags := mem.Word(o.Data, views.BucketFlags)
		logBuckets, seed := flags>>8&0xff, flags>>32
		return mem.Word(o.Data, views.BucketArray), o.Bits(0) == 1<<views.BucketArray|1<<views.BucketOldArray|1<<views.BucketExtra &&
			flags&0xff < 16 && logBuckets < 40 && seed != 0 && length <= 2*slotsPerGroup<<logBuckets
	}
	// The seed is 64 random bits, so only one real map in 2^24 has one below 1<<40.
	if o.Bits(0) != 1<<views.SwissDirectory || mem.Word(o.Data, views.SwissSeed) < 1<<40 {
		return 0, false
	}
	directory, tables, depth := mem.Word(o.Data, views.SwissDirectory), mem.Word(o.Data, views.SwissTables),
		mem.Word(o.Data, views.SwissDepths)&0xff
	if tables == 0 {
		return directory, length <= slotsPerGroup && depth == 0
	}
	table := j.Heap.Bytes(mem.Word(j.Heap.Bytes(directory, mem.WordSize), 0), views.SwissTableBytes)
	return mem.Word(table, views.SwissTableGroups), table != nil && tables == 1<<depth
}

// ClosureAt returns the view of the closure that a func value points at.
func (j *Judge) ClosureAt(from *objects.Node, pointer uint64) *views.View {
	var entry uint64
	switch s := j.Heap.SpanAt(pointer); {
	case s == nil && from != nil && from.Owner != nil:
		entry = from.Owner.Word(pointer)
	case s == nil:
	case s.Noscan && !j.Copy.Memory.MayPeek():
		return j.Views.SomeFunc
	default:
		entry = j.Copy.Load(pointer)
	}
	if v := j.Views.ClosureOf(entry); v != nil {
		return v
	}
	return j.Views.Untyped
}

// TrieNode returns the view of a sync.Map's node: an entry or a branch, as its
// first byte, isEntry, says.
func (j *Judge) TrieNode(s *views.Slot, pointer uint64) *views.View {
	return views.Either(j.Copy.Load(pointer)&0xff != 0, s)
}

// GuessArray returns an array's view and extent if the two words after a
// pointer fit the object as a slice's length and capacity, or a string's
// length. Otherwise it returns Untyped.
func (j *Judge) GuessArray(s *spans.Span, slot uint32, pointer, length, capacity uint64) (*views.View, uint64) {
	offset := pointer - s.Object(slot)
	if offset >= s.Room() || length > s.Room() {
		return j.Views.Untyped, 0
	}
	isSlice := length <= capacity && capacity > 0 && capacity <= s.Room()-offset
	if s.Noscan {
		if isSlice && s.Fills(offset+capacity) {
			return j.Views.Bytes, capacity
		} else if length > 0 && s.Fills(offset+length) {
			return j.Views.Text, 0 // no extent, to keep it tentative
		}
		return j.Views.Untyped, 0
	}
	if pool := j.Views.PoolLocals; pool.Type != nil && offset == 0 && s.Bitmap != 0 {
		extent := length * pool.Size
		// A Get that finds nothing zeroes the length, though other cores' caches are not empty.
		if length == 0 && s.Room() >= 2*pool.Size {
			extent = s.Room() / pool.Size * pool.Size
		}
		if j.fit(s, slot, pointer, pool, extent) == fitWhole {
			return pool, extent
		}
	}
	if h := j.HeaderOf(s, slot); isSlice && h != nil && s.Fills(offset+capacity*h.Type.Size) {
		return j.Views.ArrayOf(h.Type), capacity * h.Type.Size
	}
	if isSlice && s.Bitmap != 0 && offset == 0 && s.Fills(s.Room()/capacity&^(mem.WordSize-1)*capacity) &&
		j.repeats(s, slot, capacity) {
		return j.Views.Elements, 0
	}
	return j.Views.Untyped, 0
}

// repeats reports whether a small object's pointer bits could be those of count elements.
func (j *Judge) repeats(s *spans.Span, slot uint32, count uint64) bool {
	o := j.Open(s, slot)
	period, set := s.Room()/mem.WordSize/count, o.Bits(0)
	return period > 0 && (set>>period^set)&mem.LowBits(period*(count-1)) == 0
}

// Shapeless returns the view of a variable whose type could not be found.
func (j *Judge) Shapeless(owner string, named *gobin.Type, o *objects.Object) *views.View {
	words := uint64(len(o.Data)) / mem.WordSize
	if o.LooksLikeArray() && (named == nil || words > objects.MaxNamedWords) {
		return j.Views.Elements
	}
	return j.Views.Anonymous(owner, named, words)
}
