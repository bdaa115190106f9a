package analyze

import (
	"testing"

	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

// paced is a capture with a graph at each end, and light snapshots between. If isPolled, the last
// graph has the field's lengths at those.
func paced(isPolled bool, members func(step int64) int64) []*snapshot.Snapshot {
	all := snapshots(12, func(s *snapshot.Snapshot, step int64) {
		if s.Light = step != 1 && step != 12; !s.Light {
			s.Graph = app(container("main.a.x", snapshot.ShapeSlice, "func()", members(step)))
		}
	})
	last := all[11].Graph
	for i, s := range all[1:11] {
		last.PollTimes = append(last.PollTimes, s.Time)
		for _, row := range last.Fields {
			if isPolled && row.Shape != nil {
				row.Polled = append(row.Polled, members(int64(i+2)))
			}
		}
	}
	return all
}

func TestPolledLengthsTellALeakFromASwingWithTheSameEnds(t *testing.T) {
	steady := func(step int64) int64 { return 1000 + 20*step }
	swinging := func(step int64) int64 {
		return steady(step) + []int64{0, 0, 300, -250, 150, -300, 250, -150, 200, -350, 100, -200, 0}[step]
	}
	expect(t, paced(true, steady), "retained-listener main.a.x")
	expect(t, paced(true, swinging), "")
	if r := Analyze(paced(false, steady), Options{}); r.Verdict != Inconclusive || plumbing.Of(r).Awaits == nil {
		t.Errorf("without polls: %s", r.Summary)
	}
}

func TestWhatCreepsBetweenFewGraphsIsWaitedFor(t *testing.T) {
	for gain, waits := range map[int64]bool{0: false, 1: true} {
		r := expect(t, paced(false, func(step int64) int64 { return 1000 + gain*step }), "")
		if got := plumbing.Of(r).Awaits != nil; got != waits {
			t.Errorf("gaining %d a second: waits is %v", gain, got)
		}
	}
}

func TestAPoolThatGainedBetweenTwoGraphsIsWaitedForAndSetsTheFloor(t *testing.T) {
	all := snapshots(12, func(s *snapshot.Snapshot, step int64) {
		if s.Light = step != 1 && step != 12; !s.Light {
			s.Graph = app(container("main.a.x", snapshot.ShapePool, "main.item", 100*step))
		}
	})
	if plumbing.Of(expect(t, all, "")).Awaits == nil {
		t.Error("the capture would end")
	}
	r, first, last := Analyze(all, Options{}), all[0], all[11]
	rate := float64(last.Graph.ReachableBytes-first.Graph.ReachableBytes) / last.Time.Sub(first.Time).Seconds()
	if float64(r.DetectionFloorBytesPerSecond) < 0.9*rate {
		t.Errorf("the pool gained %.0f bytes a second, but the report says: %s", rate, r.Summary)
	}
}
