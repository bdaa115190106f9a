package analyze

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

func TestStacksNameTheKind(t *testing.T) {
	for functions, want := range map[string]Kind{
		"main.newEntry main.(*hub).Subscribe main.handle main.main":                      RetainedListener,
		"main.(*tree).insert main.(*client).processSubEx main.parse main.readLoop":       RetainedListener,
		"main.(*q).enqueue main.(*split).on main.(*client).notifyListeners main.main":    RetainedListener,
		"context.(*cancelCtx).propagateCancel context.WithCancel main.handle main.main":  RetainedListener,
		"main.wrap main.(*sink).Enqueue main.handle main.main":                           UnboundedChannel,
		"main.(*jobQueue).Push main.handle main.main":                                    UnboundedChannel,
		"x.io/db.(*Batch).grow x.io/db.(*Batch).Put main.handle main.main":               UncommittedBytes,
		"x.io/db.NewWriteBatch main.handle main.main":                                    UncommittedBytes,
		"x.io/db.NewBatchProcessor main.handle main.main":                                HeapGrowth,
		"main.newQueueClient main.handle main.main":                                      HeapGrowth,
		"main.remember main.processBatch main.handle main.main":                          HeapGrowth,
		"main.remember main.(*Subscription).onMessage main.handle main.main":             HeapGrowth,
		"main.a main.b main.c main.d main.e main.(*hub).Subscribe main.handle main.main": HeapGrowth,
		"regexp.(*Regexp).FindSubmatch main.subtotal main.handle main.main":              HeapGrowth,
	} {
		t.Run(functions, func(t *testing.T) {
			expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) { s.Heap = heapOf(site(functions, 4*mib*step)) }),
				string(want)+" "+stack(functions)[0].Function)
		})
	}
}

func TestSitesUnderOneCallerAreOneLeak(t *testing.T) {
	r := expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
		s.Heap = heapOf(
			site("main.newNode main.insert main.subscribe main.parse main.readLoop", 3*mib*step),
			site("main.subscribe main.parse main.readLoop", 2*mib*step),
			site("main.newLevel main.insert main.subscribe main.parse main.readLoop", mib*step/8),
		)
	}), "retained-listener main.newNode")
	if got, want := r.Suspects[0].Bytes, int64(60*mib+12*mib/8); got != want {
		t.Errorf("bytes %d, want %d", got, want)
	}
}

func TestTheArrayThatHoldsALeakIsPartOfIt(t *testing.T) {
	expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
		s.Heap = heapOf(site("main.clone main.keep main.main", 4*mib*step), site("main.keep main.main", max(0, step-7)*2*mib))
	}), "heap-growth main.clone")
}

func TestMapsThatDoubleAtDifferentTimesAreOneLeak(t *testing.T) {
	expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
		s.Heap = heapOf(
			site("main.insert main.subscribe main.readLoop", 3*mib*step+step/9*50*mib),
			site("main.subscribe main.readLoop", 2*mib*step+min(step/4, 1)*20*mib),
			site("main.newNode main.insert main.subscribe main.readLoop", 5*mib*step/2),
			site("main.newLevel main.insert main.subscribe main.readLoop", 2*mib*step),
		)
	}), "retained-listener main.insert")
}

func TestAFewGraphsLendTheirHolderToProfiles(t *testing.T) {
	run := func(fields ...string) []*snapshot.Snapshot {
		return snapshots(12, func(s *snapshot.Snapshot, step int64) {
			origin := site("main.keep main.main", 4*mib*step)
			s.Heap = heapOf(origin)
			var holders []*snapshot.Holder
			for _, field := range fields {
				holders = append(holders, container(field, snapshot.ShapeSlice, "func()", 400*step))
				holders[len(holders)-1].Sites = []snapshot.Site{origin}
			}
			if step <= 3 {
				s.Graph = app(holders...)
			}
		})
	}
	expect(t, run("main.a.x"), "retained-listener main.a.x")
	expect(t, run("main.a.x", "main.b.y"), "heap-growth main.keep")
}

func TestProfilesWithNoStackInCommonAreOfDifferentPrograms(t *testing.T) {
	for common, want := range map[bool]Verdict{true: NoLeak, false: Inconclusive} {
		r := Analyze(slowly(snapshots(2, func(s *snapshot.Snapshot, step int64) {
			s.Heap = heapOf()
			for i := range 12 {
				s.Heap.Sites = append(s.Heap.Sites, site(fmt.Sprintf("main.f%d main.g%d", i, step), 1000))
			}
			if common {
				s.Heap.Sites = append(s.Heap.Sites, site("main.init", mib))
			}
		})), Options{})
		if r.Verdict != want {
			t.Errorf("with a common stack %v: %s", common, r.Verdict)
		}
	}
}

