package analyze

import (
	"math"
	"math/rand/v2"
	"testing"
)

const mib = 1 << 20

func curveOf(values ...float64) curve {
	var c curve
	for i, v := range values {
		c.at, c.y = append(c.at, float64(i)), append(c.y, int64(v*mib))
	}
	return c
}

// sample looks at f n times, a second apart, with capture's jitter.
func sample(r *rand.Rand, n int, f func(seconds float64) float64) curve {
	var c curve
	for i := range n {
		at := float64(i) + 0.4*(r.Float64()-0.5)
		c.at, c.y = append(c.at, at), append(c.y, int64(f(at+1)*mib))
	}
	return c
}

func TestShapesAreGraded(t *testing.T) {
	for name, test := range map[string]struct {
		curve curve
		want  grade
	}{
		"a ramp":                     {curveOf(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12), steady},
		"a ramp on a static heap":    {curveOf(901, 902, 903, 904, 905, 906, 907, 908), steady},
		"a ramp that starts late":    {curveOf(5, 5, 5, 5, 5, 5, 5, 8, 11, 14, 17, 20), rising},
		"a ramp with dips":           {curveOf(0, 3, 6, 4, 7, 10, 8, 11, 14, 12, 15, 18), steady},
		"a ramp under a sawtooth":    {curveOf(0, 22, 6, 28, 12, 34, 18, 40, 24, 46, 30, 52), rising},
		"a ramp with one peak":       {curveOf(2, 6, 8, 11, 13, 16, 33, 20), rising},
		"an uneven ramp with a peak": {curveOf(3, 15, 14, 21, 26, 32, 37, 43, 49, 54, 145, 67), unclear},
		"one peak on a flat line":    {curveOf(9, 9, 9, 9, 9, 9, 33, 9), level},
		"a doubling buffer":          {curveOf(8, 16, 16, 32, 32, 32, 64, 64, 64, 64, 64, 64), rising},
		"two doublings":              {curveOf(16, 16, 32, 32, 32, 32, 32, 64, 64, 64, 64, 64), rising},
		"a leak after a warm-up":     {curveOf(0, 60, 100, 101, 102, 103, 104, 105, 106, 107, 108, 109), rising},
		"a doubling that is due":     {curveOf(2, 10, 20, 20, 20, 40, 40, 40, 40, 40, 40, 40, 40), unclear},
		"a doubling long overdue":    {curveOf(2, 10, 20, 20, 40, 40, 40, 40, 40, 40, 40, 40, 40), level},
		"a low start, then noise":    {curveOf(52, 65, 64, 63, 62, 63, 64, 65, 65, 61, 62, 63), level},
		"a flat line":                {curveOf(9, 9, 9, 9, 9, 9), level},
		"a warm-up":                  {curveOf(10, 20, 32, 32, 32, 32, 32, 32, 32, 32, 32, 32), level},
		"a long warm-up":             {curveOf(4, 8, 12, 16, 20, 24, 28, 32, 32, 32, 32, 32), level},
		"a warm-up that just ended":  {curveOf(4, 8, 12, 16, 20, 24, 28, 32, 36, 40, 40, 40), unclear},
		"a cache that slows":         {curveOf(0, 22, 39, 53, 63, 71, 78, 83, 86, 89, 92, 94), unclear},
		"a burst that drains":        {curveOf(2, 2, 20, 40, 60, 40, 20, 2, 2, 2), level},
		"one late step":              {curveOf(5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 40, 40), unclear},
		"one early step":             {curveOf(5, 5, 40, 40, 40, 40, 40, 40, 40, 40, 40, 40), level},
		"a step, and a ripple later": {curveOf(5, 40, 40, 40, 40, 40, 40, 40, 40, 40, 41, 41), level},
		"a sawtooth":                 {curveOf(0, 4, 8, 12, 0, 4, 8, 12, 0, 4, 8, 12), level},
		"a slow sawtooth":            {curveOf(30, 35, 0, 5, 10, 15, 20, 25, 30, 35, 40, 45), unclear},
		"two snapshots":              {curveOf(5, 50), brief},
		"three that level off":       {curveOf(5, 50, 50), unclear},
		"a rise under the least":     {curveOf(1, 1.1, 1.2, 1.3, 1.4, 1.5), level},
	} {
		if got := test.curve.judge(mib); got.grade != test.want {
			t.Errorf("%s: grade %d (%s), want %d", name, got.grade, got.remark, test.want)
		}
	}
}

