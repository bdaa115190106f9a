package capture

import (
	"slices"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/restart"
)

var epoch = time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC)

func TestTimesAreJitteredWithoutDrifting(t *testing.T) {
	s := newSchedule(epoch, time.Second, 1)
	var offsets []time.Duration
	now := epoch
	for i := 1; i <= 200; i++ {
		now = s.next(now)
		offsets = append(offsets, now.Sub(epoch)-time.Duration(i)*time.Second)
	}
	const most, nearly = 200 * time.Millisecond, 150 * time.Millisecond
	if low, high := slices.Min(offsets), slices.Max(offsets); low < -most || low > -nearly || high < nearly || high > most {
		t.Errorf("offsets from the grid run from %v to %v", low, high)
	}
}

func TestAnOverrunIsNotMadeUpWithABurst(t *testing.T) {
	s := newSchedule(epoch, time.Second, 1)
	late := epoch.Add(10 * time.Second)
	first := s.next(late)
	if second := s.next(first); first.Before(late) || second.Sub(first) < 600*time.Millisecond {
		t.Errorf("after an overrun to 10 s, snapshots come at %v and %v", first.Sub(epoch), second.Sub(epoch))
	}
}

// A simulation runs a policy against a fake clock.
type simulation struct {
	profiles, graphs        bool
	graphCost, pollCost     time.Duration
	limitBytes, mappedBytes int64
	usedBytes               func(elapsed time.Duration) int64
}

func (s simulation) run(length time.Duration) (snapshots []step, polls int) {
	p := newPolicy(newSchedule(epoch, time.Minute, 1), s.profiles, s.graphs, graphPatience)
	var graphEnds time.Time
	for now := epoch; now.Sub(epoch) < length; {
		next := p.next(now)
		if !graphEnds.IsZero() && !graphEnds.After(next.at) {
			now, graphEnds = latest(now, graphEnds), time.Time{}
			p.graphed(now, s.graphCost, now)
			continue
		}
		m := snapshot.Memory{RSSBytes: 100 << 20, LimitBytes: s.limitBytes}
		if s.usedBytes != nil {
			m.RSSBytes = s.usedBytes(next.at.Sub(epoch))
		}
		if s.mappedBytes > 0 {
			m.RSSBytes, m.AnonRSSBytes, m.ChargedBytes = m.RSSBytes+s.mappedBytes, m.RSSBytes, m.RSSBytes
		}
		if next.reason == "" {
			now, polls = next.at.Add(s.pollCost), polls+1
			p.polled(now, s.pollCost, m)
			continue
		}
		cost := 50 * time.Millisecond
		if next.graph {
			graphEnds = next.at.Add(cost + s.graphCost)
		}
		now, snapshots = next.at.Add(cost), append(snapshots, next)
		p.took(now, next, cost, m)
	}
	return snapshots, polls
}

func stepsWhere(steps []step, keep func(step) bool) []step {
	return slices.DeleteFunc(slices.Clone(steps), func(s step) bool { return !keep(s) })
}

func triggered(s step) bool { return s.reason != Scheduled }
func withGraph(s step) bool { return s.graph }

func TestASteadyProcessIsPolledBetweenScheduledSnapshots(t *testing.T) {
	snapshots, polls := simulation{profiles: true}.run(time.Hour)
	if n := len(snapshots); n < 60 || n > 61 || polls < 1700 || polls > 1800 {
		t.Errorf("%d snapshots and %d polls in an hour", n, polls)
	}
	if slices.ContainsFunc(snapshots, triggered) || slices.ContainsFunc(snapshots, withGraph) {
		t.Errorf("snapshots %v", snapshots)
	}
}

func TestCostlyPollsAreSpacedOut(t *testing.T) {
	if _, polls := (simulation{profiles: true, pollCost: time.Second}).run(time.Hour); polls > 61 {
		t.Errorf("%d polls of a second each in an hour", polls)
	}
}

func TestAJumpIsCapturedAtTheNextPoll(t *testing.T) {
	const jumpAt = 80 * time.Second
	snapshots, _ := simulation{profiles: true, usedBytes: func(elapsed time.Duration) int64 {
		if elapsed < jumpAt {
			return 100 << 20
		}
		return 130 << 20
	}}.run(time.Hour)
	jumps := stepsWhere(snapshots, triggered)
	if len(jumps) != 1 || jumps[0].reason != Jumped || jumps[0].at.Sub(epoch.Add(jumpAt)).Abs() > pollEvery {
		t.Errorf("triggered %v", jumps)
	}
}

