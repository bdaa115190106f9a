package trend

import (
	"math"
	"math/rand/v2"
	"testing"
)

const unit = 1 << 20

func curveOf(values ...float64) Curve {
	c := Curve{Least: unit}
	for i, v := range values {
		c.Seconds, c.Values = append(c.Seconds, float64(i)), append(c.Values, int64(v*unit))
	}
	return c
}

// sample looks at f n times, a second apart, with capture's jitter.
func sample(r *rand.Rand, n int, f func(seconds float64) float64) Curve {
	c := Curve{Least: unit}
	for i := range n {
		at := float64(i) + 0.4*(r.Float64()-0.5)
		c.Seconds, c.Values = append(c.Seconds, at), append(c.Values, int64(f(at+1)*unit))
	}
	return c
}

func TestCourses(t *testing.T) {
	for name, test := range map[string]struct {
		curve Curve
		want  Course
	}{
		"a ramp":                        {curveOf(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12), Steady},
		"a ramp on a large base":        {curveOf(901, 902, 903, 904, 905, 906, 907, 908), Steady},
		"a ramp that starts late":       {curveOf(5, 5, 5, 5, 5, 5, 5, 8, 11, 14, 17, 20), Lately},
		"a ramp at an uneven pace":      {curveOf(0, 1, 20, 21, 22, 23, 24, 25, 60, 61, 62, 75), Steady},
		"a ramp that dips, and goes on": {curveOf(234, 347, 456, 566, 719, 869, 1020, 1140, 1308, 1435, 1303, 1406), Steady},
		"a ramp with dips":              {curveOf(0, 3, 6, 4, 7, 10, 8, 11, 14, 12, 15, 18), Steady},
		"a ramp under a sawtooth":       {curveOf(0, 22, 6, 28, 12, 34, 18, 40, 24, 46, 30, 52), Unclear},
		"a ramp with one peak":          {curveOf(2, 6, 8, 11, 13, 16, 33, 20), Steady},
		"a ramp with a last dip":        {curveOf(515, 567, 637, 742, 842, 979, 1047, 1159, 1258, 1356, 1435, 1342), Steady},
		"a ramp that is given back":     {curveOf(0, 5, 10, 15, 20, 25, 30, 35, 40, 45, 50, 0), Unclear},
		"one peak on a flat line":       {curveOf(9, 9, 9, 9, 9, 9, 33, 9), Flat},
		"a doubling buffer":             {curveOf(8, 16, 16, 32, 32, 32, 64, 64, 64, 64, 64, 64), InSteps},
		"two doublings":                 {curveOf(16, 16, 32, 32, 32, 32, 32, 64, 64, 64, 64, 64), InSteps},
		"steps that stay the same":      {curveOf(16, 16, 32, 32, 64, 64, 64, 64, 64, 64, 96, 96), InSteps},
		"two rises after a fall":        {curveOf(16, 0, 8, 32, 0, 8, 32, 32, 0, 8, 8, 24), Flat},
		"a doubling that is due":        {curveOf(2, 10, 20, 20, 40, 40, 40, 40, 40, 40, 40), Unclear},
		"a doubling long overdue":       {curveOf(2, 10, 20, 20, 40, 40, 40, 40, 40, 40, 40, 40, 40), Levelled},
		"a leak after a warm-up":        {curveOf(0, 60, 100, 101, 102, 103, 104, 105, 106, 107, 108, 109), Lately},
		"a low start, then noise":       {curveOf(52, 65, 64, 63, 62, 63, 64, 65, 65, 61, 62, 63), Levelled},
		"a flat line":                   {curveOf(9, 9, 9, 9, 9, 9), Flat},
		"a warm-up":                     {curveOf(10, 20, 32, 32, 32, 32, 32, 32, 32, 32, 32, 32), Levelled},
		"a long warm-up":                {curveOf(4, 8, 12, 16, 20, 24, 28, 32, 32, 32, 32, 32), Levelled},
		"a warm-up that just ended":     {curveOf(4, 8, 12, 16, 20, 24, 28, 32, 36, 40, 40, 40), Slowing},
		"a cache that slows":            {curveOf(0, 22, 39, 53, 63, 71, 78, 83, 86, 89, 92, 94), Slowing},
		"a burst that drains":           {curveOf(2, 2, 20, 40, 60, 40, 20, 2, 2, 2), Levelled},
		"one late step":                 {curveOf(5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 40, 40), Unclear},
		"one early step":                {curveOf(5, 5, 40, 40, 40, 40, 40, 40, 40, 40, 40, 40), Levelled},
		"a step, and a ripple later":    {curveOf(5, 40, 40, 40, 40, 40, 40, 40, 40, 40, 40.5, 40.5), Levelled},
		"a sawtooth":                    {curveOf(0, 4, 8, 12, 0, 4, 8, 12, 0, 4, 8, 12), Flat},
		"a slow sawtooth":               {curveOf(30, 35, 0, 5, 10, 15, 20, 25, 30, 35, 40, 45), Unclear},
		"two points":                    {curveOf(5, 50), Brief},
		"three that level off":          {curveOf(5, 50, 50), Unclear},
		"a rise under the least":        {curveOf(1, 1.1, 1.2, 1.3, 1.4, 1.5), Flat},
	} {
		if got := Judge(test.curve); got.Course != test.want {
			t.Errorf("%s: %+v, want course %d", name, got, test.want)
		}
	}
}

