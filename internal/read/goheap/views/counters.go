package views

import (
	"reflect"
	"regexp"
	"slices"

	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
)

const indexSuffix = `(_?(i|idx|index|pos|ptr|off|offset))?$`

// The names that programs give to a count of members, and to the two ends of a ring.
var (
	lengthName = regexp.MustCompile(`(?i)^(n|len|length|size|count|cnt|num|used)$`)
	headName   = regexp.MustCompile(`(?i)^(head|front|first|start|begin|r|rd|read|out)` + indexSuffix)
	tailName   = regexp.MustCompile(`(?i)^(tail|rear|back|last|end|next|w|wr|write|in)` + indexSuffix)
	// queueEndName is for an index that has no second one to be checked against.
	queueEndName = regexp.MustCompile(`(?i)^(head|front|tail|rear)` + indexSuffix)
)

// A Counter is an integer field of a struct.
type Counter struct {
	Offset uint64
	Bytes  uint8
}

// Read returns the field of the struct at addr. load returns an aligned word.
func (c Counter) Read(addr uint64, load func(addr uint64) uint64) int64 {
	addr += c.Offset
	unused := 64 - 8*c.Bytes
	return int64(load(addr&^(mem.WordSize-1))>>(addr%mem.WordSize*8)<<unused) >> unused
}

// LengthCounters returns the fields of a struct that are named as a count of members.
func LengthCounters(t *gobin.Type) []Counter { return countersNamed(t, lengthName) }

func countersNamed(owner *gobin.Type, name *regexp.Regexp) (all []Counter) {
	for _, f := range owner.Fields() {
		t, offset := f.Type, f.Offset
		if inner, ok := t.Field("v"); ok && t.Package == "sync/atomic" {
			t, offset = inner.Type, offset+inner.Offset
		}
		if t.Kind >= reflect.Int && t.Kind <= reflect.Uint64 && t.Size >= 4 && name.MatchString(f.Name) {
			all = append(all, Counter{offset, uint8(t.Size)})
		}
	}
	return all
}

// A RingLayout locates the fields of a struct that may keep a ring in a slice of plain
// values. Such a ring's empty slots look like any other, so only a counter can measure it.
type RingLayout struct {
	// Slice is the offset of the slice, and Bytes the size of the struct.
	Slice, Bytes uint64
	Lengths      []Counter
	// Ends has one index, or the head and the tail.
	Ends []Counter
}

// ringOf returns nil unless a field is the only one of its struct that could hold a
// ring's members, and has a count and an index beside it.
func ringOf(owner *gobin.Type, field gobin.Field) *RingLayout {
	isRival := func(f gobin.Field) bool {
		return f.Name != field.Name && f.Name != "_" && (f.Type.Kind == reflect.Slice || f.Type.Kind == reflect.Array)
	}
	isPlainSlice := field.Type.Kind == reflect.Slice && Known(field.Type.Elem()) && !field.Type.Elem().HasPointers
	if !isPlainSlice || slices.ContainsFunc(owner.Fields(), isRival) {
		return nil
	}
	ring := &RingLayout{Slice: field.Offset, Bytes: owner.Size, Lengths: LengthCounters(owner)}
	heads, tails := countersNamed(owner, headName), countersNamed(owner, tailName)
	if len(heads) == 1 && len(tails) == 1 {
		ring.Ends = []Counter{heads[0], tails[0]}
	} else if ends := countersNamed(owner, queueEndName); len(ends) <= 2 {
		ring.Ends = ends
	}
	if len(ring.Lengths) == 0 || len(ring.Ends) == 0 {
		return nil
	}
	return ring
}
