package analyze

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// exportRise climbs by 600 MiB between the sixth and the seventh of twelve snapshots, a minute apart.
func exportRise(set func(*snapshot.Rise)) snapshot.Rise {
	began := epoch.Add(5*time.Minute + 58*time.Second)
	r := snapshot.Rise{Time: began, TopTime: began.Add(time.Second), Poll: 40 * time.Millisecond, FromBytes: 100 * mib, PeakBytes: 700 * mib,
		Heap: &snapshot.HeapRise{TotalBytes: 600 * mib, UnusualBytes: 590 * mib, AllocatedBytes: 590 * mib, Calmed: true, Sites: []snapshot.Site{
			site("main.readRow main.export main.serve", 390*mib),
			site("bytes.growSlice main.encode main.export main.serve", 120*mib),
			site("bytes.Clone main.encode main.export main.serve", 79*mib),
			site("main.log main.serve", mib),
		}}}
	set(&r)
	return r
}

// around returns twelve snapshots with a rise. The heap has 600 MiB more from the seventh up to raisedUntil.
func around(rise snapshot.Rise, raisedUntil, leakedPerStep int64) []*snapshot.Snapshot {
	return snapshots(12, func(s *snapshot.Snapshot, step int64) {
		s.Time, s.Rises = epoch.Add(time.Duration(step-1)*time.Minute), []snapshot.Rise{rise}
		rows := int64(0)
		s.Goroutines = []snapshot.GoroutineGroup{{Stack: stack("net.read main.serve"), Count: 50}}
		if step >= 7 && step <= raisedUntil {
			rows = 60_000
			s.Goroutines = append(s.Goroutines, snapshot.GoroutineGroup{Stack: stack("net.write main.export main.serve"), Count: 30},
				snapshot.GoroutineGroup{Stack: stack("main.readRow main.export main.serve"), Count: 2})
		}
		s.Graph = app(container("main.shop.index", snapshot.ShapeMap, "main.item", 1000+leakedPerStep*step),
			container("main.shop.rows", snapshot.ShapeSlice, "main.row", rows))
		s.Memory.RSSBytes, s.Memory.LimitBytes = 90*mib+s.Graph.ReachableBytes, 1000*mib
	})
}

func asRecorded(*snapshot.Rise) {}

func TestASpikeIsNamedAndSpoilsNeitherTheVerdictNorTheFloor(t *testing.T) {
	calm := Analyze(around(snapshot.Rise{}, 0, 0), Options{})
	r := Analyze(around(exportRise(asRecorded), 8, 0), Options{})
	if r.Verdict != NoLeak || len(r.Spikes) != 1 || len(calm.Spikes) != 0 || r.DetectionFloorBytesPerSecond > 2*calm.DetectionFloorBytesPerSecond {
		t.Fatalf("%s: %s; without the spike: %s", r.Verdict, r.Summary, calm.Summary)
	}
	if !strings.HasSuffix(r.Summary, "; RSS spiked 100 MiB -> 700 MiB in 1.0 s, allocated by main.readRow <- main.export") {
		t.Error(r.Summary)
	}
	s := r.Spikes[0]
	if s.Holder != "main.shop.rows" || s.Goroutines != 32 || s.Memory != "live" || s.Seconds != 122 || !strings.Contains(s.Advice, "how many run main.export at once") {
		t.Errorf("the spike is %+v", s)
	}
	if len(s.Sites) != 2 || s.Sites[1].Bytes != 199*mib {
		t.Errorf("the sites are %+v", s.Sites)
	}
	if p := r.Snapshots[6]; !p.Skipped || p.RSSBytes < 600*mib {
		t.Errorf("the snapshot in it is %+v", p)
	}
}

func TestASpikeAmongFewGraphsAndManyLightSnapshotsSpoilsNoFloor(t *testing.T) {
	all := around(exportRise(asRecorded), 10, 0)
	all[6].Graph.Pause = 200 * time.Millisecond
	for _, s := range slices.Concat(all[1:6], all[7:10]) {
		s.Graph, s.Goroutines, s.Light = nil, nil, true
	}
	if r := Analyze(all, Options{}); r.Verdict != NoLeak || len(r.Spikes) != 1 || !r.Snapshots[6].Skipped || r.Snapshots[6].PauseMillis != 200 {
		t.Errorf("%s: %s; the snapshot in the spike is %+v", r.Verdict, r.Summary, r.Snapshots[6])
	}
}

