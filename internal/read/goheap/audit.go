package goheap

import (
	"cmp"

	"github.com/leakhunt/leakhunt/internal/read/goheap/heapcopy"
)

// A finding is the result of checking a graph against the runtime's own count.
type finding struct {
	// coverage is at most the share of the heap that the graph can have.
	coverage float64
	// misread says what shows that the heap was misread, if anything does.
	misread string
	// dropped is set when much that was live is missing, with no sign of a misread.
	dropped bool
}

const (
	// minFlaggedShare: if the pointer bits are read correctly, they flag most of
	// the words that look like pointers. With the wrong bits, half at most are.
	minFlaggedShare = 0.7
	// minSampledPointers is fewer than the runtime's own objects have.
	minSampledPointers = 50
	// minAgreeingPages is how many sampled pages must agree with their pointer bits to rule
	// out a misread. The rest of a small, busy heap can have been given to other spans while
	// the sample was read.
	minAgreeingPages = 1
	// minAgreement allows for what a collection marks twice or keeps until the next.
	minAgreement = 0.8
	// minKeptShare: a program that works in batches often drops half of its heap
	// between two collections, but seldom three quarters.
	minKeptShare = 0.25
)

// audit checks the spans and the reached bytes against what the collector counted.
//
// Reaching less than the collector did is no proof of a misread, because the
// program may have let go of the rest since. It is one if the pointer bits also
// disagree with the words that they describe.
func audit(c *heapcopy.Copy, reachedBytes uint64) finding {
	count, sample := c.Count, c.Sample
	// A process that ran meanwhile may have freed spans after the count was read.
	if found := share(c.Survey.SpanBytes, count.SpanBytes); c.Inexact == "" && found < minAgreement {
		return finding{coverage: found, misread: "some of its spans were not found"}
	}
	// The collector counts an object with a finalizer twice, so it can mark more than there is.
	markedBytes := min(count.MarkedBytes, c.Survey.AllocatedBytes)
	reached := share(reachedBytes, cmp.Or(markedBytes, c.Survey.AllocatedBytes))
	sampled := sample.Flagged + sample.Unflagged
	disagree := sampled >= minSampledPointers && share(sample.Flagged, sampled) < minFlaggedShare && sample.AgreeingPages < minAgreeingPages
	if disagree && reached < minAgreement {
		return finding{coverage: reached, misread: "its pointer bits are not where they were expected"}
	}
	return finding{coverage: 1, dropped: reached < minKeptShare && markedBytes > reachedBytes+minGapBytes}
}

// share returns part as a share of whole, or 1 if whole is not known.
func share(part, whole uint64) float64 {
	if whole == 0 {
		return 1
	}
	return float64(part) / float64(whole)
}
