package trend

import (
	"iter"
	"math"
	"slices"
)

const (
	// Go's append enlarges an array by a quarter at least, so each step is that
	// much higher than the one before. This leaves room for rounding.
	leastStepRatio = 1.15
	// Between its steps a capacity stands still: what shares its series may move
	// by this share of the last step.
	stillShare = 0.08
)

// A step is a jump that came at some time in the interval from..to.
type step struct{ from, to, height float64 }

func (s step) at() float64 { return (s.from + s.to) / 2 }

// lastSteps returns the last two jumps of a series that otherwise stands still. Each must reach a new height.
func (p points) lastSteps() (previous, last step, ok bool) {
	lowest, highest := p.extremes()
	var steps []step
	for i := len(p) - 1; i > 0 && len(steps) < 2; i-- {
		gain, scale := p[i].value-p[i-1].value, (highest-lowest)/2
		if len(steps) > 0 {
			scale = steps[0].height
		}
		if math.Abs(gain) <= stillShare*scale {
			continue
		}
		if _, before := p[:i].extremes(); p[i].value <= before {
			break // a capacity that has been as high before is swinging
		}
		steps = append(steps, step{p[i-1].at, p[i].at, gain})
	}
	if len(steps) < 2 {
		return step{}, step{}, false
	}
	previous, last = steps[1], steps[0]
	// An array that grows by a factor gains a good part of its whole size each time.
	geometric := last.height >= leastStepRatio*previous.height && 6*last.height >= p.rise()
	// Batches of one size count too, once a third has come before these.
	const equalRatio = 0.9
	repeated := last.height >= equalRatio*previous.height && p.rise()-last.height >= 1.5*previous.height && 8*last.height >= p.rise()
	return previous, last, (geometric || repeated) && previous.to < last.from
}

// judgeSteps reads a series as the capacity of a buffer, and judges the length
// behind it. A buffer is full when it steps, so it took the time between two steps
// to fill the room that the first one gave.
func (j judge) judgeSteps(p points) Trend {
	previous, last, ok := p.lastSteps()
	if !ok || previous.height+last.height < 2*j.least {
		return Trend{}
	}
	e := Estimate{
		Rate: previous.height / (last.at() - previous.at()),
		Low:  previous.height / (last.to - previous.from),
		High: previous.height / (last.from - previous.to),
	}
	// The buffer still grows unless its next step is overdue. The rate is rough, so allow a quarter
	// more time.
	switch idle := p.last().at - last.to; {
	case idle*e.Rate <= 1.25*last.height:
		return Trend{Estimate: e, Course: InSteps}
	case idle*e.Low <= 1.25*last.height:
		return Trend{Estimate: e, Course: Unclear}
	}
	return Trend{}
}

// burst returns the height of a jump that parts the values into two levels, or zero. The levels must
// lie further apart than either moves, so that neither a swing nor a ramp is taken for one.
func (c Curve) burst() int64 {
	v := c.Values
	if c.BurstsFrom == 0 || len(v) < ShapePoints || v.Rise() < max(c.Least, 1) {
		return 0
	}
	for before, after := range v.levels() {
		const apart = 4
		gap := slices.Min(after) - slices.Max(before)
		if len(before) >= c.BurstsFrom && gap >= max(c.Least, apart*before.Range(), apart*after.Range()) {
			return max(gap, v.Rise())
		}
	}
	return 0
}

// isOneJump reports whether the curve stood still for a quarter of its time, and made all its rise at once.
// Where the points are unevenly spaced, a line fits that well.
func (c Curve) isOneJump() bool {
	for before, after := range c.Values.levels() {
		jumpSeconds := c.Seconds[len(c.Values)-len(after)] - c.Seconds[len(before)-1]
		const apart = 10 // a slow leak gains little in a short interval, but then in a long one too
		if apart*max(before.Range(), after.Range()) < min(c.Values.Rise(), apart*c.Least) && 4*jumpSeconds <= 3*c.seconds() {
			return true
		}
	}
	return false
}

// levels yields the values on both sides of the highest jump. One value may fall in the middle of it.
func (s Series) levels() iter.Seq2[Series, Series] {
	at := 1
	for i := 2; i < len(s); i++ {
		if s[i]-s[i-1] > s[at]-s[at-1] {
			at = i
		}
	}
	return func(yield func(before, after Series) bool) {
		for _, ends := range [][2]int{{at, at}, {at - 1, at}, {at, at + 1}} {
			if ends[0] > 0 && ends[1] < len(s) && !yield(s[:ends[0]], s[ends[1]:]) {
				return
			}
		}
	}
}
