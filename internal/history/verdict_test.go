package history_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/history"
	"github.com/leakhunt/leakhunt/internal/history/fleet"
	"github.com/leakhunt/leakhunt/internal/history/fleet/fleettest"
)

func fleetOf(since time.Duration, services ...fleettest.Service) *fleet.Fleet {
	var processes []*fleettest.Process
	random := rand.New(rand.NewPCG(3, 3))
	for _, s := range services {
		processes = append(processes, s.Simulate(random, historyEnd, since, time.Minute)...)
	}
	return reduce(processes, historyEnd, since, 20*time.Minute)
}

func TestHistoryClaimsNoMoreThanItSaw(t *testing.T) {
	healthy, leaking := fleettest.Service{Base: 200}, fleettest.Service{Base: 200, HeapLeak: 5}
	keep := func(quantities ...fleet.Quantity) func(*fleet.Fleet) {
		return func(f *fleet.Fleet) {
			for q := range fleet.Quantities {
				if !slices.Contains(quantities, q) {
					f.Instances[0].Curves[q] = nil
				}
			}
		}
	}
	asGiven := func(*fleet.Fleet) {}
	for _, c := range []struct {
		name    string
		service fleettest.Service
		since   time.Duration
		change  func(*fleet.Fleet)
		verdict analyze.Verdict
		says    string
	}{
		{"a healthy week", healthy, week, asGiven, analyze.NoLeak, "nothing grows faster than"},
		{"no match", healthy, week, func(f *fleet.Fleet) { f.Instances = nil }, analyze.Inconclusive, "no memory metric"},
		{"two hours", healthy, 2 * time.Hour, asGiven, analyze.Inconclusive, "no run is long enough"},
		{"half a day", fleettest.Service{Base: 40}, day / 2, asGiven, analyze.Inconclusive, "could hide a leak"},
		{"a partial reply", healthy, week, func(f *fleet.Fleet) { f.Partial = true }, analyze.Inconclusive, "left data out"},
		{"only goroutines", healthy, week, keep(fleet.Goroutines), analyze.Inconclusive, "no metric of its memory"},
		{"only the heap", healthy, week, keep(fleet.Heap), analyze.NoLeak, "native memory was not measured"},
		{"a metric that was dropped", healthy, week, func(f *fleet.Fleet) {
			f.Instances[0].Curves[fleet.Heap] = f.Instances[0].Curves[fleet.Heap][:200]
		}, analyze.Inconclusive, "too little of the heap"},
		{"a crash loop", fleettest.Service{Base: 200, HeapLeak: 300, Limit: 1000}, week, asGiven, analyze.Inconclusive, "no run is long enough"},
		{"an afternoon's climb", fleettest.Service{Base: 200, HeapLeak: 40}, 10 * time.Hour, asGiven, analyze.Inconclusive, "daily cycle"},
		{"a day's climb", leaking, day, asGiven, analyze.Leak, "the heap keeps growing"},
		{"a leak since this morning", fleettest.Service{Base: 200, HeapLeak: 5, LeakAgo: 10 * time.Hour}, week, asGiven, analyze.Inconclusive, "ends higher"},
		{"kills that no metric shows", fleettest.Service{Base: 200, HeapLeak: 20, Limit: 1000}, week, func(f *fleet.Fleet) {
			f.Instances[0].Restarts, f.Instances[0].RestartsKnown = nil, false
		}, analyze.Inconclusive, ""},
		{"file cache", healthy, week, func(f *fleet.Fleet) {
			f.Instances[0].Curves[fleet.WorkingSet] = fleetOf(week, leaking).Instances[0].Curves[fleet.Resident]
		}, analyze.Inconclusive, "file cache"},
		{"a leak that was fixed mid-week", leaking, week, func(f *fleet.Fleet) {
			const half = 250
			in, fixed := f.Instances[0], fleetOf(week, healthy).Instances[0]
			in.Restarts = fleet.Curve{{Unix: fixed.Curves[fleet.Heap][half].Unix, Value: 1}}
			for q := range fleet.WorkingSet {
				copy(in.Curves[q][half:], fixed.Curves[q][half:])
			}
		}, analyze.NoLeak, "grew until a restart"},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := fleetOf(c.since, c.service)
			c.change(f)
			h := history.Judge(f)
			said := h.Summary
			for _, in := range h.Instances {
				said += "; " + in.Summary
			}
			if h.Verdict != c.verdict || !strings.Contains(said, c.says) {
				t.Errorf("%s: %s", h.Verdict, said)
			}
		})
	}
}

func TestHistoryRanksByTimeToTheLimitAndThenByRate(t *testing.T) {
	h := history.Judge(fleetOf(week,
		fleettest.Service{Name: "healthy", Base: 200},
		fleettest.Service{Name: "slow", Base: 200, HeapLeak: 2},
		fleettest.Service{Name: "fast", Base: 200, HeapLeak: 9},
		fleettest.Service{Name: "near", Base: 200, HeapLeak: 1, Limit: 900},
	))
	var order []string
	for _, in := range h.Instances {
		order = append(order, in.Metrics.Workload)
	}
	if !slices.Equal(order, []string{"near", "fast", "slow", "healthy"}) || h.CommandFor != h.Instances[0].Name {
		t.Errorf("%v, and a command for %s", order, h.CommandFor)
	}
}

func TestAGoroutineLeakThatJustRestartedStillHasATimeToItsLimit(t *testing.T) {
	const life, since = 80 * time.Hour, 84 * time.Hour // resident memory gains 8 MiB/h, from 230
	f := fleetOf(life, fleettest.Service{Base: 100, GoroutineLeak: 200, Limit: 1000})
	next := fleetOf(since-life, fleettest.Service{Base: 100, GoroutineLeak: 200}).Instances[0]
	in := f.Instances[0]
	for q := range in.Curves {
		for i := range in.Curves[q] {
			in.Curves[q][i].Unix -= int64((since - life + f.Step).Seconds())
		}
		in.Curves[q] = append(in.Curves[q], next.Curves[q]...)
	}
	in.Restarts = fleet.Curve{{Unix: next.Curves[fleet.Heap][0].Unix, Value: 1}}
	got := history.Judge(f).Instances[0]
	if hours := got.SecondsToLimit / 3600; got.Kind != analyze.GoroutineLeak || hours < 75 || hours > 105 {
		t.Errorf("%s %s, with %d hours to the limit; want about 90", got.Verdict, got.Kind, hours)
	}
}

// Gaps, bunched points and restarts can fall anywhere.
func TestHistorySurvivesAnyGaps(t *testing.T) {
	whole := fleetOf(week, fleettest.Service{Base: 200, Daily: 100, HeapLeak: 5})
	for seed := range uint64(300) {
		d := dice{rand.New(rand.NewPCG(seed, 2))}
		f, in := *whole, *whole.Instances[0]
		f.Instances = []*fleet.Instance{&in}
		for q, c := range in.Curves {
			seen, flip := true, d.between(0.005, 0.9)
			in.Curves[q] = slices.DeleteFunc(slices.Clone(c), func(p fleet.Point) bool {
				if q == 0 && d.Float64() < float64(seed%3)/100 {
					in.Restarts = append(in.Restarts, fleet.Point{Unix: p.Unix, Value: 1})
				}
				seen = seen != (d.Float64() < flip) && d.Float64() > float64(seed%4)/4
				return !seen
			})
		}
		if h := history.Judge(&f); h.Verdict == analyze.NoLeak && len(in.Restarts) == 0 {
			t.Errorf("seed %d: %s", seed, h.Summary)
		}
	}
}
