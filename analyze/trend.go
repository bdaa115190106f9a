package analyze

import "slices"

// A series has one value for each judged snapshot.
type series []int64

func (s series) first() int64 { return s[0] }
func (s series) last() int64  { return s[len(s)-1] }
func (s series) rise() int64  { return s.last() - s.first() }

func (s series) plus(other series) series  { return s.combine(other, 1) }
func (s series) minus(other series) series { return s.combine(other, -1) }

func (s series) combine(other series, sign int64) series {
	out := slices.Clone(s)
	for i, v := range other {
		out[i] += sign * v
	}
	return out
}

// inStep reports whether two rising series keep their proportion: scaled to
// the same rise, they are never more than a third of it apart.
func (s series) inStep(other series) bool {
	if s.rise() <= 0 || other.rise() <= 0 {
		return false
	}
	for i := range s {
		gap := float64(s[i]-s[0])/float64(s.rise()) - float64(other[i]-other[0])/float64(other.rise())
		if gap > 1.0/3 || gap < -1.0/3 {
			return false
		}
	}
	return true
}

// stillLately reports whether the later half has levelled off, beside an even
// climb by rise.
func (s series) stillLately(rise int64) bool {
	late := s[len(s)/2:]
	return float64(slices.Max(late)-slices.Min(late)) < levelledShare*float64(rise)/2
}

// A grade says how much a curve looks like a leak.
type grade int

const (
	level   grade = iota // flat, falling, levelled off or a sawtooth
	unclear              // higher, but a burst or a warm-up would look the same
	brief                // higher, in too few snapshots to show a shape
	rising               // the floor keeps rising, in steps, with dips or since mid-window
	steady               // it rose all through the window, without slowing
)

// A trend is a graded curve. Its remark says what the grade rests on.
type trend struct {
	grade  grade
	remark string
}

const (
	// A shape needs three intervals, and a steady one five: chance alone puts
	// six values in rising order once in 720 times.
	shapePoints  = 4
	steadyPoints = 6
	// A series at least twice this long is cut into this many spans, and the
	// lowest point of each stands for it. That takes the teeth off a sawtooth.
	floorPoints = 12

	// The rise as a multiple of the deepest fall. TestNoiseIsRarelyALeak holds
	// these to their false-alarm rates.
	unclearRisePerFall = 2
	risingRisePerFall  = 6
	steadyRisePerFall  = 8

	// The later half's rate as a share of the earlier half's. A cache that fills
	// exponentially is under slowingShare once the window spans 1.4 of its time
	// constants, and under levelledShare at 4.6.
	levelledShare = 0.1
	slowingShare  = 0.5
	evenShare     = 0.75

	// An interval counts as a step if it gains this share of the mean gain.
	stepShare = 0.15
	// A buffer that doubles waits twice as long for each step.
	longestWait = 2.2
)

// A curve is a series over time, in seconds.
type curve struct {
	at []float64
	y  series
}

// judge grades the curve. A rise under least is level.
func (c curve) judge(least int64) trend {
	if len(c.y) < 2 || c.y.last()-slices.Min(c.y) < max(least, 1) {
		return trend{}
	}
	if len(c.y) < shapePoints {
		return c.judgeBrief(least)
	}
	floors := c.floors()
	t := floors.judgeShape(least)
	if t.grade < rising {
		if rest := floors.judgeWithoutPeak(least); rest.grade > t.grade {
			t = rest
		}
	}
	// A sawtooth sampled near twice in each period has a floor that creeps up by
	// half a tooth.
	if t.grade > unclear && len(floors.y) < len(c.y) && 2*floors.y.rise() <= c.deepestFall() {
		return trend{unclear, "its floor rose, but by less than half of its own swings"}
	}
	return t
}

func (c curve) judgeShape(least int64) trend {
	rise, fall := c.y.rise(), c.deepestFall()
	switch {
	case rise >= least && rise >= risingRisePerFall*fall:
		return c.judgeRise(least, rise >= steadyRisePerFall*fall)
	case c.troughsRise(least):
		return trend{rising, "it dips, but each dip ends higher than the last"}
	case rise >= least && rise >= unclearRisePerFall*fall && !c.startsLow(fall) && c.judgeRise(least, false).grade > level:
		return trend{unclear, "it rose, but it also falls by a good part of that"}
	case c.climbsAfterFall(least):
		return trend{unclear, "it fell once and has climbed since, as a slow sawtooth would"}
	}
	return trend{}
}

// startsLow reports whether only the first point stands out: after it, the curve
// gains less than it swings, and less than a quarter of its rise.
func (c curve) startsLow(fall int64) bool {
	later := c.y.last() - c.y[1]
	return len(c.y) >= steadyPoints && later <= fall && 4*later < c.y.rise()
}

