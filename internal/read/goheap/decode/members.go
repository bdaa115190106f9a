package decode

import (
	"bytes"
	"hash/maphash"
	"iter"
	"math/bits"
	"reflect"
	"slices"

	"github.com/leakhunt/leakhunt/internal/graph/contents"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
)

// identityBytes of an element are enough to tell it from the others.
const identityBytes = 256

// identitySeed is the same for all snapshots of one run.
var identitySeed = maphash.MakeSeed()

// zeros let the unused half of a long array be passed quickly.
var zeros [32 << 10]byte

// elements yields those of an array that are not zero. The array does not know how
// much of it is in use, and what is not in use is zero or is kept alive all the same.
func (d *Decoder) elements(e extent) iter.Seq[contents.Value] {
	t := e.view.Type
	return func(yield func(contents.Value) bool) {
		for i, count := uint64(0), e.size/t.Size; i < count; i++ {
			addr := e.addr + i*t.Size
			if run := uint64(len(zeros)) / t.Size; run > 1 && i%run == 0 && i+run <= count &&
				bytes.Equal(d.memory.bytes(addr, run*t.Size), zeros[:run*t.Size]) {
				i += run - 1
				continue
			}
			if d.memory.bytes(addr, 1) == nil {
				return
			}
			if v, ok := d.element(e, i); ok && !yield(v) {
				return
			}
		}
	}
}

// element reports false for one that is zero, or cannot be read.
func (d *Decoder) element(e extent, i uint64) (contents.Value, bool) {
	t := e.view.Type
	addr := e.addr + i*t.Size
	data := d.memory.bytes(addr, min(t.Size, identityBytes))
	if data == nil || t.Size <= identityBytes && !slices.ContainsFunc(data, func(b byte) bool { return b != 0 }) {
		return contents.Value{}, false
	}
	v := d.value(t, addr).Named(contents.Index(int(i)))
	v.Identity = d.identity(t, addr)
	return v, true
}

// identity returns a hash that recognises a value in a later snapshot. It survives a
// move to a larger array and, if the type has pointers, changes to its other fields.
func (d *Decoder) identity(t *gobin.Type, addr uint64) uint64 {
	data := d.memory.bytes(addr, min(t.Size, identityBytes))
	switch {
	case t.Kind == reflect.String: // a map takes a new copy of its key at each assignment
		data = d.memory.bytes(mem.Word(data, 0), min(mem.Word(data, 1), contents.MaxTextBytes))
	case t.HasPointers:
		var pointers [identityBytes / mem.WordSize]uint64
		for i := range uint64(len(data)) / mem.WordSize {
			pointers[i] = mem.Word(data, i) * (mem.BitsAt(t.Mask(), i) & 1)
		}
		return maphash.Comparable(identitySeed, pointers) | 1
	}
	return maphash.Bytes(identitySeed, data) | 1
}

const groupSlots = views.GroupSlots

// A group says where the parts of a map's group, or of an older map's bucket, lie.
type group struct {
	keys, elems column
	// isFull tells a used slot by its byte at the group's start.
	isFull func(byte) bool
}

type column struct {
	t              *gobin.Type
	offset, stride uint64
}

func (c column) at(group, slot uint64) uint64 { return group + c.offset + slot*c.stride }

func groupOf(t *gobin.Type) (g group, ok bool) {
	const swissEmpty, lowestBucketHash = 0x80, 5
	if _, isSwiss := t.Field("ctrl"); isSwiss {
		g.isFull = func(control byte) bool { return control < swissEmpty }
	} else if _, isBucket := t.Field("topbits"); isBucket {
		g.isFull = func(top byte) bool { return top >= lowestBucketHash }
	}
	g.keys, g.elems = columnOf(t, "key"), columnOf(t, "elem")
	return g, g.isFull != nil && g.keys.t != nil && g.elems.t != nil
}

// columnOf finds keys or elements, whether they lie in pairs or in two arrays.
func columnOf(group *gobin.Type, name string) column {
	if slots, ok := group.Field("slots"); ok {
		f, _ := slots.Type.Elem().Field(name)
		return column{f.Type, slots.Offset + f.Offset, slots.Type.Size / groupSlots}
	}
	if array, ok := group.Field(name + "s"); ok {
		return column{array.Type.Elem(), array.Offset, array.Type.Size / groupSlots}
	}
	return column{}
}

// groupsIn counts an array's groups.
func (d *Decoder) groupsIn(e extent) uint64 {
	count := e.size / e.view.Type.Size
	if d.binary.SwissMaps {
		// A table has a power of two of them. The zeros after those would read as used slots.
		return 1 << (bits.Len64(count) - 1)
	}
	return count
}

// entries yields the used slots of an array of groups.
func (d *Decoder) entries(e extent, g group) iter.Seq[contents.Value] {
	return func(yield func(contents.Value) bool) {
		for slot := range d.groupsIn(e) * groupSlots {
			if v, ok := d.entry(g, e.addr+slot/groupSlots*e.view.Type.Size, slot%groupSlots); ok && !yield(v) {
				return
			}
		}
	}
}

// entry reports false for a slot that is not in use.
func (d *Decoder) entry(g group, addr, slot uint64) (contents.Value, bool) {
	if state := d.memory.bytes(addr+slot, 1); state == nil || !g.isFull(state[0]) {
		return contents.Value{}, false
	}
	key, elem := g.keys.at(addr, slot), g.elems.at(addr, slot)
	return contents.Value{
		Kind: contents.Entry, Object: contents.NoObject, Identity: d.identity(g.keys.t, key),
		Parts: func(yield func(contents.Value) bool) {
			if yield(d.value(g.keys.t, key).Named("key")) && g.elems.t.Size > 0 {
				yield(d.value(g.elems.t, elem).Named("value"))
			}
		},
	}, true
}
