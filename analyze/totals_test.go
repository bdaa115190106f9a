package analyze

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

// steadyHeap is 12 snapshots of a profile that does not change, with further figures.
func steadyHeap(fill func(s *snapshot.Snapshot, step int64)) []*snapshot.Snapshot {
	return snapshots(12, func(s *snapshot.Snapshot, step int64) {
		s.Heap = heapOf(site("main.f main.main", 8*mib))
		fill(s, step)
	})
}

func TestGrowthThatNoSuspectExplainsRulesOutNoLeak(t *testing.T) {
	for name, fill := range map[string]func(s *snapshot.Snapshot, step int64){
		"the exact heap": func(s *snapshot.Snapshot, step int64) { s.Memory.HeapAllocBytes = 8*mib + step*50_000 },
		"the exact heap, under spikes of garbage": func(s *snapshot.Snapshot, step int64) {
			s.Memory.HeapAllocBytes = mib + step*90_000 + map[int64]int64{1: mib, 2: mib, 8: mib}[step]
		},
		"stacks": func(s *snapshot.Snapshot, step int64) { s.Memory.StackBytes = step * mib },
		"goroutines": func(s *snapshot.Snapshot, step int64) {
			for _, function := range strings.Fields("main.a main.b main.c main.d") {
				s.Goroutines = append(s.Goroutines, snapshot.GoroutineGroup{Stack: stack(function), Count: 1 + step/2})
			}
		},
		"the graph's total": func(s *snapshot.Snapshot, step int64) {
			s.Graph = app()
			s.Graph.ReachableBytes = step * mib
		},
	} {
		r := Analyze(steadyHeap(fill), Options{})
		if r.Verdict != Inconclusive || len(r.Suspects) != 1 || r.Suspects[0].GrowthBytesPerSecond == 0 || !hasNote(r, "short-window") {
			t.Errorf("%s: %+v", name, r)
		}
	}
}

func TestGrowthThatIsSpreadOverSmallHoldersNamesThem(t *testing.T) {
	// No field gains the 256 KiB that two snapshots need, but together they move the total.
	r := Analyze(snapshots(2, func(s *snapshot.Snapshot, step int64) {
		s.Graph = app(
			holder("main.T.notes", 1, step*110<<10), holder("main.T.records", 1, step*230<<10),
			holder("main.T.crumbs", 1, step*8<<10), holder("main.T.fixed", 1, 50*mib))
	}), Options{})
	if r.Verdict != Inconclusive || len(r.Suspects) != 1 || r.Suspects[0].Holder != "" {
		t.Fatalf("%+v", r)
	}
	s := r.Suspects[0]
	if want := "the holders that gained most: main.T.records +230 KiB, main.T.notes +110 KiB"; !slices.Contains(s.Evidence, want) {
		t.Errorf("evidence %q lacks %q", s.Evidence, want)
	}
	if strings.Contains(s.Advice, "--pid") {
		t.Errorf("the graphs were already read with --pid, but the advice is %q", s.Advice)
	}
}

func TestASuspectIsNotNamedAgainInTheRestOfTheGrowth(t *testing.T) {
	r := Analyze(snapshots(2, func(s *snapshot.Snapshot, step int64) {
		s.Graph = app(holder("main.T.large", 1, step*300<<10), holder("main.T.small", 1, step*240<<10))
	}), Options{})
	want := "the holders that gained most: main.T.small +240 KiB"
	if len(r.Suspects) != 2 || !slices.ContainsFunc(r.Suspects, func(s Suspect) bool { return slices.Contains(s.Evidence, want) }) {
		t.Errorf("no suspect has %q: %+v", want, r.Suspects)
	}
}

func TestATotalThatGrowsForHoursIsALeak(t *testing.T) {
	expect(t, steadyHeap(func(s *snapshot.Snapshot, step int64) {
		s.Time, s.Memory.HeapAllocBytes = epoch.Add(time.Duration(step)*time.Hour), 8*mib+step*50_000
	}), "heap-growth")
}

func TestTheSuggestedWindowIsLongEnoughToSampleTheGrowth(t *testing.T) {
	// 21 samples of 512 KiB take 220 s at this rate, and 19 intervals of 12 s cover that.
	r := Analyze(steadyHeap(func(s *snapshot.Snapshot, step int64) { s.Memory.HeapAllocBytes = 8*mib + step*50_000 }), Options{})
	if note := r.Notes[0].Message; !strings.HasSuffix(note, "leakhunt capture -n 20 --interval 12s URL") {
		t.Error(note)
	}
}