func TestSitesStaySeparate(t *testing.T) {
	for want, stacks := range map[string][2]string{
		"heap-growth main.a; heap-growth main.b":                 {"main.a main.eventLoop main.start", "main.b main.eventLoop main.start"},
		"heap-growth main.c; heap-growth main.d":                 {"main.c main.root", "main.d main.root"},
		"heap-growth bytes.Clone; heap-growth bytes.Clone":       {"bytes.Clone main.e main.root", "bytes.Clone main.f main.root"},
		"retained-listener main.read; unbounded-channel main.in": {"main.read main.subscribe main.h main.main", "main.in main.enqueue main.h main.main"},
	} {
		expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
			s.Heap = heapOf(site(stacks[0], 3*mib*step), site(stacks[1], 2*mib*step))
		}), want)
	}
}

func TestThousandsOfNoisySitesHideNothingAndAccuseNobody(t *testing.T) {
	for _, n := range []int{2, 12} {
		for _, leakBytes := range []int64{0, mib} {
			r := rand.New(rand.NewPCG(uint64(n), 7))
			result := Analyze(snapshots(n, func(s *snapshot.Snapshot, step int64) {
				s.Heap = heapOf(site("main.static main.main", 1<<30), site("main.subscribe main.main", leakBytes*step*12/int64(n)))
				for i := range 3000 {
					s.Heap.Sites = append(s.Heap.Sites, churning(r, fmt.Sprintf("main.f%d main.main", i), int64(1+i%20)*mib, step))
				}
			}), Options{})
			want := map[int64]string{mib: "retained-listener main.subscribe"}[leakBytes]
			if got := accused(result); got != want || len(result.Suspects) > 1 {
				t.Errorf("%d snapshots: accused %q among %d suspects, want %q", n, got, len(result.Suspects), want)
			}
		}
	}
}

func TestALeakSpreadOverManySitesIsFound(t *testing.T) {
	expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
		s.Heap = heapOf()
		for i := range int64(40) {
			s.Heap.Sites = append(s.Heap.Sites, site(fmt.Sprintf("main.f%02d main.g%d main.main", i, i), (step+i%4)/4*defaultPeriodBytes))
		}
	}), "heap-growth main.f00")
}

func TestMemoryThatReplacesAPreloadedCacheIsNoLeak(t *testing.T) {
	run := func(loader string, bytesPerStep int64) []*snapshot.Snapshot {
		return snapshots(12, func(s *snapshot.Snapshot, step int64) {
			old := site(loader+" main.preload main.main", (48-4*step)*mib)
			old.AllocatedBytes = 48 * mib
			s.Heap = heapOf(old, site("main.fetch main.serve main.main", bytesPerStep*step))
		})
	}
	expect(t, run("main.fetch", 4*mib), "")
	expect(t, run("main.fetch", 10*mib), "heap-growth main.fetch")
	if r := Analyze(run("main.parse", 4*mib), Options{}); r.Verdict != Inconclusive {
		t.Errorf("refilled by another function: verdict %s", r.Verdict)
	}
}

func TestAFaintRiseIsNeitherAccusedNorCleared(t *testing.T) {
	r := Analyze(snapshots(12, func(s *snapshot.Snapshot, step int64) {
		s.Heap = heapOf(site("main.keep main.main", (step+1)/2*defaultPeriodBytes))
	}), Options{})
	if r.Verdict != Inconclusive || len(r.Suspects) != 1 {
		t.Errorf("result: %+v", r)
	}
}

func TestGoroutinesTakeTheirMemoryAndTheirPartners(t *testing.T) {
	r := expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
		buffers := site("bufio.NewReader main.dial main.main", 4*mib*step)
		buffers.Objects = 100 * step
		s.Heap = heapOf(buffers)
		s.Goroutines = []snapshot.GoroutineGroup{
			{Stack: stack("runtime.gopark main.read main.dial.gowrap1 runtime.goexit"), Count: 100 * step, State: snapshot.StateSelect},
			{Stack: stack("runtime.gopark main.write runtime.goexit"), Count: 100 * step},
			{Stack: stack("runtime.gopark main.work runtime.goexit"), Count: 5000},
		}
	}), "goroutine-leak main.read")
	if got, want := r.Suspects[0].Bytes, int64(48*mib+2400*leastStackBytes); got != want {
		t.Errorf("bytes %d, want %d", got, want)
	}
}

func TestTheRuntimesRecordsFollowTheirGoroutines(t *testing.T) {
	r := expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
		tasks := site("main.handle main.main", 8*mib*step)
		tasks.Objects = 100 * step
		s.Heap = heapOf(tasks, site("runtime.malg runtime.newproc1", mib*step))
		s.Goroutines = []snapshot.GoroutineGroup{{Stack: stack("runtime.gopark x.io/pool.Wait runtime.goexit"), Count: 100 * step}}
	}), "heap-growth main.handle")
	if len(r.Suspects) != 1 {
		t.Errorf("suspects: %+v", r.Suspects)
	}
}

