package analyze

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

func leaking(n int) []*snapshot.Snapshot {
	return snapshots(n, func(s *snapshot.Snapshot, step int64) { s.Heap = heapOf(site("main.keep main.main", 8*mib*step)) })
}

func TestSnapshotsAreOrderedByTime(t *testing.T) {
	all := leaking(12)
	slices.Reverse(all)
	s := expect(t, all, "heap-growth main.keep").Suspects[0]
	if s.GrowthBytes != 88*mib || s.GrowthBytesPerSecond != 8*mib || s.Confidence != Medium || s.Outlook != UnknownOutlook {
		t.Errorf("suspect: %+v", s)
	}
}

func TestTwoSnapshotsCannotTellALeakFromWarmUp(t *testing.T) {
	r := Analyze(leaking(2), Options{})
	if r.Verdict != Inconclusive || len(r.Suspects) != 1 || r.Suspects[0].Confidence != Low || !hasNote(r, "few-snapshots") {
		t.Errorf("result: %+v", r)
	}
	if want := []Change{{"main.keep", 8 * mib, 16 * mib}}; !slices.Equal(r.Changes, want) {
		t.Errorf("changes: %v", r.Changes)
	}
}

func TestOneSnapshotGivenTwiceClearsNothing(t *testing.T) {
	if r := Analyze(append(leaking(1), leaking(1)...), Options{}); r.Verdict != Inconclusive || r.GrowthBytes != nil {
		t.Errorf("result: %+v", r)
	}
}

func TestEverySignOfARestartStopsADiff(t *testing.T) {
	for name, mark := range map[string]func(s *snapshot.Snapshot, i int){
		"pid":         func(s *snapshot.Snapshot, i int) { s.Target.PID = 10 + i },
		"build":       func(s *snapshot.Snapshot, i int) { s.Target.BuildID = "ab"[i : i+1] },
		"start time":  func(s *snapshot.Snapshot, i int) { s.Target.StartTime = epoch.Add(time.Duration(i) * time.Minute) },
		"total":       func(s *snapshot.Snapshot, i int) { s.Memory.TotalAllocBytes = int64(9 - i) },
		"allocations": func(s *snapshot.Snapshot, i int) { s.Heap.Sites[0].AllocatedBytes = int64(9-i) << 30 },
	} {
		all := leaking(2)
		mark(all[0], 0)
		mark(all[1], 1)
		r := Analyze(all, Options{})
		if r.Verdict != Inconclusive || !hasNote(r, "restart") || len(r.Suspects) != 0 || len(r.Changes) != 1 || r.GrowthBytes != nil {
			t.Errorf("%s: %+v", name, r)
		}
	}
}

func TestTheRunBeforeAFreshRestartIsJudged(t *testing.T) {
	all := leaking(12)
	for i, s := range all {
		s.Target.PID = 1 + i/10
	}
	if r := expect(t, all, "heap-growth main.keep"); len(r.Suspects[0].SeriesBytes) != 10 || r.Target.PID != 1 {
		t.Errorf("result: %+v", r)
	}
}

func TestAlternatingReplicasAreNotGrowth(t *testing.T) {
	r := Analyze(snapshots(12, func(s *snapshot.Snapshot, step int64) {
		s.Heap = heapOf(site("main.subscribe main.main", (100-90*(step%2))*mib))
	}), Options{})
	if r.Verdict != Inconclusive || len(r.Suspects) != 0 || !hasNote(r, "restart") {
		t.Errorf("result: %+v", r)
	}
}

func TestACrashLoopOfALocalProcessIsNotBlamedOnALoadBalancer(t *testing.T) {
	r := Analyze(snapshots(12, func(s *snapshot.Snapshot, step int64) {
		s.Target.PID, s.Graph = int(1+step/2), &snapshot.Graph{ReachableBytes: mib}
	}), Options{})
	says := func(n Note) bool {
		return n.Code == "restart" && strings.HasPrefix(n.Message, "The process restarted 6 times")
	}
	if r.Verdict != Inconclusive || !slices.ContainsFunc(r.Notes, says) {
		t.Errorf("%s, with the notes %v", r.Verdict, r.Notes)
	}
}

func TestNoLeakStatesItsFloor(t *testing.T) {
	r := expect(t, snapshots(12, func(s *snapshot.Snapshot, _ int64) { s.Heap = heapOf(site("main.static main.main", 1<<30)) }), "")
	if r.DetectionFloorBytesPerSecond == 0 || !strings.Contains(r.Summary, "/h would not show") || !hasNote(r, "native-unseen") {
		t.Errorf("result: %+v", r)
	}
	if want := []Usage{{"main.static", 1 << 30}}; !slices.Equal(r.Largest, want) {
		t.Errorf("largest: %v", r.Largest)
	}
}

