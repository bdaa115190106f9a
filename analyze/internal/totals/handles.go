package totals

import (
	"slices"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/units"
)

// A JVM's compilers take their memory from malloc, which keeps it. On two cores, healthy programs
// gained up to 32 MiB that way in their first seconds, and more cores have more compilers. So
// native growth is doubted under warmUpBytes or, if the JVM was older than warmUp when the window
// began, under laterCompilationBytes.
const (
	warmUp                             = 15 * time.Minute
	warmUpBytes, laterCompilationBytes = 128 << 20, 32 << 20
)

// allowForCompilers doubts native growth that a JVM's own compilers could explain.
func (a *auditor) allowForCompilers(c *candidate.Candidate) {
	c.Indirect = true
	allowedBytes := int64(warmUpBytes)
	if a.w.Age()-a.w.Duration() >= warmUp {
		allowedBytes = laterCompilationBytes
	}
	if c.Bytes.Rise() < allowedBytes {
		c.Doubt("the JVM's compilers can take up to %s there, so it must grow by more", units.Bytes(allowedBytes))
	}
}

// TieToHandles finds a holder for native growth that has none, by elimination. It picks the holder
// whose handles grow in number with that memory, or else the only write batch whose size could not
// be read. The handles are in order of their gain in number.
func TieToHandles(candidates []*candidate.Candidate, handles []candidate.Handle) []*candidate.Candidate {
	i := slices.IndexFunc(candidates, func(c *candidate.Candidate) bool { return c.Facts.Native && c.Holder == "" })
	if i < 0 || len(handles) == 0 {
		return candidates
	}
	const leastGain, mostListed = 4, 3
	c := candidates[i]
	batches := lists.Filter(handles, func(h candidate.Handle) bool { return h.Batch && !h.Measured })
	switch h := handles[0]; {
	case h.Count.Rise() >= leastGain && h.Count.InStep(c.Bytes):
		if j := slices.IndexFunc(candidates, func(held *candidate.Candidate) bool { return held.Holder == h.Holder }); j >= 0 {
			candidates[j].Absorb(c)
			candidates[j].Evidence = append(candidates[j].Evidence, c.Evidence...)
			c, candidates = candidates[j], slices.Delete(candidates, i, i+1)
			c.Facts.Native, c.RetainedBytes = true, nil
		}
		c.Holder, c.Path, c.Indirect = h.Holder, h.Path, true
		c.Note("it grows with the native handles that are kept there: %s of type %s", kinds.Span(h.Count), h.Type)
	case len(batches) == 1:
		h = batches[0]
		c.Holder, c.Path, c.Indirect = h.Holder, h.Path, true
		c.Facts.Hint = kinds.Hint{Kind: kinds.UncommittedBytes, Source: "the name " + h.Type}
		c.Note("the holder is found by elimination: it has the only batch, whose size could not be read; a native cache would look the same")
	default:
		var holders []string
		for _, h := range handles {
			if !slices.Contains(holders, h.Holder) && len(holders) < mostListed && (!h.Batch || !h.Measured) {
				holders = append(holders, h.Holder)
			}
		}
		if len(holders) > 0 {
			c.Note("native handles are held by, among others, %s", strings.Join(holders, ", "))
		}
	}
	return candidates
}
