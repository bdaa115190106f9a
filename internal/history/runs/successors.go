package runs

import (
	"cmp"
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/trend"
)

// JudgeTogether judges short runs by the runs before them. It takes the runs of each instance of
// one workload: a restart or a rollout may end every run before it alone could tell a leak from a
// busy afternoon.
func JudgeTogether(instances [][]*Run) {
	instances = slices.DeleteFunc(slices.Clone(instances), func(runs []*Run) bool { return len(runs) == 0 })
	link(instances)
	all := slices.Concat(instances...)
	slices.SortStableFunc(all, func(a, b *Run) int { return cmp.Compare(a.Start(), b.Start()) })
	for _, r := range all {
		switch before := r.previous(); {
		case r.Finding == Clear && r.mayHide(before):
			r.Finding = Level
		case before == nil:
		case r.Finding == Climbs:
			r.judgeChain()
		case before.Finding == Clear && (r.Finding == Varies || r.Finding == Rises) && r.repeats(before):
			r.Finding = Clear
		}
	}
	for _, runs := range instances {
		if last := runs[len(runs)-1]; last.Finding == Clear {
			last.judgeSurge()
		}
	}
}

// link gives each instance's first run the one that it replaced: the instance that
// ended nearest to its start.
func link(instances [][]*Run) {
	const reach = 2 * hour // a slow rollout, and a step lost at each side
	for _, runs := range instances {
		first, nearest := runs[0], int64(reach)
		for _, others := range instances {
			last := others[len(others)-1]
			gap := max(first.Start()-last.End(), last.End()-first.Start())
			if gap < nearest && last.Start() < first.Start() && last.End() < first.End() {
				first.before, nearest = last, gap
			}
		}
	}
}

// previous skips the runs that are too short to say anything.
func (r *Run) previous() *Run {
	before := r.before
	for before != nil && before.Finding == TooShort {
		before = before.before
	}
	return before
}

// judgeChain calls it a leak when run after run climbs, and only a restart brings
// the level down. A cycle would carry on across a restart, and fall in some runs.
func (r *Run) judgeChain() {
	chain, proven := []*Run{r}, false
	for run, doubts := r, 0; !proven; {
		before := run.previous()
		if before == nil || before.Finding < Rises || before.Points.Last().Value-run.Points[0].Value < before.Growth/2 {
			break
		}
		// Noise or falling load can turn a run's Climbs into Rises. Allow that in some runs, but
		// not in most.
		if run = before; run.Finding != Rises {
			chain, proven = append(chain, run), run.Finding == Leaks
		} else if doubts++; doubts > (len(chain)+1)/2 {
			break
		}
	}
	// Each of these chains is too long for all its runs to lie in the rising half of a daily
	// cycle.
	seconds := r.End() - chain[len(chain)-1].Start()
	if proven || len(chain) >= 5 || len(chain) >= 3 && seconds >= nearlyADay || len(chain) >= 2 && seconds >= 3*day {
		for _, run := range chain {
			run.Finding = Leaks
		}
	}
}

// mayHide reports whether a run could be level only because the day's load falls as
// fast as a leak adds. Earlier runs rule that out if they fill the rest of a day, and
// the last was cleared or ended no higher.
func (r *Run) mayHide(before *Run) bool {
	oldest := r
	for oldest.before != nil && r.End()-oldest.Start() < nearlyADay {
		oldest = oldest.before
	}
	switch {
	case r.End()-oldest.Start() < nearlyADay:
		return true
	case r.Points.Seconds() >= day, before != nil && before.Finding == Clear:
		return false
	case before == nil:
		return r.Points.Seconds() < nearlyADay
	}
	return before.baseline.Last().Value-slices.Max(valuesOf(r.baseline)) >= r.least
}

// repeats reports whether a short run is no higher than a healthy one was at the
// same time yesterday, and has gained no more in its later half.
func (r *Run) repeats(healthy *Run) bool {
	if len(r.baseline) < trend.ShapePoints-1 || r.Points.Seconds() >= 2*day {
		return false
	}
	middle, last := r.baseline[(len(r.baseline)-1)/2], r.baseline.Last()
	wasMiddle, middleKnown := valueAt(healthy.baseline, middle.Unix-day)
	wasLast, lastKnown := valueAt(healthy.baseline, last.Unix-day)
	return middleKnown && lastKnown && last.Value-wasLast < r.least && (last.Value-middle.Value)-(wasLast-wasMiddle) < r.least/2
}

// judgeSurge takes back the clearing of a run that ends far above all that it had before. The
// baseline cannot show that until two blocks have passed.
func (r *Run) judgeSurge() {
	recent := min(2*block, r.Points.Seconds()/2)
	earlier := between(r.Points, r.Start()-1, r.End()-recent)
	values, last := valuesOf(earlier), r.Points.Last()
	peak, usual := slices.Max(values), median(values)
	if before := r.previous(); before != nil && before.Finding == Clear {
		peak = max(peak, slices.Max(valuesOf(before.Points))) // it may have seen the day's busiest hour
	}
	// Bursts that it has had before may come somewhat larger. A run of under two days may not have met any.
	margin := max(r.least, (peak-usual)/2)
	if r.Points.Seconds() < 2*day {
		margin = max(margin, peak/2)
	}
	if last.Value-peak < margin {
		return
	}
	rate := float64(last.Value-earlier.Last().Value) / float64(last.Unix-earlier.Last().Unix)
	r.Finding, r.Estimate = Surges, trend.Estimate{Rate: rate, High: rate}
	r.Growth = max(r.Growth, last.Value-usual)
}