func TestASawtoothOrASmallHeapDoesNotKeepTriggering(t *testing.T) {
	for megabytes, most := range map[int64]int{4: 0, 200: 3} {
		snapshots, _ := simulation{profiles: true, usedBytes: func(elapsed time.Duration) int64 {
			return megabytes<<20 + megabytes<<20*(int64(elapsed.Seconds())%17)/17
		}}.run(time.Hour)
		if jumps := stepsWhere(snapshots, triggered); len(jumps) > most {
			t.Errorf("a sawtooth of %d MiB triggered %d times", megabytes, len(jumps))
		}
	}
}

func TestNearTheLimitEachAlarmRingsOnceAndGraphsStop(t *testing.T) {
	used := func(elapsed time.Duration) int64 { return min(700+int64(elapsed.Seconds())*10/23, 990) << 20 }
	snapshots, _ := simulation{profiles: true, graphs: true, limitBytes: 1000 << 20, usedBytes: used}.run(time.Hour)
	for _, alarm := range limitAlarms {
		i := slices.IndexFunc(snapshots, func(s step) bool { return float64(used(s.at.Sub(epoch))>>20) >= 1000*alarm })
		if got := used(snapshots[i].at.Sub(epoch)) >> 20; float64(got) > 1000*alarm+2 {
			t.Errorf("the first snapshot past %v of the limit came at %d MiB", alarm, got)
		}
	}
	if alarms := stepsWhere(snapshots, triggered); len(alarms) > len(limitAlarms) || alarms[0].reason != NearLimit {
		t.Errorf("alarms %v", alarms)
	}
	for _, s := range snapshots {
		if megabytes := used(s.at.Sub(epoch)) >> 20; s.graph && megabytes > 901 || !s.graph && megabytes < 900 {
			t.Errorf("graph is %v at %d MiB", s.graph, megabytes)
		}
	}
}

func TestGraphsUseATwoHundredthOfTheTime(t *testing.T) {
	for _, profiles := range []bool{true, false} {
		snapshots, _ := simulation{profiles: profiles, graphs: true, graphCost: 1500 * time.Millisecond}.run(10 * time.Hour)
		graphs := len(stepsWhere(snapshots, withGraph))
		if share := float64(graphs) * 1.5 / 36000; share < 0.004 || share > 0.0051 {
			t.Errorf("graphs take %.4f of the time", share)
		}
		if profiles && len(snapshots) < 590 || !profiles && len(snapshots) != graphs {
			t.Errorf("with profiles %v: %d snapshots, %d of them graphs", profiles, len(snapshots), graphs)
		}
	}
}

func TestMappedFilesRingNoAlarmAndStopNoGraph(t *testing.T) {
	snapshots, _ := simulation{profiles: true, graphs: true, limitBytes: 1000 << 20, mappedBytes: 890 << 20}.run(time.Hour)
	if len(stepsWhere(snapshots, withGraph)) != len(snapshots) || slices.ContainsFunc(snapshots, triggered) {
		t.Errorf("snapshots %v", snapshots)
	}
}

func TestSlowGraphsKeepNothingWaitingAndAreSoonEnoughToJudgeBy(t *testing.T) {
	for _, cost := range []time.Duration{10 * time.Second, 50 * time.Second, 3 * time.Minute} {
		steps, polls := simulation{profiles: true, graphs: true, graphCost: cost}.run(10 * time.Hour)
		if len(steps) < 599 || polls < 17000 {
			t.Errorf("graphs of %v leave %d snapshots and %d polls", cost, len(steps), polls)
		}
		var snapshots []*snapshot.Snapshot
		for _, step := range steps {
			s := &snapshot.Snapshot{}
			if step.graph {
				s.Graph = &snapshot.Graph{}
			}
			snapshots = append(snapshots, s)
			if elapsed := step.at.Sub(epoch); elapsed > enoughGraphs*(cost+time.Minute) && tooFewGraphs(snapshots, false) != "" {
				t.Fatalf("graphs of %v, after %v: %s", cost, elapsed, tooFewGraphs(snapshots, false))
			}
		}
	}
}

