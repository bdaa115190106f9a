package analyze

import (
	"cmp"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/totals"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

var descriptorAdvice = map[string]string{
	"pipes":   "Close both ends of each pipe, also after an error, and wait for each child process.",
	"sockets": "Close each connection and response body, also after an error, and give idle connections a timeout.",
	"files":   "Close each file when it is done with, also after an error.",
}

// descriptorSuspect takes the kind of growth outside the heap: what a descriptor keeps is the kernel's.
func descriptorSuspect(c *candidate.Candidate) Suspect {
	d := c.Descriptors
	s := Suspect{
		ID: idOf(c), Ignored: c.Ignored, Rules: Rules{Kind: "descriptors", Outlook: "default"},
		Kind: NativeGrowth, Confidence: Medium, Outlook: UnknownOutlook,
		Path: []string{}, Sites: []Site{}, SeriesBytes: c.Bytes, SeriesMembers: c.Members,
		Evidence: append([]string{"open descriptors rose " + d.Describe(c.Members)}, c.Evidence...),
		Advice: cmp.Or(descriptorAdvice[d.Sort], "Close each file, socket and pipe when it is done with, also after an error.") +
			" lsof -p PID lists those that are open.",
	}
	plumbing.Of(&s).CountsDescriptors, plumbing.Of(&s).DescriptorsPerSecond = true, d.PerSecond
	if c.Course >= trend.Lately {
		s.Evidence = append(s.Evidence, courseEvidence[c.Course])
	}
	s.Evidence = append(s.Evidence, "no other suspect gains members in step with them, and the kernel's memory for them is not counted")
	if c.Doubted {
		s.Confidence = Low
	}
	return s
}

// descriptorsRose is the headline's phrase for such a suspect.
func (j judgement) descriptorsRose(s ranked) string {
	return "open descriptors rose" + j.during() + ": " + s.of.Descriptors.Describe(s.of.Members)
}

// descriptorRate returns how many descriptors the run gained each second, if it counted them.
func (r side) descriptorRate() (trend.Estimate, bool) {
	if r.w == nil || !r.w.Timed || r.w.Size() < trend.ShapePoints {
		return trend.Estimate{}, false
	}
	open := totals.OpenDescriptors(r.w)
	if open == nil {
		return trend.Estimate{}, false
	}
	return trend.Measure(r.w.Curve(open, 1)), true
}

// matchDescriptors compares the two runs' counts, since rates in bytes say nothing of them.
// Either suspect may be nil.
func matchDescriptors(earlier, later side, old, now *ranked) Match {
	m := Match{Outcome: OutcomeUnknown, Name: cmp.Or(old, now).of.Name(), Kind: NativeGrowth}
	if old != nil {
		m.Before = old.ref()
	}
	if now != nil {
		m.After = now.ref()
	}
	before, countedBefore := earlier.descriptorRate()
	after, countedAfter := later.descriptorRate()
	workShare := later.workShare(earlier, cmp.Or(old, now))
	switch {
	case old == nil && (!countedBefore || before.High >= after.Rate):
		m.Outcome, m.Reason = OutcomeNew, "the first capture may have had it already"
	case old == nil:
		m.Outcome = OutcomeNew
	case !countedBefore || !countedAfter:
		m.Reason = "one capture has too few counts of descriptors; take it with --pid"
	case now == nil && after.High > before.Rate/2:
		m.Reason = "descriptors may still rise in the second capture; capture for longer"
	case now == nil && (workShare < leastWorkShare || after.High > workShare*before.Rate/2):
		m.Reason = "the second process did " + describeShare(workShare) + "; capture it under the same load"
	case now == nil:
		m.Outcome = OutcomeGone
	case after.High < before.Low && after.Rate < sameRateShare*before.Rate:
		m.Outcome = OutcomeSlower
	case after.Low > before.High && before.Rate < sameRateShare*after.Rate:
		m.Outcome = OutcomeFaster
	default:
		m.Outcome = OutcomeSame
	}
	return m
}
