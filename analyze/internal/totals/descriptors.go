package totals

import (
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	// A server opens a few dozen logs and connections as it warms up.
	leastDescriptors = 32
	// Pools of connections are commonly capped at 100, so a gain up to that may be one that fills.
	poolDescriptors = 100
	// A child process has three pipes and a handle. A proxied connection has four goroutines.
	mostDescriptorsEach = 4
)

// checkDescriptors gives a rise in open descriptors to the candidates that explain it, or
// else makes it a candidate.
func (a *auditor) checkDescriptors() {
	open := OpenDescriptors(a.w)
	if open == nil {
		return
	}
	t := a.w.Judge(open, leastDescriptors)
	if t.Course < trend.Brief {
		return
	}
	d := &kinds.Descriptors{Open: open, Sort: growingSort(a.w, open), Limit: a.w.Last().Memory.Descriptors.Limit}
	if a.w.Timed {
		d.PerSecond = t.Rate
	}
	explained := false
	for _, c := range slices.Concat(a.known, a.Candidates) {
		if goesWith(open, c.Members) || goesWith(open, c.Goroutines) {
			c.Note("open descriptors rise in step with it: %s", d.Describe())
			explained = true
		}
	}
	if explained || !t.Grows() && open.Rise() <= poolDescriptors {
		return
	}
	c := &candidate.Candidate{Bytes: a.w.Zeros(), Members: open, Course: t.Course, Facts: kinds.Facts{Descriptors: d}, Indirect: true}
	switch {
	case t.Course < trend.Lately:
		c.Doubt("a rise in load could do that too")
	case open.Rise() <= poolDescriptors && a.w.Duration() < window.Long:
		c.Doubt("a pool of connections could gain as many while it fills")
	}
	c.Note("no other suspect gains members in step with them, and the kernel's memory for them is not counted")
	a.Candidates = append(a.Candidates, c)
}

// OpenDescriptors returns their number in each snapshot, or nil.
func OpenDescriptors(w *window.Window) trend.Series {
	return descriptorSeries(w, func(d snapshot.Descriptors) int64 { return d.Open })
}

func descriptorSeries(w *window.Window, count func(snapshot.Descriptors) int64) trend.Series {
	return w.Measure(func(s *snapshot.Snapshot) (int64, bool) {
		return count(s.Memory.Descriptors), s.Memory.Descriptors.Open > 0
	})
}

// goesWith also compares the gains, since any two straight lines are in step.
func goesWith(open, count trend.Series) bool {
	return count != nil && open.InStep(count) &&
		max(open.Rise(), count.Rise()) <= mostDescriptorsEach*min(open.Rise(), count.Rise())
}

// growingSort names the sort of descriptor that makes up the rise, or is empty.
func growingSort(w *window.Window, open trend.Series) string {
	for name, count := range map[string]func(snapshot.Descriptors) int64{
		"pipes":   func(d snapshot.Descriptors) int64 { return d.Pipes },
		"sockets": func(d snapshot.Descriptors) int64 { return d.Sockets },
		"files":   func(d snapshot.Descriptors) int64 { return d.Files },
	} {
		// Within a quarter allows for sampling, and leaves only one sort that can fit.
		if sort := descriptorSeries(w, count); sort.InStep(open) && 4*open.Minus(sort).Range() <= open.Rise() {
			return name
		}
	}
	return ""
}
