// Package bounds holds what every reader of profiles shares: the limits on one
// file, and the ways in which a file can be unusable.
package bounds

import (
	"errors"
	"fmt"

	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/base/unpack"
)

// The faults that any format can have.
var (
	ErrNotProfile = errors.New("not a profile")
	ErrCut        = errors.New("the file is cut short; save or copy it again")
	ErrMalformed  = errors.New("the profile is cut short or damaged; save or copy it again")
	ErrJoined     = errors.New("several profiles are joined in this file; save each to a file of its own (> rather than >>)")
	ErrAbsurd     = errors.New("the profile is damaged (its values are impossible); take it again")
)

// TakeHeap is the advice for a profile of the wrong kind.
const TakeHeap = "save /debug/pprof/heap?gc=1 instead"

// WrongProfile is the error for a sound profile of something other than memory.
func WrongProfile(what string) error {
	return fmt.Errorf("this is %s, not a heap or goroutine profile; %s", what, TakeHeap)
}

// MaxTotal keeps every later sum and difference clear of overflow.
const MaxTotal = 1 << 58

// framesPerObject bounds the sum of all stack depths, as a multiple of
// Limits.Objects: a frame costs one byte in a file and eight in memory.
const framesPerObject = 16

// Limits are those of package profile, with every field set.
type Limits struct {
	Bytes               int64
	StackDepth, Objects int
}

// Records checks a file's count of samples, names and the like.
func (l Limits) Records(n int) error {
	if n > l.Objects {
		return fmt.Errorf("%w of %s records", unpack.ErrLimit, units.Count(int64(l.Objects)))
	}
	return nil
}

// Depth checks the frames of one stack.
func (l Limits) Depth(n int) error {
	if n > l.StackDepth {
		return fmt.Errorf("a stack is %w of %s frames", unpack.ErrLimit, units.Count(int64(l.StackDepth)))
	}
	return nil
}

// DistinctFrames counts each frame as a location, a function and a name.
func (l Limits) DistinctFrames(n int) error { return l.Records(3 * n) }

// TotalFrames checks the frames of all stacks together.
func (l Limits) TotalFrames(n int) error {
	if n/framesPerObject > l.Objects {
		return fmt.Errorf("%w of %s frames in all", unpack.ErrLimit, units.Count(int64(l.Objects)*framesPerObject))
	}
	return nil
}

// Name checks a frame's names, which are hashed and printed many times over.
// Generic and template names reach tens of kilobytes.
func (l Limits) Name(function, file string) error {
	if limit := max(l.Bytes>>9, 256<<10); int64(len(function)+len(file)) > limit {
		return fmt.Errorf("a function's name is %w of %s", unpack.ErrLimit, units.Bytes(limit))
	}
	return nil
}