func TestAProfileThatNoCollectionRefreshedClearsNothing(t *testing.T) {
	r := Analyze(snapshots(12, func(s *snapshot.Snapshot, step int64) {
		s.Heap, s.Memory.HeapAllocBytes = heapOf(site("main.f main.main", 100*mib)), (100+step)*mib
		s.Heap.AfterGC = false
	}), Options{})
	if r.Verdict != Inconclusive || !hasNote(r, "stale-profile") {
		t.Errorf("result: %+v", r)
	}
}

func TestTimeLeftComesFromTheNearerLimit(t *testing.T) {
	for want, memory := range map[int64]snapshot.Memory{
		50: {LimitBytes: 512 * mib, AnonRSSBytes: 112 * mib},
		20: {LimitBytes: 512 * mib, AnonRSSBytes: 112 * mib, RuntimeLimitBytes: 256 * mib},
	} {
		all := leaking(12)
		all[11].Memory = memory
		if got := Analyze(all, Options{}).SecondsToLimit; got != want {
			t.Errorf("%d s, want %d", got, want)
		}
	}
}

func TestIgnoredSuspectsAreListedButDoNotMakeALeak(t *testing.T) {
	id := Analyze(leaking(12), Options{}).Suspects[0].ID
	for pattern, want := range map[string]Verdict{id: NoLeak, "main.k*": NoLeak, "main.k": Leak, "main.main": Leak} {
		r := Analyze(slowly(leaking(12)), Options{Ignore: []string{pattern}})
		if r.Verdict != want || r.Suspects[0].Ignored != (want == NoLeak) {
			t.Errorf("%q: verdict %s, want %s", pattern, r.Verdict, want)
		}
	}
}

func TestRSSPartsAddUp(t *testing.T) {
	got := Analyze([]*snapshot.Snapshot{{Heap: heapOf(site("main.f", 45)), Memory: snapshot.Memory{
		RSSBytes: 200, AnonRSSBytes: 170, SysBytes: 140, HeapSysBytes: 120, HeapReleasedBytes: 20, StackBytes: 8, HeapAllocBytes: 60,
	}}}, Options{}).Snapshots[0].RSS
	if want := (RSSParts{LiveHeapBytes: 60, IdleHeapBytes: 40, StackBytes: 8, RuntimeBytes: 12, NativeBytes: 50, FileBytes: 30}); *got != want {
		t.Errorf("got %+v, want %+v", *got, want)
	}
}

func TestNoResultHasANullList(t *testing.T) {
	for _, all := range [][]*snapshot.Snapshot{nil, {{}}, {{}, {}}, {{Graph: &snapshot.Graph{}}, {Heap: &snapshot.Heap{}}}, leaking(1), leaking(12)} {
		text, err := json.Marshal(Analyze(all, Options{}))
		if err != nil || strings.Contains(string(text), "null") {
			t.Errorf("%s, %v", text, err)
		}
	}
}

func TestAProfileReadFromMemoryShowsNoRestart(t *testing.T) {
	expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
		s.Graph = app(container("main.a.x", snapshot.ShapeSlice, "main.item", 100*step))
		s.Heap = heapOf(site("main.grow main.main", mib))
		s.Heap.Sites[0].AllocatedBytes += step % 2 * mib
	}), "growing-collection main.a.x")
}

func TestTheCommandThatSeesMoreCanBeRun(t *testing.T) {
	flat := snapshots(100, func(s *snapshot.Snapshot, _ int64) { s.Heap = heapOf(site("main.keep", mib)) })
	for target, want := range map[plumbing.Target]string{
		{Arguments: "http://host:6060"}:              "leakhunt watch http://host:6060",
		{Arguments: "-- PROGRAM", CaptureOnly: true}: "leakhunt capture -n 20 --interval 2m -- PROGRAM",
	} {
		var options Options
		plumbing.Of(&options).Target = target
		if r := Analyze(flat, options); !strings.HasSuffix(r.Notes[0].Message, want) || r.Notes[0].Command != want {
			t.Errorf("notes %v, want %q", r.Notes, want)
		}
	}
}

func TestNotesOnTwoProcessesAreBothGiven(t *testing.T) {
	var r Result
	notes := []Note{{Code: "damaged", Message: "Skipped process-2 as damaged."}, {Code: "damaged", Message: "Skipped process-3 as damaged."}}
	if r.addNotes(notes); !slices.Equal(r.Notes, notes) {
		t.Errorf("got %v", r.Notes)
	}
}

func TestANoteThatRecursWithOtherFiguresIsGivenOnce(t *testing.T) {
	r := Analyze(steadyHeap(func(s *snapshot.Snapshot, step int64) {
		s.Notes = []Note{{Code: "slow", Message: fmt.Sprintf("It took %d ms.", 90*step)}, {Code: "slow", Message: "It was retried."}}
	}), Options{})
	got := slices.DeleteFunc(r.Notes, func(n Note) bool { return n.Code != "slow" })
	if want := []Note{{Code: "slow", Message: "It was retried."}, {Code: "slow", Message: "It took 1080 ms."}}; !slices.Equal(got, want) {
		t.Errorf("%v, want %v", got, want)
	}
}
