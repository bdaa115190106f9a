// Package trend estimates how fast a quantity grows, with an interval, and says
// whether the growth is beyond doubt and still going on. It knows nothing of
// memory: bytes, goroutines and gauges are all judged here, in one way.
package trend

import "math"

// A Curve is a series to judge, with what is known about it beforehand.
type Curve struct {
	// Seconds has the time of each value, strictly rising.
	Seconds []float64
	Values  Series
	// Least is the smallest growth over the curve that matters.
	Least int64
	// RiseVariance is the variance of Values.Rise that the way of measuring alone
	// would cause, as sampling does.
	RiseVariance float64
	// Rivals is how many other curves are searched with this one. Among many, one
	// climbs by chance, so each must show more.
	Rivals int
	// BurstsFrom is the first value that can end a burst. A jump before it is a warm-up. With zero,
	// no burst is looked for.
	BurstsFrom int
}

func (c Curve) seconds() float64 { return c.Seconds[len(c.Seconds)-1] - c.Seconds[0] }

// An Estimate is a rate for each second, with its interval.
type Estimate struct{ Rate, Low, High float64 }

// A Trend is a judged curve. The estimate is of the present rate: where the pace has changed, it
// covers only the later part. High is never under the rate at which the curve would just have
// gained Curve.Least, so it can serve as the detection floor.
type Trend struct {
	Estimate
	Course Course
	// Burst is set if it stood still, jumped, and stayed. High then allows for such a jump in
	// every span of this length.
	Burst bool
}

// A Course is what a curve does, from the least alarming to the most.
type Course int

// The courses.
const (
	Flat     Course = iota // no growth that matters
	Levelled               // it grew, and has stopped
	Unclear                // it ends higher, but chance or one burst could do that
	Slowing                // it grows, but ever more slowly
	Brief                  // it ends higher, in too few points to have a shape
	InSteps                // it grows as the capacity of a filling buffer does
	Lately                 // it grows beyond doubt in its later half
	Steady                 // it grows beyond doubt, all through
)

// Rises reports whether growth cannot be ruled out.
func (t Trend) Rises() bool { return t.Course >= Unclear }

// Grows reports whether growth is beyond doubt, and goes on.
func (t Trend) Grows() bool { return t.Course >= InSteps }

// ShapePoints is the fewest points from which a curve's own scatter is estimated.
const ShapePoints = 4

// halfPoints is the fewest from which a part of a curve may show growth by itself.
const halfPoints = 6

// The error rates. TestErrorRates in package analyze measures what they come to.
const (
	// sureChance is how often a curve without drift may be said to grow, and
	// doubtChance how often it may fail to be cleared.
	sureChance, doubtChance = 0.005, 0.03
	// outsideChance is how often the true rate may lie beyond an end of the interval.
	outsideChance = 0.0002

	// A rise must exceed this many of the standard errors that Curve.RiseVariance gives. 3.5 keeps
	// chance rises rare among thousands of curves that must also pass the fit. With too few points
	// for a fit, it takes 4.5.
	knownSigmas, knownSigmasAlone = 3.5, 4.5
	// measuredSigmas is the normal quantile that leaves sureChance beyond each end of an interval.
	measuredSigmas = 2.6

	// A curve has slowed if its later half has under slowedShare of the earlier half's pace. A
	// cache that fills exponentially does so once the curve spans 1.4 time constants. Its last
	// quarter then has under evenShare of the third's pace, which tells it from a leak after a
	// warm-up.
	slowedShare, evenShare = 0.5, 0.75
	// A curve that has slowed is not cleared while it keeps this share of its pace.
	stillRisingShare = 0.2
)

// A judge holds what is known beforehand about one curve.
type judge struct {
	// least is the smallest rise that both matters and clears the known error.
	least      float64
	knownError float64
	sureChance float64
}

// Measure estimates the rate of a curve that is already known to rise. Unlike Judge
// it uses the known error only for the interval.
func Measure(c Curve) Estimate {
	spread := measuredSigmas * math.Sqrt(c.RiseVariance) / c.seconds()
	c.RiseVariance = 0
	e := Judge(c).Estimate
	return Estimate{e.Rate, min(e.Low, e.Rate-spread), max(e.High, e.Rate+spread)}
}

// Judge estimates the curve's rate and course. One point is Flat, with no estimate.
func Judge(c Curve) Trend {
	t := judgeCurve(c)
	if t.Course >= Lately && c.isOneJump() {
		t.Course = Unclear
	}
	if jump := c.burst(); jump > 0 && !t.Grows() {
		t.Burst, t.High = true, max(t.High, float64(jump)/c.seconds())
	}
	return t
}

func judgeCurve(c Curve) Trend {
	if len(c.Values) < 2 {
		return Trend{}
	}
	p := make(points, len(c.Values))
	for i, v := range c.Values {
		p[i] = point{c.Seconds[i], float64(v - c.Values[0])}
	}
	j := judge{knownError: math.Sqrt(c.RiseVariance), sureChance: sureChance / float64(c.Rivals+1)}
	if len(p) < ShapePoints {
		j.least = max(float64(c.Least), knownSigmasAlone*j.knownError, 1)
		return j.judgeEnds(p)
	}
	j.least = max(float64(c.Least), knownSigmas*j.knownError, 1)
	if float64(c.Values.Range()) < j.least/2 {
		return j.judgeEnds(p) // most curves hardly move, and need no fit
	}
	course, present := j.judgeShape(p.condensed())
	if course < InSteps {
		whole := p.condensed()
		for _, mended := range []points{whole.withoutOddest(), whole.withoutDeepestFall()} {
			if other, rest := j.judgeMended(whole, mended); other > course {
				course, present = other, rest
			}
		}
		if stepped := j.judgeSteps(p); stepped.Course > course {
			return stepped
		}
	}
	return Trend{Estimate: j.estimate(present), Course: course}
}