// judgeWithoutPeak grades the curve without its highest point, as when a
// snapshot caught a buffer beside its own copy.
func (c curve) judgeWithoutPeak(least int64) trend {
	peak := slices.Index(c.y, slices.Max(c.y))
	if peak == 0 || peak == len(c.y)-1 || len(c.y) <= steadyPoints {
		return trend{}
	}
	rest := curve{slices.Delete(slices.Clone(c.at), peak, peak+1), slices.Delete(slices.Clone(c.y), peak, peak+1)}
	switch {
	case rest.judgeShape(least).grade != steady:
		return trend{}
	case len(rest.steps()) == len(rest.y)-1:
		return trend{rising, "it rose all through the window, apart from one passing peak"}
	case risingRisePerFall*(c.y[peak]-c.y.last()) > c.y.rise(): // The top of a plateau is no peak.
		return trend{unclear, "it rose for most of the window, apart from one passing peak"}
	}
	return trend{}
}

func (c curve) judgeBrief(least int64) trend {
	if c.y.rise() < least {
		return trend{}
	}
	if len(c.y) == 3 && min(c.y[1]-c.y[0], c.y[2]-c.y[1]) < c.y.rise()/10 {
		return trend{unclear, "it rose in only one of two intervals"}
	}
	return trend{brief, "so few snapshots cannot tell a leak from warm-up"}
}

// judgeRise grades a curve whose rise stands clear of its falls, by how the
// rise is spread over time.
func (c curve) judgeRise(least int64, smooth bool) trend {
	c = c.kept()
	steps, end := c.steps(), len(c.y)-1
	if len(steps) == 0 {
		return trend{}
	}
	window := c.at[end] - c.at[0]
	active := c.part(steps[0]-1, steps[len(steps)-1])
	activeTime := active.at[len(active.at)-1] - active.at[0]
	idle := c.at[end] - c.at[steps[len(steps)-1]]

	if end-steps[len(steps)-1] >= 2 && idle > longestWait*c.longestGap(steps)*0.75 && !c.staircase(steps, idle) {
		if c.mayStepAgain(steps, idle) {
			return trend{unclear, "it grew in ever larger steps, as a doubling buffer does, and the next is about due"}
		}
		if t := c.judgeAfterWarmUp(least); t.grade > level || idle >= window/4 {
			return t
		}
		return trend{unclear, "it rose, and then stood still in the last snapshots"}
	}
	switch pace := active.pace(); {
	case len(steps) <= 2 && c.staircase(steps, idle) && c.y.rise() >= 4*least:
		return trend{rising, "it grows in ever larger steps, as a doubling buffer does"}
	case c.pace() < levelledShare && !c.staircase(steps, idle):
		return c.judgeAfterWarmUp(least)
	case len(steps) <= 2 || activeTime < window/3:
		return trend{unclear, "it rose in one short burst"}
	case pace < slowingShare && !c.staircase(steps, idle):
		if t := c.judgeAfterWarmUp(least); t.grade > level || pace < levelledShare {
			return t
		}
		return trend{unclear, "its growth is slowing, as a cache's does while it fills"}
	case activeTime < window*0.6:
		return trend{rising, "it grew for part of the window, and gave nothing back"}
	case smooth && pace >= evenShare && len(c.y) >= steadyPoints && 10*len(steps) >= 6*end:
		return trend{steady, "it rose all through the window, with no sign of levelling off"}
	}
	return trend{rising, "its floor keeps rising"}
}

// judgeAfterWarmUp looks for a slow leak that a large start has dwarfed.
func (c curve) judgeAfterWarmUp(least int64) trend {
	late := c.part(len(c.y)/2-1, len(c.y)-1)
	if len(late.y) >= steadyPoints && late.y.rise() >= least && len(late.steps()) == len(late.y)-1 && late.pace() >= evenShare {
		return trend{rising, "after a fast start it keeps rising at an even rate"}
	}
	return trend{}
}

// staircase reports whether the last steps are those of a buffer that grows by
// a factor: the last is larger than the one before, and the next is not overdue.
func (c curve) staircase(steps []int, idle float64) bool {
	if len(steps) < 2 {
		return false
	}
	a, b := steps[len(steps)-2], steps[len(steps)-1]
	// Go's append grows a large slice by a quarter, so its last step is a fifth
	// of all that it holds. Less than a sixth of the rise is a ripple.
	step := c.y[b] - c.y[b-1]
	larger := 100*step >= 115*(c.y[a]-c.y[a-1]) && 6*step >= c.y.rise()
	return b-a >= 2 && larger && idle <= longestWait*(c.at[b]-c.at[a])
}

