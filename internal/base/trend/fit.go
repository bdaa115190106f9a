package trend

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mathext"
)

// A series is modelled as a drift, plus a random walk, plus white noise. How
// the scatter divides between the last two is unknown, so the drift is fitted for
// each of noiseShares divisions, and the fits are weighted by their likelihood.
const noiseShares = 10

// A level that does not wander at all is common, so that division starts out
// this many times as likely as each other.
const pureNoiseWeight = 8

// A fit is what the points say about the drift: a mixture of t-distributions.
type fit struct {
	parts   [noiseShares]fitPart
	freedom float64
	// rate and spread are the weighted means of the parts' rates and standard errors.
	rate, spread float64
}

type fitPart struct{ weight, rate, stdErr float64 }

// fitDrift needs three points or more.
func fitDrift(p points) fit {
	f := fit{freedom: float64(len(p) - 2)}
	var logLikelihoods [noiseShares]float64
	for i := range f.parts {
		// Space the divisions evenly by how much of a jump the next point takes back: none in a
		// pure random walk, and all of it in pure noise.
		undone := float64(i) / (noiseShares - 1)
		f.parts[i], logLikelihoods[i] = fitWith(p, 2*undone/(1+undone*undone))
	}
	logLikelihoods[noiseShares-1] += math.Log(pureNoiseWeight)
	best := slices.Max(logLikelihoods[:])
	var total float64
	for i := range f.parts {
		f.parts[i].weight = math.Exp(logLikelihoods[i] - best)
		total += f.parts[i].weight
	}
	for i := range f.parts {
		part := &f.parts[i]
		part.weight /= total
		f.rate += part.weight * part.rate
		f.spread += part.weight * part.stdErr
	}
	return f
}

// fitWith is generalised least squares on the differences between neighbours,
// with its restricted likelihood. White noise ties each difference to the next and
// to no other, so the covariance is tridiagonal and is factored in one pass.
func fitWith(p points, noiseShare float64) (part fitPart, logLikelihood float64) {
	meanInterval := p.seconds() / float64(len(p)-1)
	neighbours := -noiseShare / 2
	var x, y, xx, xy, yy, logDeterminant float64
	pivot := math.Inf(1)
	for i := 1; i < len(p); i++ {
		interval, gain := p[i].at-p[i-1].at, p[i].value-p[i-1].value
		carry := neighbours / pivot
		pivot = (1-noiseShare)*interval/meanInterval + noiseShare - carry*neighbours
		x, y = interval-carry*x, gain-carry*y
		xx, xy, yy = xx+x*x/pivot, xy+x*y/pivot, yy+y*y/pivot
		logDeterminant += math.Log(pivot)
	}
	const roundingVariance = 1.0 / 12 // values are whole numbers, so no fit is perfect
	freedom := float64(len(p) - 2)
	variance := max((yy-xy*xy/xx)/freedom, roundingVariance)
	logLikelihood = -(logDeterminant + math.Log(xx) + freedom*math.Log(variance)) / 2
	return fitPart{rate: xy / xx, stdErr: math.Sqrt(variance / xx)}, logLikelihood
}

// chanceBelow returns the probability that the drift is under rate.
func (f *fit) chanceBelow(rate float64) float64 {
	var chance float64
	for _, part := range f.parts {
		t := (rate - part.rate) / part.stdErr
		tail := mathext.RegIncBeta(f.freedom/2, 0.5, f.freedom/(f.freedom+t*t)) / 2
		if t > 0 {
			tail = 1 - tail
		}
		chance += part.weight * tail
	}
	return chance
}

// quantile returns the rate that the drift is under with the given chance.
func (f *fit) quantile(chance float64) float64 {
	// Bisect within this many standard errors of the rate. That is wide enough for the chances
	// asked for, even with two degrees of freedom.
	const reachInSpreads, halvings = 256, 16
	low, high := f.rate-reachInSpreads*f.spread, f.rate+reachInSpreads*f.spread
	for range halvings {
		if middle := (low + high) / 2; f.chanceBelow(middle) < chance {
			low = middle
		} else {
			high = middle
		}
	}
	return (low + high) / 2
}