func TestASmallCLeakIsNativeInTheVerdictAndInTheTable(t *testing.T) {
	r := expect(t, steadyHeap(func(s *snapshot.Snapshot, step int64) {
		outside := 2*mib + step*200_000 // far less than the runtime has mapped
		s.Memory = snapshot.Memory{
			SysBytes: 20 * mib, HeapSysBytes: 10 * mib,
			AnonOutsideHeapBytes: outside, AnonRSSBytes: 10*mib + outside, RSSBytes: 15*mib + outside,
		}
	}), "native-growth")
	first, last := r.Snapshots[0].RSS, r.Snapshots[11].RSS
	if last.NativeBytes-first.NativeBytes != r.Suspects[0].GrowthBytes || last.RuntimeBytes != first.RuntimeBytes {
		t.Errorf("the table has %+v, then %+v; the suspect grew by %d", first, last, r.Suspects[0].GrowthBytes)
	}
}

func TestAFewLumpsOfNativeMemoryMakeNoVerdictWhileTheyAreSmall(t *testing.T) {
	// A healthy program's first seconds, in which three more threads each got an arena from malloc.
	warmUpKiB := []int64{1913, 2076, 2136, 2636, 2684, 2688, 2692, 2700, 2700, 3236, 3236, 3652}
	for scale, want := range map[int64]Verdict{1: Inconclusive, 3: Leak} {
		r := Analyze(steadyHeap(func(s *snapshot.Snapshot, step int64) {
			outside := scale * warmUpKiB[step-1] << 10
			s.Memory = snapshot.Memory{AnonOutsideHeapBytes: outside, AnonRSSBytes: 10*mib + outside}
		}), Options{})
		if r.Verdict != want {
			t.Errorf("%d times as much: %s, want %s: %s", scale, r.Verdict, want, r.Summary)
		}
	}
}

func TestAHeapThatShrinksIsNoNativeGrowth(t *testing.T) {
	for name, memory := range map[string]func(step int64) snapshot.Memory{
		"beside fixed native memory": func(step int64) snapshot.Memory {
			return snapshot.Memory{HeapAllocBytes: (300 - 20*step) * mib, AnonOutsideHeapBytes: 34 * mib, AnonRSSBytes: 40 * mib}
		},
		"whose returned pages stay resident": func(step int64) snapshot.Memory {
			return snapshot.Memory{SysBytes: 310 * mib, HeapSysBytes: 300 * mib, HeapReleasedBytes: 20 * step * mib, AnonRSSBytes: 305 * mib}
		},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, steadyHeap(func(s *snapshot.Snapshot, step int64) { s.Memory = memory(step) }), "")
		})
	}
}

func TestAnArrayThatIsCaughtBesideItsCopyIsNotCleared(t *testing.T) {
	sizes := []int64{25, 30, 69, 50, 129, 90, 249, 170, 170, 170, 489, 330, 330, 330}
	r := Analyze(snapshots(len(sizes), func(s *snapshot.Snapshot, step int64) {
		s.Heap = heapOf(site("main.keep main.main", sizes[step-1]*mib))
	}), Options{})
	if r.Verdict == NoLeak {
		t.Errorf("%+v", r)
	}
}

func TestACacheThatIsRefreshedHidesNoLeakBesideIt(t *testing.T) {
	run := func(n int) *Result {
		return Analyze(snapshots(n, func(s *snapshot.Snapshot, step int64) {
			share := (step - 1) * 100 / int64(n-1)
			loaded := site("bytes.Clone main.load main.main", (200-2*share)*mib)
			loaded.AllocatedBytes = 200 * mib
			s.Heap = heapOf(loaded, site("bytes.Clone main.refresh main.a", 2*share*mib), site("bytes.Clone main.audit main.b", 3*share*mib/2))
		}), Options{})
	}
	for n, want := range map[int]Verdict{2: Inconclusive, 12: Leak} {
		if r := run(n); r.Verdict != want || r.Suspects[0].Sites[0].Stack[1].Function != "main.audit" || r.Suspects[1].accused() {
			t.Errorf("%d snapshots: %+v", n, r)
		}
	}
}

func TestProfilesWithoutACollectionSaySo(t *testing.T) {
	for _, changedBytes := range []int64{0, defaultPeriodBytes} {
		all := snapshots(2, func(s *snapshot.Snapshot, step int64) {
			s.Heap = &snapshot.Heap{Sites: []snapshot.Site{site("main.f main.main", 300*mib+step*changedBytes)}}
		})
		r := Analyze(all, Options{})
		if r.Verdict != Inconclusive || !strings.Contains(r.Summary, "?gc=1") || r.DetectionFloorBytesPerSecond < 300*mib {
			t.Errorf("%+v", r)
		}
		var stored Options
		plumbing.Of(&stored).Target.IsStore = true
		if r := Analyze(all, stored); strings.Contains(fmt.Sprint(r.Summary, r.Notes), "gc=1") {
			t.Errorf("a store's profiles cannot be taken again: %+v", r)
		}
	}
}

