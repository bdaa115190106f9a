package history_test

import (
	"flag"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/history"
	"github.com/leakhunt/leakhunt/internal/history/fleet"
	"github.com/leakhunt/leakhunt/internal/history/fleet/fleettest"
)

const (
	day  = 24 * time.Hour
	week = 7 * day
)

var historySeeds = flag.Int("history-seeds", 40, "how many made-up weeks of each shape to judge")

var historyEnd = time.Date(2026, 3, 9, 12, 0, 0, 0, time.UTC)

type dice struct{ *rand.Rand }

// between is even on a scale of ratios.
func (d dice) between(low, high float64) float64 { return low * math.Pow(high/low, d.Float64()) }

func (d dice) hours(low, high float64) time.Duration {
	return time.Duration(d.between(low, high) * float64(time.Hour))
}

// A trait changes a service, by amounts that vary with the seed.
type trait func(*fleettest.Service, dice)

func daily(s *fleettest.Service, d dice) {
	s.Daily, s.Weekend = s.Base*d.between(0.2, 1.5), 0.6*d.Float64()
}
func warmUp(s *fleettest.Service, d dice) {
	s.WarmUp, s.WarmUpTime = s.Base*d.between(0.3, 3), d.hours(0.2, 3)
}
func slowWarmUp(s *fleettest.Service, d dice) {
	s.WarmUp, s.WarmUpTime = s.Base*d.between(0.3, 3), d.hours(6, 36)
}
func flush(s *fleettest.Service, d dice) {
	s.Flush, s.FlushEvery = s.Base*d.between(0.3, 3), 2*time.Hour
}
func slowFlush(s *fleettest.Service, d dice) {
	s.Flush, s.FlushEvery = s.Base*d.between(0.3, 3), d.hours(1, 24)
}
func stepUp(s *fleettest.Service, d dice) {
	s.Step, s.StepAgo = s.Base*d.between(0.2, 1), d.hours(12, 150)
}
func wanders(s *fleettest.Service, _ dice)       { s.Wander = s.Base / 10 }
func restarts(s *fleettest.Service, d dice)      { s.Life = d.hours(6, 72) }
func rollouts(s *fleettest.Service, d dice)      { s.Life, s.Rollouts = d.hours(12, 72), true }
func heapLeak(s *fleettest.Service, d dice)      { s.HeapLeak = s.Base * d.between(0.1, 2) / 24 }
func slowLeak(s *fleettest.Service, d dice)      { s.HeapLeak = s.Base * d.between(0.03, 0.1) / 24 }
func fastLeak(s *fleettest.Service, d dice)      { s.HeapLeak = s.Base * d.between(1, 4) / 24 }
func nativeLeak(s *fleettest.Service, d dice)    { s.NativeLeak = s.Base * d.between(0.2, 2) / 24 }
func goroutineLeak(s *fleettest.Service, d dice) { s.GoroutineLeak = d.between(2, 200) }
func midWeek(s *fleettest.Service, d dice)       { s.LeakAgo = d.hours(60, 110) }
func sinceYesterday(s *fleettest.Service, d dice) {
	s.HeapLeak, s.LeakAgo = s.Base*d.between(0.5, 2)/24, d.hours(26, 34)
}
func surge(s *fleettest.Service, d dice) {
	s.LeakAgo = d.hours(1, 4)
	s.HeapLeak = s.Base * d.between(1.5, 4) / s.LeakAgo.Hours()
}
func followsLoad(s *fleettest.Service, _ dice) { s.FollowsLoad = true }
func killed(s *fleettest.Service, d dice) {
	s.HeapLeak, s.Limit = 2*s.Base/d.hours(3, 72).Hours(), 2.06*(3*s.Base+s.Daily)+30
}

func simulate(seed uint64, traits ...trait) (*fleettest.Service, *fleet.Fleet) {
	d := dice{rand.New(rand.NewPCG(seed, 1))}
	s := &fleettest.Service{Name: "api", Base: d.between(40, 2000)}
	s.Wander = s.Base * d.between(0.005, 0.03)
	for _, change := range traits {
		change(s, d)
	}
	return s, reduce(s.Simulate(d.Rand, historyEnd, week, 2*time.Minute), historyEnd, week, 20*time.Minute)
}

