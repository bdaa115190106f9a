package steer

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// swept returns a cache that fills until its janitor is first due, and stays level from then on.
func swept(dueSecond int) func(second int) *snapshot.Snapshot {
	return func(second int) *snapshot.Snapshot {
		s := withCache(second, 1000*int64(min(second, dueSecond)))
		due := time.Duration(dueSecond-second%dueSecond) * time.Second
		alarm := &snapshot.Alarm{Due: due, LastDue: due, Period: time.Duration(dueSecond) * time.Second}
		s.Graph.Schedules = []snapshot.Schedule{{
			Focus:    snapshot.Focus{Path: []snapshot.Step{s.Graph.Holders[0].Step}},
			Sweepers: []snapshot.Sweeper{{Sleepers: snapshot.Sleepers{Function: "main.tidy", Count: 1, Alarm: alarm}, Remover: "main.tidy"}},
		}}
		return s
	}
}

func TestACaptureStaysOnlyForWhatTimeCanSettle(t *testing.T) {
	const count = capture.DefaultCount
	level := func(second int) *snapshot.Snapshot { return withCache(second, 1000) }
	leaking := func(second int) *snapshot.Snapshot { return withCache(second, 1000*int64(second)) }
	slowing := func(second int) *snapshot.Snapshot { return withCache(second, int64(1e5*math.Log(float64(second)))) }
	lately := func(second int) *snapshot.Snapshot { return withCache(second, 10_000+int64(3*second)) }
	for name, test := range map[string]struct {
		take        func(second int) *snapshot.Snapshot
		maxTime     time.Duration
		least, most int
		want        analyze.Verdict
	}{
		"nothing grows":               {level, time.Minute, count, count, analyze.NoLeak},
		"a leak with nothing to come": {leaking, time.Minute, count, count, analyze.Leak},
		"its code is yet to be read":  {lately, time.Minute, count + 1, count + 8, analyze.Leak},
		"a janitor is due":            {swept(20), 2 * time.Minute, 21, 60, analyze.NoLeak},
		"the time is up first":        {slowing, 20 * time.Second, 20, 21, analyze.Inconclusive},
		"it is due too late":          {swept(55), time.Minute, count, count, analyze.Inconclusive},
		"the count was given":         {swept(20), 0, count, count, analyze.Inconclusive},
	} {
		guide, p := New(analyze.Options{}), capture.Progress{Total: count}
		guide.MaxTime = test.maxTime
		for plan := (capture.Plan{GoOn: true}); plan.GoOn && p.Done <= test.most; {
			p.Done++
			s := test.take(p.Done)
			s.Graph.Focus = plan.Detail.Focus
			p.Snapshots = append(p.Snapshots, s)
			plan = guide.Next(p)
			if isExtra := plan.GoOn && p.Done >= count; isExtra != strings.Contains(plan.Awaiting, "main.") {
				t.Errorf("%s: after %d snapshots it waits for %q", name, p.Done, plan.Awaiting)
			}
		}
		if r := guide.Judge(p.Snapshots); p.Done < test.least || p.Done > test.most || r.Verdict != test.want {
			t.Errorf("%s: %d snapshots, and %s: %s", name, p.Done, r.Verdict, r.Summary)
		}
	}
}

func TestAPacedCaptureEndsWithAGraph(t *testing.T) {
	const count, graphEvery = capture.DefaultCount, 20
	for name, test := range map[string]struct {
		perSecond int64
		maxTime   time.Duration
		want      int
	}{
		"nothing grows":            {0, time.Minute, 1 + graphEvery},
		"it may not wait":          {1000, 0, 1 + graphEvery},
		"a suspect needs six":      {1000, 3 * time.Minute, 1 + 5*graphEvery},
		"the next is due too late": {0, 15 * time.Second, count},
	} {
		guide, p := New(analyze.Options{}), capture.Progress{Total: count}
		guide.MaxTime = test.maxTime
		for plan := (capture.Plan{GoOn: true}); plan.GoOn && p.Done <= test.want; p.Awaiting = plan.Awaiting {
			s := withCache(p.Done+1, 1000+test.perSecond*int64(p.Done))
			s.Graph.Focus = plan.Detail.Focus
			if p.Done%graphEvery != 0 {
				s.Graph, s.Light = nil, true
			}
			p.GraphIn = time.Duration(graphEvery-p.Done%graphEvery) * time.Second
			p.Done, p.Snapshots = p.Done+1, append(p.Snapshots, s)
			plan = guide.Next(p)
		}
		if p.Done != test.want {
			t.Errorf("%s: %d snapshots, want %d", name, p.Done, test.want)
		}
	}
}
