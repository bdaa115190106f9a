package analyze

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const indexField = "main.shop.index"

// asPID makes the snapshots those of a process that was first read some seconds after the epoch.
func asPID(pid int, late time.Duration) change {
	return func(s *snapshot.Snapshot, _ int64) {
		s.Time = s.Time.Add(late * time.Second)
		s.Target.PID, s.Target.StartTime = pid, epoch.Add((late-1)*time.Second)
	}
}

func endedAfter(n int, all []*snapshot.Snapshot) []*snapshot.Snapshot {
	all[n-1].CutShort = true
	return all[:n]
}

func commandOf(first []*snapshot.Snapshot, others ...[]*snapshot.Snapshot) []*snapshot.Snapshot {
	first[len(first)-1].Others = others
	return first
}

func TestACommandIsClearedOnlyIfEachOfItsProcessesIs(t *testing.T) {
	run := func(pid int, late time.Duration, gain int64) []*snapshot.Snapshot {
		return runOf(indexField, gain, asPID(pid, late))
	}
	unread := run(1, 0, 0)
	unread[len(unread)-1].WorkersUnseen = true
	for name, c := range map[string]struct {
		snapshots []*snapshot.Snapshot
		verdict   Verdict
		summary   string
		pids      []int
	}{
		"all are level":         {commandOf(run(1, 0, 0), run(2, 0, 0)), NoLeak, "in 2 processes", nil},
		"two workers leak":      {commandOf(run(1, 0, 0), run(2, 0, 100), run(3, 0, 200)), Leak, "in 2 of 3 processes; pid 3", []int{3, 2}},
		"one was not read":      {unread, Inconclusive, "could not be read", nil},
		"a step comes first":    {commandOf(endedAfter(2, run(1, 0, 0)), run(2, 5, 0)), NoLeak, "no lasting growth", nil},
		"a step grows":          {commandOf(endedAfter(2, run(1, 0, 50)), run(2, 5, 0)), Inconclusive, "in 1 of 2 processes; pid 1", []int{1}},
		"a client is seen once": {commandOf(run(1, 0, 0), endedAfter(1, run(2, 5, 0))), NoLeak, "no lasting growth", nil},
		"all are seen once":     {commandOf(endedAfter(1, run(1, 0, 0)), endedAfter(1, run(2, 5, 0))), Inconclusive, "one snapshot", []int{1, 2}},
	} {
		r := Analyze(c.snapshots, Options{})
		var pids []int
		for _, s := range r.Suspects {
			pids = append(pids, s.PID)
		}
		if r.Verdict != c.verdict || !strings.Contains(r.Summary, c.summary) || !slices.Equal(pids, c.pids) {
			t.Errorf("%s: %s: %s; suspects in %v", name, r.Verdict, r.Summary, pids)
		}
	}
}

func TestWhatTheHeapCannotShowQualifiesAClearance(t *testing.T) {
	children := func(count, bytes func(step int64) int64) change {
		return func(s *snapshot.Snapshot, step int64) {
			for i := range count(step) {
				s.Children = append(s.Children, snapshot.Child{PID: 70 + int(i), Program: "worker", AnonRSSBytes: bytes(step)})
			}
		}
	}
	works := func(cpu time.Duration, allocatedBytes int64) change {
		return func(s *snapshot.Snapshot, step int64) {
			s.CPUTime, s.Graph.AllocatedBytes = time.Duration(step)*cpu, 50*mib+step%2*allocatedBytes
		}
	}
	one, level := func(int64) int64 { return 1 }, func(step int64) int64 { return 9*mib + step%2*mib/4 }
	for name, c := range map[string]struct {
		change  change
		verdict Verdict
		summary string
	}{
		"a child grows":      {children(one, func(step int64) int64 { return step * mib }), Inconclusive, "pid 70 (worker) grew 1.0 MiB -> 12 MiB"},
		"a child is level":   {children(one, level), NoLeak, "1 other process was judged by its RSS alone"},
		"ever more children": {children(func(step int64) int64 { return step }, level), Inconclusive, "the processes that were not read"},
		"stopped":            {func(s *snapshot.Snapshot, _ int64) { s.Stopped = true }, Inconclusive, "was stopped"},
		"idle":               {works(time.Microsecond, 0), NoLeak, "it seemed idle"},
		"idle, by profiles":  {profilesOnly, NoLeak, "it seemed idle"},
		"computing":          {works(time.Minute, 0), NoLeak, "would not show"},
		"lightly loaded":     {works(time.Microsecond, mib), NoLeak, "would not show"},
	} {
		r := Analyze(slowly(runOf(indexField, 0, c.change)), Options{})
		if r.Verdict != c.verdict || !strings.Contains(r.Summary, c.summary) || strings.Contains(r.Summary, "idle") != strings.HasPrefix(name, "idle") {
			t.Errorf("%s: %s: %s", name, r.Verdict, r.Summary)
		}
	}
}
