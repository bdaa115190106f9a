// Package text reads the profiles that come as text: Go's debug=1 and debug=2,
// jemalloc's, and a JVM's class histogram. google/pprof cannot read these, or
// drops their names; the legacy formats that it does read are handed to it.
package text

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	pprof "github.com/google/pprof/profile"

	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile/internal/bounds"
	"github.com/leakhunt/leakhunt/internal/snapshot/waitstate"
)

// Kind says what a [Profile] counts.
type Kind int

// The kinds.
const (
	Heap Kind = iota
	Goroutines
	LeakedGoroutines
	Classes
	Legacy
)

// A Profile is what one text says. Its strings are parts of that text.
type Profile struct {
	Kind Kind
	// Frames has each distinct frame once.
	Frames  []snapshot.Frame
	Samples []Sample
	Classes []snapshot.TypeUsage
	Legacy  *pprof.Profile

	PeriodBytes int64
	Memory      snapshot.Memory
	// Executable is a path. It and PID are zero where the text does not say.
	Executable string
	PID        int
	// Cut is set when samples or classes are missing at the end, and FreedCut when
	// only those are that hold no memory.
	Cut, FreedCut bool
}

// A Stack lists indexes of [Profile.Frames], leaf first.
type Stack []int32

// A Sample is one stack with its memory, scaled to real bytes, or its goroutines.
type Sample struct {
	Stack                        Stack
	Count, Bytes, AllocatedBytes int64
	State                        snapshot.State
	Leaked                       bool
}

// A reader fills in one profile, within the limits.
type reader struct {
	Profile
	limits bounds.Limits
	// before is the text that came before the header.
	before      string
	index       map[snapshot.Frame]int32
	totalFrames int
}

func (r *reader) add(s Sample) error {
	r.Samples, r.totalFrames = append(r.Samples, s), r.totalFrames+len(s.Stack)
	return cmp.Or(r.limits.Records(len(r.Samples)), r.limits.TotalFrames(r.totalFrames))
}

func (r *reader) push(stack Stack, f snapshot.Frame) (Stack, error) {
	i, ok := r.index[f]
	if !ok {
		if err := cmp.Or(r.limits.DistinctFrames(len(r.Frames)), r.limits.Name(f.Function, f.File)); err != nil {
			return nil, err
		}
		i = int32(len(r.Frames))
		r.index[f], r.Frames = i, append(r.Frames, f)
	}
	return append(stack, i), r.limits.Depth(len(stack) + 1)
}

// ofAddresses makes frames of return addresses. Like pprof, it steps back into
// the call instruction. symbols may list inlined calls, outermost first.
func (r *reader) ofAddresses(list string, symbols map[uint64]string) (stack Stack, err error) {
	for field := range strings.FieldsSeq(list) {
		address, parseErr := strconv.ParseUint(field, 0, 64)
		if parseErr != nil {
			return nil, bounds.ErrMalformed
		}
		names := cmp.Or(symbols[address-1], symbols[address], "0x"+strconv.FormatUint(address-1, 16))
		leaf := len(stack)
		for name := range strings.SplitSeq(strings.ReplaceAll(names, "operator--", "operator\x00"), "--") {
			if stack, err = r.push(stack, snapshot.Frame{Function: strings.ReplaceAll(name, "\x00", "--")}); err != nil {
				return nil, err
			}
		}
		slices.Reverse(stack[leaf:])
	}
	return stack, nil
}

func (r *reader) stateOf(stack Stack) snapshot.State {
	return waitstate.OfStack(stack, func(i int32) string { return r.Frames[i].Function })
}

// unsampled scales the four numbers of a heap record: objects and bytes in use,
// then objects and bytes ever allocated.
func unsampled(stack Stack, numbers []int64, periodBytes int64) Sample {
	s := Sample{Stack: stack}
	s.Count, s.Bytes = unsample(numbers[0], numbers[1], periodBytes)
	_, s.AllocatedBytes = unsample(numbers[2], numbers[3], periodBytes)
	return s
}

// unsample estimates real values from sampled ones: an object of a given size
// is sampled with probability 1 - e^(-size/period).
func unsample(objects, bytes, periodBytes int64) (int64, int64) {
	if objects <= 0 || bytes <= 0 || periodBytes <= 1 {
		return objects, bytes
	}
	scale := 1 / (1 - math.Exp(-float64(bytes)/float64(objects)/float64(periodBytes)))
	return int64(min(float64(objects)*scale, 2*bounds.MaxTotal)), int64(min(float64(bytes)*scale, 2*bounds.MaxTotal))
}
