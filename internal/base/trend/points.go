package trend

import (
	"math"
	"slices"
)

// A point is a value at a time in seconds.
type point struct{ at, value float64 }

// points are in order of time, no two at once.
type points []point

func (p points) last() point      { return p[len(p)-1] }
func (p points) seconds() float64 { return p.last().at - p[0].at }
func (p points) rise() float64    { return p.last().value - p[0].value }

// halves share the middle point.
func (p points) halves() (earlier, later points) {
	middle := (len(p) - 1) / 2
	return p[:middle+1], p[middle:]
}

// rate is the drift or, with too few points to fit one, the slope between the ends.
func (p points) rate() float64 {
	if len(p) < 3 {
		return p.rise() / p.seconds()
	}
	return fitDrift(p).rate
}

// chanceOfRun is how often a level without drift would rise in every interval, or 1
// if these points do not. It needs no even pace, which a load that varies never gives.
func (p points) chanceOfRun() float64 {
	for i := 1; i < len(p); i++ {
		if p[i].value <= p[i-1].value {
			return 1
		}
	}
	return math.Exp2(-float64(len(p) - 1))
}

func (p points) extremes() (lowest, highest float64) {
	lowest, highest = p[0].value, p[0].value
	for _, q := range p {
		lowest, highest = min(lowest, q.value), max(highest, q.value)
	}
	return lowest, highest
}

// spans is how many points stand for a long series. Averaging keeps the evidence
// for a drift, and turns a cycle that is short beside the series into mere noise.
const spans = 24

// condensed replaces a long series by its means over equal spans of time.
func (p points) condensed() points {
	if len(p) < 2*spans {
		return p
	}
	var means points
	spanOf := func(q point) int { return min(int((q.at-p[0].at)/p.seconds()*spans), spans-1) }
	for rest := p; len(rest) > 0; {
		var sum point
		n := 0
		for ; n < len(rest) && spanOf(rest[n]) == spanOf(rest[0]); n++ {
			sum = point{sum.at + rest[n].at, sum.value + rest[n].value}
		}
		means, rest = append(means, point{sum.at / float64(n), sum.value / float64(n)}), rest[n:]
	}
	if len(means) < spans/2 { // the points are bunched in time
		return p
	}
	return means
}

// withoutOddest drops the point that lies furthest from where its neighbours and
// the drift would put it.
func (p points) withoutOddest() points {
	rate := p.rate()
	surprise := func(i int) float64 { return p[i].value - p[i-1].value - rate*(p[i].at-p[i-1].at) }
	end := len(p) - 1
	// Measure each point by the scatter that dropping it would remove. An inner point affects two
	// intervals.
	oddest, distance := 0, math.Abs(surprise(1))
	for i := 1; i <= end; i++ {
		d := math.Abs(surprise(i))
		if i < end {
			d = math.Abs(surprise(i)-surprise(i+1)) / math.Sqrt2
		}
		if d > distance {
			oddest, distance = i, d
		}
	}
	return slices.Delete(slices.Clone(p), oddest, oddest+1)
}

// withoutDeepestFall gives the interval that fell most the pace of the others, and
// lifts the later points to match.
func (p points) withoutDeepestFall() points {
	gain := func(i int) float64 { return p[i].value - p[i-1].value }
	deepest := 1
	for i := 2; i < len(p); i++ {
		if gain(i) < gain(deepest) {
			deepest = i
		}
	}
	if gain(deepest) >= 0 {
		return p
	}
	interval := p[deepest].at - p[deepest-1].at
	lift := (p.rise()-gain(deepest))/(p.seconds()-interval)*interval - gain(deepest)
	lifted := slices.Clone(p)
	for i := deepest; i < len(p); i++ {
		lifted[i].value += lift
	}
	return lifted
}
