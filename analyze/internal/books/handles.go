package books

import (
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
)

// TieToHandles gives native growth that has no holder to a handle's, by elimination:
// the one whose handles multiply with it, or else the only write batch whose size
// could not be read. The handles are in order of their gain in number.
func TieToHandles(candidates []*candidate.Candidate, handles []candidate.Handle) []*candidate.Candidate {
	i := slices.IndexFunc(candidates, func(c *candidate.Candidate) bool { return c.Facts.Native && c.Holder == "" })
	if i < 0 || len(handles) == 0 {
		return candidates
	}
	const leastGain, mostListed = 4, 3
	c := candidates[i]
	batches := slices.DeleteFunc(slices.Clone(handles), func(h candidate.Handle) bool { return !h.Batch || h.Measured })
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
