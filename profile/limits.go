package profile

import (
	"cmp"
	"fmt"

	"github.com/leakhunt/leakhunt/internal/units"
	"github.com/leakhunt/leakhunt/internal/unpack"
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

// framesPerObject bounds the sum of all stack depths, as a multiple of
// Limits.Objects: a frame costs one byte in a file and eight in memory.
const framesPerObject = 16

// DefaultLimits are about ten times what a profile of 200,000 stacks needs,
// and keep the worst file under 1 GB of memory.
func DefaultLimits() Limits {
	return Limits{Bytes: 128 << 20, StackDepth: 16384, Objects: 2_000_000}
}

func (l Limits) orDefault() Limits {
	d := DefaultLimits()
	return Limits{cmp.Or(l.Bytes, d.Bytes), cmp.Or(l.StackDepth, d.StackDepth), cmp.Or(l.Objects, d.Objects)}
}

func (l Limits) checkObjects(n int) error {
	if n > l.Objects {
		return fmt.Errorf("%w of %s records", ErrLimit, units.Count(int64(l.Objects)))
	}
	return nil
}

func (l Limits) checkDepth(n int) error {
	if n > l.StackDepth {
		return fmt.Errorf("a stack is %w of %s frames", ErrLimit, units.Count(int64(l.StackDepth)))
	}
	return nil
}

// checkDistinctFrames counts each as a location, a function and a name.
func (l Limits) checkDistinctFrames(n int) error {
	return l.checkObjects(3 * n)
}

func (l Limits) checkTotalFrames(n int) error {
	if n/framesPerObject > l.Objects {
		return fmt.Errorf("%w of %s frames in all", ErrLimit, units.Count(int64(l.Objects)*framesPerObject))
	}
	return nil
}

// checkName bounds a frame's names, which are hashed and printed many times
// over. Generic and template names reach tens of kilobytes.
func (l Limits) checkName(function, file string) error {
	if limit := max(l.Bytes>>9, 256<<10); int64(len(function)+len(file)) > limit {
		return fmt.Errorf("a function's name is %w of %s", ErrLimit, units.Bytes(limit))
	}
	return nil
}