func TestGoroutinesThatReplaceOthersAreNotAccused(t *testing.T) {
	r := Analyze(snapshots(12, func(s *snapshot.Snapshot, step int64) {
		s.Heap = heapOf()
		s.Goroutines = []snapshot.GoroutineGroup{{Stack: stack("main.old"), Count: 600 - 50*step}, {Stack: stack("main.new"), Count: 50 * step}}
	}), Options{})
	if r.Verdict != Inconclusive {
		t.Errorf("verdict %s", r.Verdict)
	}
}

func TestNativeGrowth(t *testing.T) {
	run := func(fill func(s *snapshot.Snapshot, step int64)) []*snapshot.Snapshot {
		return snapshots(12, func(s *snapshot.Snapshot, step int64) {
			s.Heap = heapOf(site("main.f main.main", 8*mib))
			fill(s, step)
		})
	}
	growing := func(s *snapshot.Snapshot, step int64) {
		s.Memory = snapshot.Memory{SysBytes: 20 * mib, AnonRSSBytes: (20 + 5*step) * mib}
	}
	t.Run("RSS beyond the runtime's", func(t *testing.T) { expect(t, run(growing), "native-growth") })
	t.Run("with a gauge of its size", func(t *testing.T) {
		expect(t, run(func(s *snapshot.Snapshot, step int64) {
			growing(s, step)
			s.Gauges = map[string]float64{"store_uncommitted_bytes": float64(5 * mib * step)}
		}), "uncommitted-bytes")
	})
	t.Run("with gauges of something else", func(t *testing.T) {
		expect(t, run(func(s *snapshot.Snapshot, step int64) {
			growing(s, step)
			s.Gauges = map[string]float64{"batch_bytes": float64(1000 * step), "batch_bytes_total": float64(5 * mib * step)}
		}), "native-growth")
	})
	t.Run("RSS that catches up with the heap", func(t *testing.T) {
		expect(t, run(func(s *snapshot.Snapshot, step int64) {
			s.Memory = snapshot.Memory{SysBytes: 500 * mib, AnonRSSBytes: 40 * mib * step}
		}), "")
	})
	t.Run("mapped files", func(t *testing.T) {
		expect(t, run(func(s *snapshot.Snapshot, step int64) {
			s.Memory = snapshot.Memory{SysBytes: 20 * mib, AnonRSSBytes: 20 * mib, RSSBytes: 40 * mib * step}
		}), "")
	})
}

func TestGaugesNameAKindOnlyWhenTheyHaveOneOwner(t *testing.T) {
	for caller, want := range map[string]string{
		"main.(*view).onChange": "unbounded-channel main.read; retained-listener main.keep",
		"main.(*view).render":   "heap-growth main.read; heap-growth main.keep",
	} {
		expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
			s.Heap = heapOf(site("main.read main.main", 3*mib*step), site("main.keep "+caller+" main.main", 2*mib*step))
			s.Gauges = map[string]float64{"a_queue_length": float64(90 * step), "watchers": float64(7 * step)}
		}), want)
	}
}

func TestTheExactHeapSettlesUnevenSamples(t *testing.T) {
	sampled := []int64{2, 10, 16, 21, 23, 25, 29, 31}
	for want, exact := range map[Verdict][]int64{Leak: {3, 7, 11, 15, 19, 23, 27, 31}, Inconclusive: sampled} {
		r := Analyze(snapshots(len(sampled), func(s *snapshot.Snapshot, step int64) {
			s.Heap, s.Memory.HeapAllocBytes = heapOf(site("main.keep main.main", sampled[step-1]*mib/2)), exact[step-1]*mib/2
		}), Options{})
		if r.Verdict != want {
			t.Errorf("verdict %s, want %s", r.Verdict, want)
		}
	}
}

func TestAHeapThatStandsStillCastsDoubtOnRisingSamples(t *testing.T) {
	sampled := []int64{10, 15, 16, 21, 25, 25, 28, 29, 30, 33, 36, 38}
	for want, exact := range map[Verdict][]int64{Inconclusive: {9, 15, 22, 29, 35, 35, 35, 35, 35, 35, 35, 35}, Leak: sampled} {
		r := Analyze(snapshots(len(sampled), func(s *snapshot.Snapshot, step int64) {
			s.Heap, s.Memory.HeapAllocBytes = heapOf(site("main.keep main.main", sampled[step-1]*mib/2)), exact[step-1]*mib/2
		}), Options{})
		if r.Verdict != want {
			t.Errorf("verdict %s, want %s", r.Verdict, want)
		}
	}
}