func TestALateStartDoesNotDiluteTheRate(t *testing.T) {
	if got := Judge(curveOf(5, 5, 5, 5, 5, 5, 8, 11, 14, 17, 20, 23)).Rate; math.Round(got) != 3*unit {
		t.Errorf("rate %.0f, want %d", got, 3*unit)
	}
}

func TestAKnownErrorWidensTheInterval(t *testing.T) {
	c := curveOf(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12)
	c.RiseVariance = 25 * unit * unit
	if got := Judge(c); got.Rises() || got.High < 2*unit {
		t.Errorf("%+v", got)
	}
}

func TestHardSignals(t *testing.T) {
	const trials = 1000
	type signal func(seconds float64) float64
	sawtooth := func(r *rand.Rand, shortest, longest float64) signal {
		period, phase := shortest+(longest-shortest)*r.Float64(), r.Float64()
		return func(at float64) float64 { return 50 * math.Mod(at/period+phase, 1) }
	}
	for name, test := range map[string]struct {
		n, mostWrong int
		grows        bool
		signal       func(r *rand.Rand) signal
	}{
		"a sawtooth of any short period": {12, 10, false, func(r *rand.Rand) signal { return sawtooth(r, 0.2, 4.2) }},
		"a sawtooth in a long series":    {200, 0, false, func(r *rand.Rand) signal { return sawtooth(r, 1.2, 31) }},
		"a cache that fills exponentially": {12, 10, false, func(r *rand.Rand) signal {
			constant := 1 + 5*r.Float64()
			return func(at float64) float64 { return 50*(1-math.Exp(-at/constant)) + 0.2*r.NormFloat64() }
		}},
		"a noisy ramp": {12, 20, true, func(r *rand.Rand) signal {
			return func(at float64) float64 { return 4*at + 1.5*r.NormFloat64() }
		}},
		"a doubling buffer": {12, 20, true, func(r *rand.Rand) signal {
			rate := 3 + 5*r.Float64()
			return func(at float64) float64 { return math.Exp2(math.Ceil(math.Log2(rate * at))) }
		}},
		"a slow leak under a large sawtooth": {200, 20, true, func(r *rand.Rand) signal {
			teeth := sawtooth(r, 1.2, 4.2)
			return func(at float64) float64 { return 0.3*at + teeth(at) }
		}},
	} {
		r, wrong := rand.New(rand.NewPCG(1, 2)), 0
		for range trials {
			if Judge(sample(r, test.n, test.signal(r))).Grows() != test.grows {
				wrong++
			}
		}
		t.Logf("%s: wrong %d times in %d", name, wrong, trials)
		if wrong > test.mostWrong {
			t.Errorf("%s: want at most %d wrong", name, test.mostWrong)
		}
	}
}

// A paced capture has a few graphs close together, and then some that are minutes apart.
func TestOneJumpAmongUnevenPointsIsNoGrowth(t *testing.T) {
	for _, seconds := range [][]float64{{0, 2, 4, 7, 10, 13, 16, 150}, {0, 3, 5, 8, 11, 14, 17, 20, 80, 170}} {
		for at := 1; at < len(seconds)-1; at++ {
			jump, ramp := Curve{Least: unit, Seconds: seconds}, Curve{Least: unit, Seconds: seconds}
			for i, s := range seconds {
				jump.Values = append(jump.Values, int64(100*(i%3)+300*unit*min(i/at, 1)))
				ramp.Values = append(ramp.Values, int64(s/20*unit))
			}
			if got := Judge(jump); got.Grows() {
				t.Errorf("a jump by %v s: %+v", seconds[at], got)
			}
			if got := Judge(ramp); got.Course != Steady {
				t.Errorf("a ramp at %v: %+v", seconds, got)
			}
		}
	}
}
