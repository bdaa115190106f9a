package views

import (
	"reflect"

	"github.com/leakhunt/leakhunt/internal/base/memo"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
)

type candidatesKey struct{ above, upTo, bits uint64 }

// Candidates returns the structs within a range of sizes that have the given pointer bits.
func (c *Catalog) Candidates(above, upTo, bits uint64) []*View {
	return memo.Get(c.lookalikes, candidatesKey{above, upTo, bits}, func() []*View {
		return c.candidatesAmong(c.Binary.StructsLike(above, upTo, bits))
	})
}

// CandidatesWith returns the structs of one size that have the given pointer bits, and agree with a clue.
func (c *Catalog) CandidatesWith(size, bits uint64, clue gobin.Clue) []*View {
	return c.candidatesAmong(c.Binary.StructsWith(size, bits, clue))
}

func (c *Catalog) candidatesAmong(types []*gobin.Type) (found []*View) {
	for _, t := range types {
		if Known(t) && c.MapsByGroup[t] == nil && !isSliceHeader(t) {
			found = append(found, c.ViewOf(t))
		}
	}
	return found
}

// isSliceHeader reports whether t is a struct with a slice's layout, such as
// unsafeheader.Slice. It would fit any slice that has escaped.
func isSliceHeader(t *gobin.Type) bool {
	return t.Size == 3*mem.WordSize && len(t.Fields()) == 3 && t.Fields()[0].Type.Kind == reflect.UnsafePointer &&
		t.Fields()[1].Type.Kind == reflect.Int && t.Fields()[2].Type.Kind == reflect.Int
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