func TestNoiseIsRarelyALeak(t *testing.T) {
	const trials = 5000
	for name, test := range map[string]struct {
		n, mostAlarms int
		signal        func(r *rand.Rand) func(float64) float64
	}{
		"white noise": {12, 2, func(r *rand.Rand) func(float64) float64 {
			return func(float64) float64 { return 50 + 10*r.NormFloat64() }
		}},
		"a sawtooth of any short period": {12, 10, func(r *rand.Rand) func(float64) float64 {
			period, phase := 0.2+4*r.Float64(), r.Float64()
			return func(at float64) float64 { return 50 * math.Mod(at/period+phase, 1) }
		}},
		"a sawtooth in a long series": {200, 0, func(r *rand.Rand) func(float64) float64 {
			period, phase := 1.2+30*r.Float64(), r.Float64()
			return func(at float64) float64 { return 50 * math.Mod(at/period+phase, 1) }
		}},
		"a warm-up, then a noisy plateau": {12, trials / 500, func(r *rand.Rand) func(float64) float64 {
			fillSeconds := 1.5 + 3.5*r.Float64()
			return func(at float64) float64 { return 50*min(at/fillSeconds, 1) + r.NormFloat64() }
		}},
		// A walk with no drift does climb at times, and nothing in the window says otherwise.
		"a random walk": {12, trials / 25, func(r *rand.Rand) func(float64) float64 {
			level := 100.0
			return func(float64) float64 { level += 3 * r.NormFloat64(); return level }
		}},
	} {
		r, alarms := rand.New(rand.NewPCG(1, 2)), 0
		for range trials {
			if sample(r, test.n, test.signal(r)).judge(mib).grade >= rising {
				alarms++
			}
		}
		t.Logf("%s: %d alarms in %d", name, alarms, trials)
		if alarms > test.mostAlarms {
			t.Errorf("%s: %d false alarms in %d, want at most %d", name, alarms, trials, test.mostAlarms)
		}
	}
}

func TestLeaksAreFoundThroughNoise(t *testing.T) {
	const trials = 2000
	for name, test := range map[string]struct {
		n      int
		signal func(r *rand.Rand) func(float64) float64
	}{
		"a noisy ramp": {12, func(r *rand.Rand) func(float64) float64 {
			return func(at float64) float64 { return 4*at + 1.5*r.NormFloat64() }
		}},
		"a doubling buffer": {12, func(r *rand.Rand) func(float64) float64 {
			rate := 3 + 5*r.Float64()
			return func(at float64) float64 { return math.Exp2(math.Ceil(math.Log2(rate * at))) }
		}},
		"a slow leak under a large sawtooth": {200, func(r *rand.Rand) func(float64) float64 {
			period := 1.2 + 3*r.Float64()
			return func(at float64) float64 { return 0.3*at + 50*math.Mod(at/period, 1) }
		}},
	} {
		r, misses := rand.New(rand.NewPCG(3, 4)), 0
		for range trials {
			if sample(r, test.n, test.signal(r)).judge(mib).grade < rising {
				misses++
			}
		}
		t.Logf("%s: %d misses in %d", name, misses, trials)
		if misses > trials/50 {
			t.Errorf("%s: missed %d times in %d", name, misses, trials)
		}
	}
}

func TestALateLeaksRateIsNotDilutedByItsQuietStart(t *testing.T) {
	if got := curveOf(5, 5, 5, 5, 5, 5, 8, 11, 14, 17).perSecond(); got != 3*mib {
		t.Errorf("rate %.0f, want %d", got, 3*mib)
	}
}
