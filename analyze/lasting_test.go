package analyze

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

// gaining is a default capture of a 40 MiB heap in which main.a.x gains members of 10 KiB.
func gaining(members int64, window, age time.Duration) []*snapshot.Snapshot {
	return snapshots(12, func(s *snapshot.Snapshot, step int64) {
		s.Time, s.OpenEnded = epoch.Add(window*time.Duration(step-1)/11), true
		s.Target.StartTime = epoch.Add(window - age)
		s.Graph = app(container("main.a.x", snapshot.ShapeMap, "main.item", 1+members*step/12), holder("main.b.table", 1, 40*mib))
	})
}

func TestGrowthMustLast(t *testing.T) {
	const small, large, brief, old = 36, 360, 30 * time.Second, 24 * time.Hour
	for name, c := range map[string]struct {
		members     int64
		window, age time.Duration
		want        Verdict
		waits       bool
		says        string
	}{
		"large, in a young process": {large, brief, time.Minute, Leak, true, "at 60 s old, the process may be warming up"},
		"large, in an old one":      {large, brief, old, Leak, false, "likely"},
		"small and brief":           {small, brief, old, Inconclusive, true, "main.a.x grew"},
		"small and lasting":         {small, 3 * time.Minute, old, Leak, false, "likely"},
		"small, over a day":         {small, old, old, NoLeak, false, "under 977 KiB/h"},
	} {
		all := gaining(c.members, c.window, c.age)
		for _, s := range all {
			s.Graph.Focus = []snapshot.Focus{focusOn(holder("main.a.x", 1, 0))}
		}
		r := Analyze(all, Options{})
		if r.Verdict != c.want || (plumbing.Of(r).Awaits != nil) != c.waits || !strings.Contains(r.Summary, c.says) {
			t.Errorf("%s: %s, %q, awaits %v", name, r.Verdict, r.Summary, plumbing.Of(r).Awaits)
		}
	}
}

func TestANearLimitEndsTheWaitForWarmUp(t *testing.T) {
	for limitBytes, waits := range map[int64]bool{50 * mib: false, 500 * mib: true} {
		var options Options
		plumbing.Of(&options).LimitBytes = limitBytes
		r := Analyze(gaining(360, 30*time.Second, time.Minute), options)
		isWaiting := len(plumbing.Of(r).Awaits) > 0 && strings.Contains(plumbing.Of(r).Awaits[0].What, "2.5 min old")
		if r.Verdict != Leak || r.LimitBytes != limitBytes || r.SecondsToLimit == 0 || isWaiting != waits {
			t.Errorf("limit %d: %q, awaits %v", limitBytes, r.Summary, plumbing.Of(r).Awaits)
		}
	}
}

func TestAFloorMustBeWorthSomething(t *testing.T) {
	profiles := snapshots(2, func(s *snapshot.Snapshot, _ int64) { s.Heap = heapOf(site("main.f", 8*mib)) })
	if r := Analyze(profiles, Options{}); r.Verdict != Inconclusive || !hasNote(r, "detection-floor") {
		t.Errorf("two profiles a second apart: %s, %q", r.Verdict, r.Summary)
	}
	for rate, want := range map[float64]Verdict{100 * mib / 3600.0: NoLeak, 5 * mib / 3600.0: Inconclusive} {
		var options Options
		plumbing.Of(&options).DetectBytesPerSecond = rate
		r := Analyze(gaining(0, 30*time.Second, time.Hour), options)
		if r.Verdict != want || (plumbing.Of(r).FloorTakes > 30*time.Second) != (want == Inconclusive) {
			t.Errorf("to detect %.0f B/s: %s, %q, takes %v", rate, r.Verdict, r.Summary, plumbing.Of(r).FloorTakes)
		}
	}
}

func TestAFieldThatSetsTheFloorIsNamed(t *testing.T) {
	r := Analyze(snapshots(12, func(s *snapshot.Snapshot, step int64) {
		members := 5000 + int64(1500*math.Cos(2*float64(step)))
		s.Graph = app(container("main.a.x", snapshot.ShapeMap, "main.item", members), holder("main.b.table", 1, 40*mib))
	}), Options{})
	if r.Verdict != Inconclusive || !strings.Contains(r.Summary, "under 61 MiB/h would not show, or under") ||
		!strings.HasSuffix(r.Summary, "GiB/h in main.a.x, which swings") || r.DetectionFloorBytesPerSecond < 1<<30/3600 {
		t.Errorf("%s, %q, floor %d", r.Verdict, r.Summary, r.DetectionFloorBytesPerSecond)
	}
}
