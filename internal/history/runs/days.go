package runs

import (
	"math"
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/history/fleet"
)

// leastLeak is how long growth must have gone on. A single step leaves the level
// above the day before for just one day.
const leastLeak = day + day/2

// nightlyRivals replaces rivals for the daily troughs. A week has only seven, and so few points
// could seldom pass the stricter test.
const nightlyRivals = 10

// judgeDays judges a run that is long enough to learn its daily cycle from.
func (r *Run) judgeDays() {
	level, troughs := withoutDailyCycle(r.baseline), troughsOf(r.baseline)
	r.Growth = valuesOf(level).Rise()
	recent := level[onset(level, r.presentRate()):]
	if recent[0] != level[0] {
		r.Since = recent[0].Unix - block/2
	}
	whole, lately, nightly := judge(level, r.least, rivals), judge(recent, r.least, rivals), judge(troughs, r.least, nightlyRivals)
	lastDay := between(level, r.End()-day-block, r.End()+block)
	keepsGaining := recent.Seconds() >= leastLeak && r.troughsClimb(troughs)
	switch {
	case keepsGaining && isSteady(lately):
		r.Finding, r.Estimate = Leaks, lately.Estimate
	case keepsGaining && isSteady(nightly) && lately.Course != trend.Slowing:
		r.Finding, r.Estimate = Leaks, nightly.Estimate
	case lastDay.Seconds() >= nearlyADay && r.endsAboveEveryDay() && r.climbsAllDay(lastDay):
		r.Finding, r.Estimate = Leaks, judge(lastDay, r.least, rivals).Estimate
	case r.endsAboveEveryDay():
		r.Finding, r.Estimate = Rises, lately.Estimate
	case r.hasSettled(level, troughs) && !isSteady(whole):
		r.Finding, r.Estimate = Clear, whole.Estimate
	case lately.Rises() && recent.Seconds() >= day:
		r.Finding, r.Estimate = Rises, lately.Estimate
	case whole.Rises(), nightly.Rises():
		r.Finding, r.Estimate = Rises, whole.Estimate
	default:
		r.Finding, r.Estimate = Clear, whole.Estimate
	}
	// A leak lifts the nights too, and they scatter less than the days do.
	if r.Finding == Clear && len(troughs) >= trend.ShapePoints {
		r.High = min(r.High, nightly.High)
	}
}

// presentRate estimates the growth in a second from how far the last day lies above the one before.
func (r *Run) presentRate() float64 {
	gains := between(dailyGains(r.baseline), r.End()-day, r.End()+block)
	if len(gains) == 0 {
		return 0
	}
	return float64(median(valuesOf(gains))) / day
}

// onset returns the point from which the level has kept at least half of the rate.
// It looks no further back than a pause of two days and a half, which is more than
// a weekend: before that may lie a warm-up.
func onset(level fleet.Curve, rate float64) int {
	const longestPause = 5 * day / 2
	if rate <= 0 {
		return 0
	}
	best, lowest := len(level)-1, math.Inf(1)
	for i, p := range slices.Backward(level) {
		if level[best].Unix-p.Unix > longestPause {
			break
		}
		if lag := float64(p.Value) - rate/2*float64(p.Unix-level[0].Unix); lag < lowest {
			best, lowest = i, lag
		}
	}
	return best
}

// troughsClimb reports whether the last two troughs each gained half a day's share of r.least,
// which is for a week, and the last is the highest of all.
func (r *Run) troughsClimb(troughs fleet.Curve) bool {
	values := valuesOf(troughs)
	n := len(values)
	if n < 2 || values.Last() <= slices.Max(values[:n-1]) {
		return false
	}
	const daysInWeek = 7
	for i := max(1, n-2); i < n; i++ {
		if values[i]-values[i-1] < r.least/daysInWeek/2 {
			return false
		}
	}
	return true
}

// hasSettled reports whether growth has stopped: the troughs gained under a quarter of r.least in
// the last two days, and the level under half of it in the last three.
func (r *Run) hasSettled(level, troughs fleet.Curve) bool {
	end := level.Last().Unix
	return len(troughs) >= 2 && troughs.Last().Value-troughs[max(0, len(troughs)-3)].Value < r.least/4 &&
		valuesOf(between(level, end-3*day, end)).Gain() < float64(r.least)/2
}

// endsAboveEveryDay finds growth that began too lately to show in the troughs.
func (r *Run) endsAboveEveryDay() bool {
	const blocks = 2 // one could be a burst
	for _, p := range r.baseline[len(r.baseline)-blocks:] {
		compared := false
		for unix := p.Unix - day; unix >= r.baseline[0].Unix; unix -= day {
			was, ok := valueAt(r.baseline, unix)
			if ok && p.Value-was < r.least {
				return false
			}
			compared = compared || ok
		}
		if !compared {
			return false
		}
	}
	return true
}