// mayStepAgain reports whether a staircase's next step is overdue only within
// the error of its timing: the step before last came anywhere in its interval.
func (c curve) mayStepAgain(steps []int, idle float64) bool {
	if len(steps) < 3 {
		return false
	}
	a := steps[len(steps)-2]
	return c.staircase(steps, idle-longestWait*(c.at[a]-c.at[a-1]))
}

// troughsRise reports whether a curve with many dips still climbs: both its
// lows and its highs rise from each quarter to the next.
func (c curve) troughsRise(least int64) bool {
	n, falls := len(c.y), 0
	for i := 1; i < n; i++ {
		if c.y[i] < c.y[i-1] {
			falls++
		}
	}
	if n < floorPoints || falls < 3 {
		return false
	}
	var lows, highs series
	for q := range 4 {
		quarter := c.y[q*n/4 : (q+1)*n/4]
		lows, highs = append(lows, slices.Min(quarter)), append(highs, slices.Max(quarter))
	}
	for q := 1; q < 4; q++ {
		if lows[q]-lows[q-1] < max(least, lows.rise()/5) || highs[q]-highs[q-1] < max(least, highs.rise()/5) {
			return false
		}
	}
	return lows.last() > highs.first()
}

// climbsAfterFall reports whether the curve rose without a break from its
// lowest point, for most of the window.
func (c curve) climbsAfterFall(least int64) bool {
	since := c.part(slices.Index(c.y, slices.Min(c.y)), len(c.y)-1)
	return 3*len(since.y) >= 2*len(c.y) && len(since.y) >= shapePoints && since.y.rise() >= least &&
		since.y.rise() >= steadyRisePerFall*since.deepestFall() && since.judgeRise(least, false).grade >= rising
}

func (c curve) part(from, to int) curve { return curve{c.at[from : to+1], c.y[from : to+1]} }

// floors shortens a long curve to the lowest point of each span of time.
func (c curve) floors() curve {
	if len(c.y) < 2*floorPoints {
		return c
	}
	var out curve
	width, span := (c.at[len(c.at)-1]-c.at[0])/floorPoints, -1
	for i, v := range c.y {
		if s := min(int((c.at[i]-c.at[0])/width), floorPoints-1); s != span {
			span, out.at, out.y = s, append(out.at, c.at[i]), append(out.y, v)
		} else if last := len(out.y) - 1; v < out.y[last] {
			out.at[last], out.y[last] = c.at[i], v
		}
	}
	if len(out.y) < shapePoints {
		return c
	}
	return out
}

// kept returns, for each moment, the part that was never given back.
func (c curve) kept() curve {
	y := slices.Clone(c.y)
	for i := len(y) - 2; i >= 0; i-- {
		y[i] = min(y[i], y[i+1])
	}
	return curve{c.at, y}
}

func (c curve) deepestFall() int64 {
	peak, fall := c.y[0], int64(0)
	for _, v := range c.y {
		peak, fall = max(peak, v), max(fall, peak-v)
	}
	return fall
}

// steps returns the points that end an interval with a real gain.
func (c curve) steps() []int {
	var steps []int
	rate := float64(c.y.rise()) / (c.at[len(c.at)-1] - c.at[0])
	for i := 1; i < len(c.y); i++ {
		if gain := float64(c.y[i] - c.y[i-1]); gain > 0 && gain >= stepShare*rate*(c.at[i]-c.at[i-1]) {
			steps = append(steps, i)
		}
	}
	return steps
}

// longestGap returns the longest time from one step to the next.
func (c curve) longestGap(steps []int) float64 {
	gap := c.at[steps[0]] - c.at[steps[0]-1]
	for i := 1; i < len(steps); i++ {
		gap = max(gap, c.at[steps[i]]-c.at[steps[i-1]])
	}
	return gap
}

// pace returns the gain in the later half of the time over that in the earlier.
func (c curve) pace() float64 {
	middle := (c.at[0] + c.at[len(c.at)-1]) / 2
	i, _ := slices.BinarySearch(c.at, middle)
	i = max(i, 1)
	halfway := float64(c.y[i-1]) + float64(c.y[i]-c.y[i-1])*(middle-c.at[i-1])/(c.at[i]-c.at[i-1])
	return (float64(c.y.last()) - halfway) / max(halfway-float64(c.y.first()), 1e-9)
}

// perSecond returns the rate since the curve last stood at its starting level,
// so that a leak that began mid-window is not understated.
func (c curve) perSecond() float64 {
	end := len(c.y) - 1
	if end < 1 || c.y.rise() <= 0 {
		return 0
	}
	from := 0
	if steps := c.kept().steps(); len(steps) > 2 {
		from = steps[0] - 1
	}
	return max(0, float64(c.y.last()-c.y[from])/(c.at[end]-c.at[from]))
}