func TestASpikeOfStacksIsToldByTheirNumber(t *testing.T) {
	for goroutines, want := range map[int64]string{
		51:     "repeated most was to main.descend Bound the depth",
		70_050: "70,000 more goroutines ran it than before Limit how many run main.serve",
	} {
		all := around(exportRise(func(r *snapshot.Rise) { r.Heap, r.EndTime = &snapshot.HeapRise{}, r.Time.Add(time.Minute) }), 0, 0)
		for i, s := range all {
			serving := holder("go:main.serve", 50, 0)
			if serving.StackBytes = mib; i == 6 {
				serving.Refs, serving.StackBytes = goroutines, 560*mib
				s.Goroutines = append(s.Goroutines, snapshot.GoroutineGroup{Stack: stack("main.skip main.descend main.descend"), Count: 1})
			}
			s.Graph.Holders = append(s.Graph.Holders, serving)
		}
		r := Analyze(all, Options{})
		if len(r.Spikes) != 1 || !strings.HasSuffix(r.Summary, "held by main.serve") ||
			!strings.Contains(strings.Join(append(r.Spikes[0].Evidence, r.Spikes[0].Advice), " "), want) {
			t.Errorf("%s: %+v", r.Summary, r.Spikes)
		}
	}
}

func TestASpikesHolderIsNoMadeUpName(t *testing.T) {
	all := around(exportRise(asRecorded), 7, 0)
	local := holder("main.export.", 1, 0, container("struct in main.export.field+24", snapshot.ShapeMap, "main.row", 60_000))
	local.Kind = snapshot.StepLocal
	all[6].Graph = graphOf(holder("go:main.serve", 1, 0, local))
	if spikes := Analyze(all, Options{}).Spikes; len(spikes) != 1 || spikes[0].Holder != "main.export" {
		t.Errorf("the spikes are %+v", spikes)
	}
}

func TestASpikeDoesNotHideALeak(t *testing.T) {
	if r := expect(t, around(exportRise(asRecorded), 7, 200), "growing-collection main.shop.index"); len(r.Spikes) != 1 {
		t.Errorf("the spikes are %+v", r.Spikes)
	}
}

