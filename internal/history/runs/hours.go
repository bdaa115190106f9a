package runs

import (
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/history/fleet"
)

const (
	// nearlyADay is how much of a 24-hour run remains once its first step and one block are
	// dropped.
	nearlyADay = 21 * hour
	// leastClear is the shortest run that is cleared: it has had time to warm up.
	leastClear = 3 * hour
	// Growth that keeps this share of its pace is not a warm-up that is about to end.
	keptShare = 0.6
)

// judgeHours judges a run that is too short to learn a daily cycle from.
func (r *Run) judgeHours() {
	c := r.Points
	if len(r.baseline) >= trend.ShapePoints {
		c = r.baseline
	}
	values, seconds := valuesOf(c), r.Points.Seconds()
	// A short run has had less time to show the same pace.
	least := max(r.least*min(seconds, day)/day, r.least/4)
	t := judge(c, least, 0)
	r.Estimate, r.Growth = t.Estimate, values.Rise()
	gains := dailyGains(r.baseline)
	switch {
	case seconds >= nearlyADay && r.climbsAllDay(c):
		r.Finding = Leaks
	case r.gainsEvenly(gains):
		rate := float64(median(valuesOf(gains))) / day
		r.Finding, r.Estimate = Climbs, trend.Estimate{Rate: rate, Low: min(t.Low, rate), High: max(t.High, rate)}
	case isSteady(t) && r.Growth >= r.least && keepsPace(c):
		r.Finding = Climbs
	case seconds >= leastClear && !t.Rises() && values[len(values)/2:].Range() < r.least:
		r.Finding = Clear
	case seconds >= nearlyADay && t.Course < trend.Lately && r.endsWhereItWas(gains):
		r.Finding = Clear
	case t.Rises():
		r.Finding = Rises
	case seconds >= leastClear:
		r.Finding = Varies
	}
}

// climbsAllDay reports whether about a day of blocks rose in a way that no step, cycle or warm-up does.
func (r *Run) climbsAllDay(c fleet.Curve) bool {
	values := valuesOf(c)
	if len(c) < trend.ShapePoints || values.Rise() < r.least {
		return false
	}
	return neverPauses(values) && keepsPace(c) && isSteady(judge(c, r.least, rivals))
}

// neverPauses reports whether the run rose all the way through, which no daily cycle does for a
// whole day.
func neverPauses(values trend.Series) bool {
	const apart = 2 // blocks, so that noise is not taken for a pause
	for i := apart; i < len(values); i++ {
		if values[i] <= values[i-apart] {
			return false
		}
	}
	return true
}

// keepsPace compares the last third with the middle one. The first may have a warm-up.
func keepsPace(c fleet.Curve) bool {
	last := len(c) - 1
	third := max(last/3, 1)
	pace := func(from, to fleet.Point) float64 { return float64(to.Value-from.Value) / float64(to.Unix-from.Unix) }
	middle := pace(c[last-2*third], c[last-third])
	return middle > 0 && pace(c[last-third], c[last]) >= keptShare*middle
}

// gainsEvenly reports whether a run of over a day stays as far above the day before
// at its end as at first. After a warm-up the gap closes.
func (r *Run) gainsEvenly(gains fleet.Curve) bool {
	const leastBlocks, evenShare = 5, 0.8
	if len(gains) < leastBlocks {
		return false
	}
	values := valuesOf(gains[1:])
	return slices.Min(values) >= r.least && float64(values.Last()) >= evenShare*float64(values.First())
}

// endsWhereItWas compares the end with the same time on the day before or, if the
// run was only starting then, with its first hours.
func (r *Run) endsWhereItWas(gains fleet.Curve) bool {
	if len(r.baseline) < trend.ShapePoints {
		return false
	}
	if len(gains) >= 2 {
		return gains.Last().Value < r.least/2
	}
	return r.baseline.Last().Value-slices.Max(valuesOf(r.baseline[:2])) < r.least/2
}