func TestTheHeadlineSaysWhatWasNotSeen(t *testing.T) {
	r := expect(t, steadyHeap(func(s *snapshot.Snapshot, step int64) {
		s.GraphFailed, s.Target.StartTime = true, epoch.Add(-time.Hour)
		s.Gauges = map[string]float64{"open_files": float64(10 * step), "requests_total": float64(100 * step)}
	}), "")
	for _, want := range []string{"--pid gave no heap graph", "outside the heap was not measured"} {
		if !strings.Contains(r.Summary, want) {
			t.Errorf("%q lacks %q", r.Summary, want)
		}
	}
	if last := r.Notes[len(r.Notes)-1]; last.Message != "These gauges climb: open_files (10 -> 120)." || r.Target.AgeSeconds != 3600+1100 {
		t.Errorf("age %d, notes %v", r.Target.AgeSeconds, r.Notes)
	}
}

func TestACutGoroutineDumpProvesNoGrowth(t *testing.T) {
	r := Analyze(snapshots(2, func(s *snapshot.Snapshot, step int64) {
		s.Goroutines, s.Incomplete = []snapshot.GoroutineGroup{{Stack: stack("main.wait"), Count: 1000 * step * step}}, step == 1
	}), Options{})
	if r.Verdict != Inconclusive {
		t.Errorf("%+v", r)
	}
}

func TestTheRuntimesRecordsOfAHeapThatIsNeverWrittenAreNotNative(t *testing.T) {
	for name, heap := range map[string]func(bytes int64) snapshot.Memory{
		"allocated": func(bytes int64) snapshot.Memory { return snapshot.Memory{HeapAllocBytes: bytes} },
		"mapped, and collected before each snapshot": func(bytes int64) snapshot.Memory { return snapshot.Memory{HeapSysBytes: bytes} },
	} {
		for leakBytes, want := range map[int64]bool{0: false, 2 * mib: true} {
			r := Analyze(steadyHeap(func(s *snapshot.Snapshot, step int64) {
				s.Graph, s.Memory = app(), heap(step*20*mib)
				s.Memory.AnonOutsideHeapBytes = step * (20*mib/35 + leakBytes)
				s.Memory.AnonRSSBytes = 2*mib + s.Memory.AnonOutsideHeapBytes
			}), Options{})
			if slices.ContainsFunc(r.Suspects, func(s Suspect) bool { return s.Kind == NativeGrowth }) != want {
				t.Errorf("%s, beside a C leak of %d bytes a second: %+v", name, leakBytes, r.Suspects)
			}
		}
	}
}

func TestIgnoredGrowthCountsTheSuspectsThatTheReportHasNoRoomFor(t *testing.T) {
	const fields = mostSuspects + 4
	r := Analyze(snapshots(12, func(s *snapshot.Snapshot, step int64) {
		var roots []*snapshot.Holder
		for i := range int64(fields) {
			roots = append(roots, holder("g:main.cache"+string(rune('a'+i)), 1, step*(20+3*i)*mib))
		}
		s.Graph = graphOf(roots...)
	}), Options{Ignore: []string{"main.cache*"}})
	ignoredBytes := plumbing.Of(r).IgnoredGrowthBytes
	if len(r.Suspects) != mostSuspects || ignoredBytes == 0 || ignoredBytes != *r.GrowthBytes {
		t.Errorf("%d suspects are listed, and %d of %d bytes are ignored", len(r.Suspects), ignoredBytes, *r.GrowthBytes)
	}
}

func TestTheStacksOfThreadsDoNotRaiseTheFloorForGoroutines(t *testing.T) {
	floor := func(threadBytes int64) int64 {
		return Analyze(snapshots(12, func(s *snapshot.Snapshot, step int64) {
			count := 5 + 40*(step%2)
			workers := holder("go:main.work", count, 0)
			workers.StackBytes = 8192 * count
			s.Graph, s.Memory.StackBytes = graphOf(workers, holder("g:main.app", 1, mib)), workers.StackBytes+threadBytes
			s.Goroutines = []snapshot.GoroutineGroup{{Stack: stack("main.work"), Count: count}}
		}), Options{}).DetectionFloorBytesPerSecond
	}
	if few, many := floor(0), floor(500*mib); few == 0 || many != few {
		t.Errorf("the floor is %d with few threads, and %d with many", few, many)
	}
}
