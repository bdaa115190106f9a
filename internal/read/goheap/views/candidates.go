package views

import (
	"iter"
	"reflect"

	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
)

type candidatesKey struct{ above, upTo, bits uint64 }

// Candidates returns the structs within a range of sizes that have the given pointer bits.
func (c *Catalog) Candidates(above, upTo, bits uint64) []*View {
	key := candidatesKey{above, upTo, bits}
	found, ok := c.lookalikes[key]
	if ok {
		return found
	}
	for _, t := range c.Binary.StructsLike(above, upTo, bits) {
		if Known(t) && c.MapsByGroup[t] == nil && !isSliceHeader(t) {
			found = append(found, c.ViewOf(t))
		}
	}
	c.lookalikes[key] = found
	return found
}

// isSliceHeader reports whether t is a struct with a slice's layout, such as
// unsafeheader.Slice. It would fit any slice that has escaped.
func isSliceHeader(t *gobin.Type) bool {
	return t.Size == 3*mem.WordSize && len(t.Fields()) == 3 && t.Fields()[0].Type.Kind == reflect.UnsafePointer &&
		t.Fields()[1].Type.Kind == reflect.Int && t.Fields()[2].Type.Kind == reflect.Int
}

// ExactCandidates returns the structs of one size that have the given pointer bits.
func (c *Catalog) ExactCandidates(size, pointerBits uint64) []*View {
	return c.Candidates(size-1, size, pointerBits)
}

// PrefixCandidates returns the structs of up to size bytes whose pointer bits start the given ones.
func (c *Catalog) PrefixCandidates(size, pointerBits uint64) iter.Seq[*View] {
	return func(yield func(*View) bool) {
		for words := uint64(1); words <= size/mem.WordSize; words++ {
			for _, v := range c.ExactCandidates(words*mem.WordSize, pointerBits&mem.LowBits(words)) {
				if !yield(v) {
					return
				}
			}
		}
	}
}

// Outline fills in enough of a view to try it against an object: its bits, and slots without
// labels. A large program has tens of thousands of candidates that are never chosen, and their
// labels and gauges would take more memory than the graph. Call [View.Ready] before any other use.
func (c *Catalog) Outline(v *View) *View {
	if v.Fill == nil || v.Slots != nil {
		return v
	}
	if v.Trusted || v.Type == nil {
		return v.Ready()
	}
	v.outlining = true
	v.Fill(v)
	v.outlining = false
	for i, s := range v.Slots {
		if s == nil {
			continue
		}
		if equal := c.outlineSlots[*s]; equal != nil {
			v.Slots[i] = equal
		} else {
			c.outlineSlots[*s] = s
		}
	}
	return v
}
