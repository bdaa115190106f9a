package snapfile

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile/internal/bounds"
)

// A textReader reads one of the profiles that come as text: Go's debug=1 and debug=2, jemalloc's, and a
// JVM's class histogram. google/pprof cannot read these, or drops their names.
type textReader struct {
	*builder
	// before is the text that came before the header.
	before string
	// symbols and executable are those that jeprof has put before a profile. A symbol may list
	// inlined calls, outermost first.
	symbols    map[uint64]string
	executable string
	// distinct has this file's frames, to count them against the limits.
	distinct map[snapshot.Frame]hashedFrame
}

func (r *textReader) push(stack []hashedFrame, f snapshot.Frame) ([]hashedFrame, error) {
	known, ok := r.distinct[f]
	if !ok {
		if err := cmp.Or(r.limits.DistinctFrames(len(r.distinct)), r.limits.Name(f.Function, f.File)); err != nil {
			return nil, err
		}
		known = r.table.frame(f)
		r.distinct[f] = known
	}
	return append(stack, known), r.limits.Depth(len(stack) + 1)
}

// ofAddresses makes frames of return addresses. Like pprof, it steps back into
// the call instruction.
func (r *textReader) ofAddresses(list string) (stack []hashedFrame, err error) {
	for field := range strings.FieldsSeq(list) {
		address, parseErr := strconv.ParseUint(field, 0, 64)
		if parseErr != nil {
			return nil, bounds.ErrMalformed
		}
		names := cmp.Or(r.symbols[address-1], r.symbols[address], addressName(address-1))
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

// unsampled scales the four numbers of a heap record: objects and bytes in use,
// then objects and bytes ever allocated.
func unsampled(numbers []int64, periodBytes int64) (s snapshot.Site) {
	s.Objects, s.Bytes = unsample(numbers[0], numbers[1], periodBytes)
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