func (j judge) estimate(p points) Estimate {
	f := fitDrift(p)
	known := knownSigmas * j.knownError / p.seconds()
	return Estimate{
		Rate: f.rate,
		Low:  min(f.quantile(sureChance), f.rate-known),
		High: max(f.quantile(1-outsideChance), f.rate+known, j.least/p.seconds()),
	}
}

// judgeEnds judges by the rise alone, and allows it an error of the least growth.
func (j judge) judgeEnds(p points) Trend {
	seconds := p.seconds()
	t := Trend{Estimate: Estimate{p.rise() / seconds, (p.rise() - j.least) / seconds, (max(p.rise(), 0) + j.least) / seconds}}
	switch {
	case p.rise() < j.least:
	case len(p) == 3 && min(p[:2].rise(), p[1:].rise()) < p.rise()/10:
		t.Course = Unclear // all of it came in one interval
	default:
		t.Course = Brief
	}
	return t
}

// judgeShape returns the course, and the points that show the present rate. It asks
// first whether the pace has changed, and only then about the drift.
func (j judge) judgeShape(p points) (Course, points) {
	earlier, later := p.halves()
	if len(later) >= ShapePoints && j.slowed(earlier, later) {
		return j.judgeAfterSlowing(earlier, later)
	}
	course := j.judgeDrift(p, j.sureChance)
	if course == Steady && stopped(p) {
		return Slowing, p
	}
	lowest, highest := earlier.extremes()
	// Testing the later half is a second chance for a false alarm, so it must be ten times as sure.
	quickened := len(later) >= halfPoints && earlier.rate() < slowedShare*later.rate() &&
		j.judgeDrift(later, j.sureChance/10) == Steady
	switch {
	case quickened && course == Steady:
		return Steady, later
	case quickened && p.last().value-highest >= evenShare*later.rise():
		return Lately, later
	case quickened: // it mostly makes up for an earlier fall, as a slow sawtooth does
		return Unclear, later
	case course == Flat && p.last().value-highest >= max(j.least, highest-lowest):
		return Unclear, p // it ends far above all that it did at first
	}
	return course, p
}

// judgeDrift fits one drift to all the points.
func (j judge) judgeDrift(p points, sureChance float64) Course {
	f := fitDrift(p)
	if f.rate*p.seconds() < j.least {
		return Flat
	}
	switch chance := f.chanceBelow(0); {
	case chance < sureChance, p.chanceOfRun() < sureChance/2:
		return Steady
	case chance < doubtChance:
		return Unclear
	}
	return Flat
}

// slowed reports whether the later half has under half the earlier one's pace, by
// more than its own scatter explains.
func (j judge) slowed(earlier, later points) bool {
	const sigmas = 2.75
	before, now := earlier.rate(), fitDrift(later)
	return before*earlier.seconds() >= j.least/2 && now.rate < slowedShare*before && before-now.rate > sigmas*now.spread
}

// judgeAfterSlowing judges the later half alone: a warm-up says nothing of what follows it.
func (j judge) judgeAfterSlowing(earlier, later points) (Course, points) {
	course, present := j.judgeShape(later)
	first, second := later.halves()
	switch rate := present.rate(); {
	case course == Steady && len(later) >= halfPoints && second.rate() >= evenShare*first.rate():
		return Lately, present
	case course >= Unclear, rate >= stillRisingShare*earlier.rate() && rate*later.seconds() >= j.least/2:
		return Slowing, present
	}
	return Levelled, present
}

// stopped reports whether the last quarter gained under half of what the rest led
// one to expect, and by far more than the rest's scatter.
func stopped(p points) bool {
	const sigmas = 4
	from := len(p) - 1 - len(p)/4
	if from < ShapePoints {
		return false
	}
	head, tail := p[:from+1], p[from:]
	walk, _ := fitWith(head, 0)
	expected, scatter := walk.rate*tail.seconds(), walk.stdErr*math.Sqrt(head.seconds()*tail.seconds())
	return tail.rise() < slowedShare*expected && expected-tail.rise() > sigmas*scatter
}

// judgeMended looks for growth that one odd event hides: a snapshot that caught a buffer beside
// its own copy, or a queue that let go of one chunk. The event must explain most of the scatter.
// This can only find more growth: no point is ever dropped in order to call a curve level.
func (j judge) judgeMended(p, mended points) (Course, points) {
	if len(p) <= halfPoints {
		return Flat, p
	}
	before, _ := fitWith(p, 0)
	after, _ := fitWith(mended, 0)
	if 2*after.stdErr > before.stdErr {
		return Flat, p
	}
	switch course, present := j.judgeShape(mended); {
	case course < InSteps:
		return Flat, p
	case p.rise() < 0.6*mended.rise(): // it gave much of the growth back
		return Unclear, present
	default:
		return course, present
	}
}
