package snapfile

import (
	"cmp"

	"github.com/leakhunt/leakhunt/internal/base/unpack"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile/internal/bounds"
)

// Limits bound what one file may cost. A zero field means its default.
type Limits struct {
	// Bytes bounds a file's size, both before and after decompression.
	Bytes int64
	// StackDepth bounds the frames of one stack.
	StackDepth int
	// Objects bounds a file's records: samples, locations, functions, holders.
	Objects int
}

// ErrLimit is wrapped by the error for an input that is over one of the [Limits].
var ErrLimit = unpack.ErrLimit

// DefaultLimits are about ten times what a profile of 200,000 stacks needs. A
// file that is over them is refused before it has cost 1 GB of memory.
func DefaultLimits() Limits {
	return Limits{Bytes: 128 << 20, StackDepth: 16384, Objects: 2_000_000}
}

func (l Limits) orDefault() bounds.Limits {
	d := DefaultLimits()
	return bounds.Limits{Bytes: cmp.Or(l.Bytes, d.Bytes), StackDepth: cmp.Or(l.StackDepth, d.StackDepth), Objects: cmp.Or(l.Objects, d.Objects)}
}