func TestWhichRisesAreSpikesAndOfWhat(t *testing.T) {
	ended := func(r *snapshot.Rise) { r.EndTime = r.TopTime.Add(time.Second / 2) }
	for name, c := range map[string]struct {
		set         func(*snapshot.Rise)
		raisedUntil int64
		// want is in the spike's memory and advice, or is empty for no spike.
		want string
	}{
		"it stayed":          {asRecorded, 12, ""},
		"the load goes on":   {func(r *snapshot.Rise) { r.Heap.Calmed = false }, 0, ""},
		"the usual load":     {func(r *snapshot.Rise) { r.Heap.UnusualBytes = mib }, 0, ""},
		"native, and stayed": {func(r *snapshot.Rise) { r.Heap = &snapshot.HeapRise{} }, 0, ""},
		"native":             {func(r *snapshot.Rise) { ended(r); r.Heap = &snapshot.HeapRise{} }, 0, "outside-heap Look at"},
		"it survived":        {func(r *snapshot.Rise) { r.Heap.SurvivedBytes = 150 * mib }, 0, "live Stream the data"},
		"it turned over":     {func(r *snapshot.Rise) { r.Heap.AllocatedBytes = 5000 * mib }, 0, "garbage Set GOMEMLIMIT=900MiB"},
		"no collection ran":  {asRecorded, 0, "If it still spikes, it is live data"},
		"appended to":        {func(r *snapshot.Rise) { r.Heap.AllocatedBytes, r.Heap.SurvivedBytes = 2000*mib, 150*mib }, 0, "If it still spikes"},
		"only polled":        {func(r *snapshot.Rise) { r.Heap = nil }, 0, "If it still spikes"},
		"polled, and seen":   {func(r *snapshot.Rise) { r.Heap = nil }, 7, "live Stream"},
		"a polled swing":     {func(r *snapshot.Rise) { ended(r); r.Heap, r.FromBytes = nil, 350*mib }, 0, ""},
	} {
		got := ""
		for _, s := range Analyze(around(exportRise(c.set), c.raisedUntil, 0), Options{}).Spikes {
			got += s.Memory + " " + s.Advice
		}
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestWhatStaysUntilARestartOrALateFlushIsNoSpike(t *testing.T) {
	restarted := around(exportRise(asRecorded), 8, 0)
	for i, s := range restarted {
		s.Target.StartTime = epoch.Add(time.Duration(i/8) * 7 * time.Minute)
	}
	flushed := around(exportRise(asRecorded), 11, 0)
	flushed[11].Time = flushed[11].Time.Add(time.Hour)
	for name, all := range map[string][]*snapshot.Snapshot{"restarted": restarted, "flushed": flushed} {
		if r := Analyze(all, Options{}); len(r.Spikes) > 0 {
			t.Errorf("%s: %s", name, r.Summary)
		}
	}
}

func TestANativeLeakStillShowsAfterASpike(t *testing.T) {
	all := around(exportRise(asRecorded), 7, 0)
	for i, s := range all {
		s.Memory.AnonOutsideHeapBytes, s.Memory.HeapSysBytes = int64(10+2*i)*mib, 20*mib
		if i >= 6 {
			s.Memory.AnonOutsideHeapBytes, s.Memory.HeapSysBytes = s.Memory.AnonOutsideHeapBytes+3*mib, 640*mib
		}
		s.Memory.AnonRSSBytes = s.Memory.AnonOutsideHeapBytes + s.Memory.HeapSysBytes
	}
	expect(t, all, "native-growth")
}

func TestAJVMsRSSAloneMakesNoSpike(t *testing.T) {
	all := around(exportRise(func(r *snapshot.Rise) { r.Heap = nil }), 0, 0)
	for _, s := range all {
		s.Target.Runtime = snapshot.RuntimeJVM
	}
	if r := Analyze(all, Options{}); len(r.Spikes) > 0 {
		t.Errorf("the spikes are %+v", r.Spikes)
	}
}

func TestTheReportOnAProcessThatDiedLeadsWithWhy(t *testing.T) {
	for outOfMemory, want := range map[bool]string{true: "killed for lack of memory as RSS spiked 100 MiB", false: "the process ended as RSS spiked 100 MiB"} {
		rise := exportRise(func(r *snapshot.Rise) {
			r.Fatal, r.OutOfMemory, r.EndTime = true, outOfMemory, r.Time.Add(3*time.Second)
		})
		r := Analyze(around(rise, 7, 0)[:7], Options{})
		if r.Verdict != Inconclusive || !strings.HasPrefix(r.Summary, want) || !strings.Contains(r.Summary, "before that, no lasting growth") || len(r.Suspects) > 0 {
			t.Errorf("%s: %s; suspects %+v", r.Verdict, r.Summary, r.Suspects)
		}
	}
	for _, leakedPerStep := range []int64{0, 200} {
		all := around(snapshot.Rise{}, 0, leakedPerStep)
		all[11].OutOfMemory = true
		if r := Analyze(all, Options{}); r.Verdict == NoLeak || !strings.HasPrefix(r.Summary, "memory ran out") {
			t.Errorf("%s: %s", r.Verdict, r.Summary)
		}
	}
}

func TestWhatTheNextRunDidIsNotPutBeforeTheKill(t *testing.T) {
	all := around(exportRise(func(r *snapshot.Rise) { r.Fatal, r.EndTime = true, r.Time.Add(time.Second) }), 0, 0)
	all[5].Target.PID = 1
	for _, s := range all[6:] {
		s.Target.PID = 2
	}
	if r := Analyze(all[5:], Options{}); !strings.Contains(r.Summary, "main.export; since then, no lasting growth") {
		t.Error(r.Summary)
	}
}

func TestAFatalSpikeLeavesAProvedLeakInTheHeadline(t *testing.T) {
	all := looks(1, func(a *aged) { a.goroutines(3000, 3000) })
	all[0].Rises = []snapshot.Rise{exportRise(func(r *snapshot.Rise) { r.Fatal, r.EndTime = true, r.Time.Add(3*time.Second) })}
	if r := Analyze(all, Options{}); r.Verdict != Leak || !strings.Contains(r.Summary, "; before that, 3,000 goroutines") {
		t.Errorf("%s: %s", r.Verdict, r.Summary)
	}
}

func TestAHeapThatStoodBeforeTheFirstSnapshotIsNotTakenForTheSpike(t *testing.T) {
	rise := exportRise(func(r *snapshot.Rise) {
		r.FromBytes, r.PeakBytes, r.EndTime = 1100*mib, 1700*mib, r.Time.Add(5*time.Second)
	})
	for _, rows := range []int64{0, 60_000} {
		all := around(rise, 0, 0)[6:]
		for _, s := range all {
			s.Graph = app(container("main.shop.index", snapshot.ShapeMap, "main.item", 100_000))
		}
		all[0].Graph = app(all[0].Graph.Holders[0].Children[0], container("main.shop.rows", snapshot.ShapeSlice, "main.row", rows))
		spikes := Analyze(all, Options{}).Spikes
		if len(spikes) != 1 || spikes[0].Holder == "main.shop.index" || strings.Contains(strings.Join(spikes[0].Evidence, ""), "more in use") != (rows > 0) {
			t.Errorf("with %d rows: %+v", rows, spikes)
		}
	}
}

func TestASpikeFarBelowTheUsersCallNamesWhatAllocated(t *testing.T) {
	for calls, want := range map[int]bool{2: false, 20: true} {
		r := Analyze(around(exportRise(func(r *snapshot.Rise) {
			r.Heap.Sites = []snapshot.Site{site("encoding/json.appendString "+strings.Repeat("encoding/json.encode ", calls)+"main.route", 590*mib)}
		}), 8, 0), Options{})
		if evidence := r.Spikes[0].Evidence; slices.Contains(evidence, "under that call, it was json.appendString that allocated") != want {
			t.Errorf("%d calls below: %q", calls, evidence)
		}
	}
}