func TestARestartForgetsTheOldLevels(t *testing.T) {
	p := newPolicy(newSchedule(epoch, time.Hour, 1), true, false, graphPatience)
	p.took(epoch, p.next(epoch), 0, snapshot.Memory{RSSBytes: 1 << 30})
	now := epoch.Add(time.Minute)
	p.restarted(now)
	first := p.next(now)
	p.took(now, first, 0, snapshot.Memory{RSSBytes: 20 << 20})
	p.polled(now, 0, snapshot.Memory{RSSBytes: 60 << 20})
	if second := p.next(now); first != (step{at: now, reason: Scheduled}) || second.reason != Jumped {
		t.Errorf("after a restart come %v and %v", first, second)
	}
}

// thinAsTaken thins after each of n snapshots, a minute apart, as a watch does.
func thinAsTaken(n, limit int, adjust func(int, *snapshot.Snapshot)) (kept []*snapshot.Snapshot) {
	h := &history{limit: limit}
	for i := range n {
		s := &snapshot.Snapshot{Time: epoch.Add(time.Duration(i) * time.Minute)}
		adjust(i, s)
		h.add(taken{Snapshot: s})
	}
	return h.snapshots
}

func TestThinningKeepsAnEvenSpreadAndBothEnds(t *testing.T) {
	kept := thinAsTaken(5000, 50, func(int, *snapshot.Snapshot) {})
	if len(kept) != 50 || !kept[0].Time.Equal(epoch) || !kept[50-recentKept].Time.Equal(epoch.Add((5000-recentKept)*time.Minute)) {
		t.Fatalf("kept %d, from %v", len(kept), kept[0].Time)
	}
	for i := 1; i < len(kept); i++ {
		if gap := kept[i].Time.Sub(kept[i-1].Time); gap > 250*time.Minute {
			t.Errorf("a gap of %v, where an even one is 100 minutes", gap)
		}
	}
}

func TestThinningSparesGraphsAndTheLastSnapshotOfAProcess(t *testing.T) {
	kept := thinAsTaken(3000, 50, func(i int, s *snapshot.Snapshot) {
		if s.Target.PID = 1 + i/1777; i%97 == 0 {
			s.Graph = &snapshot.Graph{}
		}
	})
	if !slices.ContainsFunc(kept, func(s *snapshot.Snapshot) bool { return s.Time.Equal(epoch.Add(1776 * time.Minute)) }) {
		t.Error("the snapshot before the death is gone")
	}
	if graphs := slices.DeleteFunc(kept, func(s *snapshot.Snapshot) bool { return s.Graph == nil }); len(graphs) < 28 {
		t.Errorf("%d of 31 graphs are left", len(graphs))
	}
}

func TestThinningLeavesAYoungProcessEnoughForAVerdict(t *testing.T) {
	for limit, want := range map[int]int{50: MinKeep, MinKeep: MinKeep - 2} {
		kept := thinAsTaken(3030, limit, func(i int, s *snapshot.Snapshot) { s.Target.PID = 1 + i/3000 })
		if got := restart.SinceLast(kept); got != want || len(kept) != limit {
			t.Errorf("%d of %d snapshots are of the latest process, want %d of %d", got, len(kept), want, limit)
		}
	}
}

func TestThinningDoesNotTradeGraphsForRSS(t *testing.T) {
	kept := thinAsTaken(3000, 50, func(i int, s *snapshot.Snapshot) {
		if s.GraphFailed = i >= 20; !s.GraphFailed {
			s.Graph = &snapshot.Graph{}
		}
	})
	if graphs := slices.IndexFunc(kept, func(s *snapshot.Snapshot) bool { return s.GraphFailed }); graphs != 20 || len(kept) != 50 {
		t.Errorf("%d of 20 graphs are among the %d kept", graphs, len(kept))
	}
}

func TestACrashLoopCannotOutgrowTheLimit(t *testing.T) {
	if kept := thinAsTaken(500, 20, func(i int, s *snapshot.Snapshot) { s.Target.PID = 1 + i }); len(kept) != 20 {
		t.Errorf("kept %d", len(kept))
	}
}