// TestHistoryErrorRates prints the table of docs/history.md under -v. Each seed is
// one replica's week, with every pod that a rollout gives it.
func TestHistoryErrorRates(t *testing.T) {
	seeds := *historySeeds
	if testing.Short() {
		seeds = 5
	}
	const healthy = analyze.Kind("")
	for _, c := range []struct {
		name   string
		kind   analyze.Kind
		traits []trait
		// decided is the least share that must get the right verdict. The others may be inconclusive.
		decided float64
	}{
		{"sawtooth", healthy, nil, 0.9},
		{"daily cycle", healthy, []trait{daily}, 0.8},
		{"warm-up", healthy, []trait{warmUp}, 0.9},
		{"slow warm-up", healthy, []trait{slowWarmUp}, 0.85},
		{"two-hour flush", healthy, []trait{flush}, 0.9},
		{"flush of 1 to 24 h", healthy, []trait{slowFlush}, 0.85},
		{"cycle, warm-up and flush", healthy, []trait{daily, warmUp, flush}, 0.8},
		{"one step", healthy, []trait{stepUp}, 0.2},
		{"wandering level", healthy, []trait{wanders}, 0.75},
		{"restarts, warm-up", healthy, []trait{restarts, warmUp}, 0.2},
		{"restarts, cycle, warm-up", healthy, []trait{restarts, daily, warmUp}, 0.1},
		{"rollouts, cycle, warm-up", healthy, []trait{rollouts, daily, warmUp}, 0.1},
		{"heap leak", analyze.HeapGrowth, []trait{heapLeak}, 0.95},
		{"slow leak", analyze.HeapGrowth, []trait{slowLeak}, 0.7},
		{"leak, cycle, warm-up, flush", analyze.HeapGrowth, []trait{heapLeak, daily, warmUp, flush}, 0.85},
		{"leak that follows load", analyze.HeapGrowth, []trait{heapLeak, daily, followsLoad}, 0.9},
		{"leak from mid-week", analyze.HeapGrowth, []trait{heapLeak, midWeek, warmUp}, 0.85},
		{"leak from mid-week, cycle", analyze.HeapGrowth, []trait{heapLeak, midWeek, daily}, 0.6},
		{"leak since yesterday", analyze.HeapGrowth, []trait{sinceYesterday}, 0.6},
		{"leak since yesterday, cycle", analyze.HeapGrowth, []trait{sinceYesterday, daily}, 0.3},
		{"surge in the last hours", analyze.HeapGrowth, []trait{surge}, 0},
		{"killed at its limit", analyze.HeapGrowth, []trait{killed}, 0.95},
		{"killed, cycle", analyze.HeapGrowth, []trait{daily, killed}, 0.7},
		{"leak, rollouts", analyze.HeapGrowth, []trait{fastLeak, rollouts, warmUp}, 0.85},
		{"leak, rollouts, cycle", analyze.HeapGrowth, []trait{fastLeak, rollouts, daily}, 0.6},
		{"goroutine leak", analyze.GoroutineLeak, []trait{goroutineLeak, daily}, 0.85},
		{"native leak", analyze.NativeGrowth, []trait{nativeLeak, daily}, 0.8},
	} {
		t.Run(c.name, func(t *testing.T) {
			verdicts, wrongKinds := map[analyze.Verdict]int{}, 0
			for seed := range seeds {
				_, f := simulate(uint64(seed), c.traits...)
				h := history.Judge(f)
				verdicts[h.Verdict]++
				if kind := h.Instances[0].Kind; kind != "" && kind != c.kind {
					wrongKinds++
				}
			}
			right, wrong := verdicts[analyze.Leak], verdicts[analyze.NoLeak]
			if c.kind == healthy {
				right, wrong, wrongKinds = wrong, right, 0
			}
			t.Logf("| %s | %d | %d | %d | %d |", c.name, right, verdicts[analyze.Inconclusive], wrong, wrongKinds)
			if wrong+wrongKinds > max(seeds/100, 1) || !testing.Short() && float64(right) < c.decided*float64(seeds) {
				t.Errorf("of %d: %d right, %d wrong, %d of the wrong kind", seeds, right, wrong, wrongKinds)
			}
		})
	}
}
