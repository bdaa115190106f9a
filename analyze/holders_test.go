package analyze

import (
	"slices"
	"strings"
	"testing"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

func TestStructureNamesTheKind(t *testing.T) {
	moving := func(s *snapshot.Shape, step int64) { s.Front, s.Back = uint32(step), uint32(100+step) }
	for _, test := range []struct {
		field   string
		shape   snapshot.ShapeKind
		element string
		adjust  func(*snapshot.Shape, int64)
		want    Kind
	}{
		{"main.a.x", snapshot.ShapeChannel, "main.item", func(s *snapshot.Shape, _ int64) { s.Capacity = 1 << 20 }, UnboundedChannel},
		{"main.a.x", snapshot.ShapeList, "main.item", moving, UnboundedChannel},
		{"main.a.x", snapshot.ShapeSlice, "func()", moving, UnboundedChannel},
		{"main.chute.x", snapshot.ShapeSlice, "main.item", nil, UnboundedChannel},
		{"main.pump.x", snapshot.ShapeSlice, "main.item", nil, UnboundedChannel},
		{"main.a.backlog", snapshot.ShapeSlice, "main.item", nil, UnboundedChannel},
		{"main.a.x", snapshot.ShapeSlice, "func()", nil, RetainedListener},
		{"main.a.x", snapshot.ShapeMap, "chan int", nil, RetainedListener},
		{"main.a.x", snapshot.ShapeSlice, "main.ear", nil, RetainedListener},
		{"main.a.x", snapshot.ShapeMap, "main.seat", nil, RetainedListener},
		{"main.ledger.x", snapshot.ShapeSlice, "main.item", nil, UncommittedBytes},
		{"main.ledger.x", snapshot.ShapeMap, "main.item", nil, UncommittedBytes},
		{"main.store.x", snapshot.ShapeSlice, "main.item", nil, UncommittedBytes},
		{"main.WriteBatch.x", snapshot.ShapeSlice, "main.item", nil, UncommittedBytes},
		{"main.store.x", snapshot.ShapeMap, "main.item", nil, GrowingCollection},
		{"main.chute.x", snapshot.ShapeSlice, "main.item", func(s *snapshot.Shape, step int64) { s.Front, s.Back = 7, uint32(step) }, GrowingCollection},
		{"main.indexer.x", snapshot.ShapeSlice, "main.item", nil, GrowingCollection},
		{"main.a.queues", snapshot.ShapeMap, "main.item", nil, GrowingCollection},
		{"main.a.x", snapshot.ShapeSlice, "main.valued", nil, GrowingCollection},
		{"main.a.x", snapshot.ShapeSlice, "interface {}", nil, GrowingCollection},
		{"main.a.x", snapshot.ShapeMap, "main.labelled", nil, GrowingCollection},
		{"main.store.x", snapshot.ShapeMap, "main.seat", nil, GrowingCollection},
		// Only its head moves: a stack.
		{"main.a.x", snapshot.ShapeList, "main.item", func(s *snapshot.Shape, step int64) { s.Front, s.Back = uint32(step), 9 }, GrowingCollection},
		// It moves because it is reallocated.
		{"main.a.x", snapshot.ShapeSlice, "int", func(s *snapshot.Shape, step int64) { moving(s, step); s.Capacity = s.Length }, GrowingCollection},
	} {
		t.Run(test.field+" "+string(test.shape)+" of "+test.element, func(t *testing.T) {
			expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
				h := container(test.field, test.shape, test.element, 100*step)
				if test.adjust != nil {
					test.adjust(h.Shape, step)
				}
				s.Graph = app(h)
			}), string(test.want)+" "+test.field)
		})
	}
}

func TestASlowLeakShowsBesideANoisyHeap(t *testing.T) {
	r := expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
		s.Graph = app(container("main.a.slow", snapshot.ShapeMap, "func()", step), container("main.a.noisy", snapshot.ShapeMap, "main.item", 6000+step*7919%900))
	}), "retained-listener main.a.slow")
	if got := r.Suspects[0]; got.Confidence != Medium || !slices.Equal(got.Path, []string{"main.app", "main.a.slow"}) {
		t.Errorf("confidence %s, path %v", got.Confidence, got.Path)
	}
}

func TestSeparateHoldersStaySeparate(t *testing.T) {
	expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
		s.Graph = app(container("main.a.x", snapshot.ShapeSlice, "func()", 300*step), container("main.a.y", snapshot.ShapeMap, "main.item", 200*step))
	}), "retained-listener main.a.x; growing-collection main.a.y")
}

func TestFieldsThatGrowAlikeAreOneLeakOnlyAsAMapAndItsOrder(t *testing.T) {
	for second, want := range map[snapshot.ShapeKind]string{
		snapshot.ShapeMap:   "growing-collection main.a.x; growing-collection main.a.y",
		snapshot.ShapeSlice: "growing-collection main.a.x",
	} {
		expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
			s.Graph = app(container("main.a.x", snapshot.ShapeMap, "main.item", 100*step), container("main.a.y", second, "main.item", 100*step))
		}), want)
	}
}

func TestWhatTheCollectorMayFreeIsNoLeak(t *testing.T) {
	expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
		soft := holder("g:soft references", 1, 0, container("main.a.x", snapshot.ShapeMap, "main.item", 1000*step))
		soft.Kind = snapshot.StepWeak
		s.Graph = graphOf(soft)
	}), "")
}

func TestTwoWaysToTheSameMembersAreOneLeak(t *testing.T) {
	r := expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
		order := container("main.a.order", snapshot.ShapeSlice, "main.item", 100*step)
		index := holder("main.b.index", 1, 4000*100*step)
		order.Children[0].CoHolders = []snapshot.CoHolder{{Step: index.Step, Refs: 100 * step}}
		s.Graph = app(order, holder("main.a.b", 1, 8, index))
	}), "growing-collection main.a.order")
	if got := r.Suspects[0].SharedWith; !slices.Equal(got, []string{"main.b.index"}) {
		t.Errorf("shared with %v", got)
	}
}

func TestAHolderIsFollowedWhenItsPathChanges(t *testing.T) {
	r := expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
		root := []string{"go:main.main", "go:main.work"}[step%2]
		s.Graph = graphOf(holder(root, 1, 0, container("main.a.x", snapshot.ShapeMap, "main.item", 100*step)))
		path := []snapshot.Step{s.Graph.Holders[0].Step, s.Graph.Holders[0].Children[0].Step}
		if step%2 == 1 { // under the path that the last snapshot does not have
			s.Graph.Mechanisms = []snapshot.Mechanism{{Focus: snapshot.Focus{Path: path, Holder: 1}, Removers: []snapshot.Stack{stack("main.drop")}}}
		}
	}), "growing-collection main.a.x")
	if got := r.Suspects[0].Removers; len(got) != 1 {
		t.Errorf("the code that was read under the other path gave the removers %v", got)
	}
}

func TestABusyFramesVariablesAreNoMembers(t *testing.T) {
	locals := func(refs int64, field *snapshot.Holder) *snapshot.Graph {
		h := holder("[]", refs, 0, field)
		h.Step = snapshot.Step{Kind: snapshot.StepLocal, Owner: "main.main"}
		return graphOf(holder("go:main.main", 1, 0, h))
	}
	// Only the last snapshot finds the goroutine running.
	all := snapshots(12, func(s *snapshot.Snapshot, step int64) {
		s.Graph = locals(2+5*(step/12), container("main.a.x", snapshot.ShapeMap, "main.item", 100*step))
	})
	expect(t, all, "growing-collection main.a.x")
	if got := Analyze(all[11:], Options{}).Suspects[0].Holder; got != "main.a.x" {
		t.Errorf("one snapshot names %s", got)
	}
	// In a recursion that never returns, the frames are what piles up.
	expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
		s.Graph = locals(100*step, holder("main.a.x", 100*step, mib*step))
	}), "growing-collection main.main")
}

func TestMemoryThatOnlyChangesItsPathDoesNotGrow(t *testing.T) {
	for _, other := range []string{"g:main.app", "go:main.work"} {
		expect(t, snapshots(2, func(s *snapshot.Snapshot, step int64) {
			s.Graph = graphOf(holder(other, 1, 0, container("main.b.old", snapshot.ShapeSlice, "func()", 2000)))
			if step == 2 {
				s.Graph = app(container("main.a.x", snapshot.ShapeSlice, "func()", 2000))
			}
		}), "")
	}
}

func TestAnAbsentHolderIsNotZero(t *testing.T) {
	expect(t, snapshots(2, func(s *snapshot.Snapshot, step int64) {
		s.Graph = app()
		s.Graph.CutoffBytes, s.Graph.ReachableBytes = 10*mib, 10*mib
		if step == 2 {
			s.Graph = app(container("main.a.x", snapshot.ShapeSlice, "func()", 1000))
		}
	}), "")
}

func TestTheHolderIsTheUsersOwnWayIntoAContainer(t *testing.T) {
	for _, test := range []struct{ above, field, want string }{
		{"main.a.x", "lib.ArrayList.items", "main.a.x"},
		{"g:main.all", "lib.ArrayList.items", "main.all"},
		{"g:lib.defaultList", "lib.ArrayList.items", "lib.ArrayList.items"},
		{"go:main.main", "lib.ArrayList.items", "lib.ArrayList.items"},
		{"g:main.state", "struct.m", "main.state.m"},
	} {
		expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
			h := holder(test.above, 1, 24, container(test.field, snapshot.ShapeSlice, "main.item", 100*step))
			if s.Graph = graphOf(h); h.Kind == snapshot.StepField {
				s.Graph = app(h)
			}
		}), "growing-collection "+test.want)
	}
}

func TestAQueueOfChunksIsReadItemByItem(t *testing.T) {
	expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
		items := container("main.chunk.items", snapshot.ShapeSlice, "func()", 500*step)
		items.Refs, items.Shape.Count, items.Shape.Consumed = step, step, 10*step
		head := holder("main.a.x", 1, 64*step, items)
		head.Shape = &snapshot.Shape{Kind: snapshot.ShapeList, Element: "main.chunk", Count: 1, Length: step, Front: 1, Back: uint32(step)}
		s.Graph = app(head)
	}), "unbounded-channel main.a.x")
}

func TestQueuesOfARegistrysMembers(t *testing.T) {
	for want, read := range map[string]bool{"retained-listener main.seat.c": false, "unbounded-channel main.seat.c": true} {
		expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
			queues := container("main.seat.c", snapshot.ShapeChannel, "main.item", 800*step)
			queues.Refs, queues.Shape.Count, queues.Shape.Capacity, queues.Shape.Front, queues.Shape.Back = 8, 8, 1<<20, 1, uint32(step)
			if read {
				queues.Shape.Front = uint32(step)
			}
			registry := holder("main.a.x", 1, 64, holder("[]", 8, 128, queues))
			registry.Shape = &snapshot.Shape{Kind: snapshot.ShapeSlice, Element: "main.seat", Count: 1, Length: 8}
			s.Graph = app(registry)
		}), want)
	}
}

func TestABacklogInAChannelThatWasAllocatedOnce(t *testing.T) {
	run := func(capacity int64) *Result {
		return Analyze(snapshots(12, func(s *snapshot.Snapshot, step int64) {
			h := holder("main.a.x", 1, 256*capacity)
			h.Shape = &snapshot.Shape{Kind: snapshot.ShapeChannel, Count: 1, Length: 1000 * step, Capacity: capacity}
			s.Graph = app(h)
		}), Options{})
	}
	if got := accused(run(1 << 20)); got != "unbounded-channel main.a.x" {
		t.Errorf("a 256 MiB channel: accused %q", got)
	}
	if got := accused(run(1 << 14)); got != "" {
		t.Errorf("a 4 MiB channel: accused %q", got)
	}
}

func TestGoroutinesInAGraph(t *testing.T) {
	run := func(field func(step int64) *snapshot.Holder) []*snapshot.Snapshot {
		return snapshots(12, func(s *snapshot.Snapshot, step int64) {
			s.Graph = graphOf(holder("g:main.app", 1, 64, field(step)), holder("go:main.carry", 100*step, mib*step))
		})
	}
	channels := func(count func(step int64) int64) func(int64) *snapshot.Holder {
		return func(step int64) *snapshot.Holder {
			h := holder("main.a.x", 1, 96)
			h.Shape = &snapshot.Shape{Kind: snapshot.ShapeChannel, Count: count(step), Waiters: []snapshot.Waiters{{Function: "main.carry", Sending: true, Count: 100 * step}}}
			return h
		}
	}
	t.Run("senders on one channel", func(t *testing.T) {
		expect(t, run(channels(func(int64) int64 { return 1 })), "unbounded-channel main.a.x")
	})
	t.Run("each on its own channel", func(t *testing.T) {
		expect(t, run(channels(func(step int64) int64 { return 100 * step })), "goroutine-leak main.carry")
	})
	t.Run("one for each subscriber", func(t *testing.T) {
		expect(t, run(func(step int64) *snapshot.Holder {
			h := container("main.a.x", snapshot.ShapeMap, "main.seat", 100*step)
			h.Children[0].CoHolders = []snapshot.CoHolder{{Step: snapshot.Step{Kind: snapshot.StepGoroutine, Name: "main.carry"}, Refs: 100 * step}}
			return h
		}), "retained-listener main.a.x")
	})
}

func TestHealthyLookAlikesAreNotAccused(t *testing.T) {
	for name, test := range map[string]struct {
		want   Verdict
		fields func(step int64) []*snapshot.Holder
	}{
		"a job that turns its input into output": {Inconclusive, func(step int64) []*snapshot.Holder {
			return []*snapshot.Holder{
				container("main.a.in", snapshot.ShapeSlice, "main.item", 5000-150*step), container("main.a.out", snapshot.ShapeSlice, "main.item", 100*step),
			}
		}},
		"a window that slides along its array": {NoLeak, func(step int64) []*snapshot.Holder {
			h := holder("main.a.x", 1, 8*mib)
			h.Shape = &snapshot.Shape{Kind: snapshot.ShapeSlice, Count: 1, Length: 500_000, Capacity: 1_000_000 - 30_000*step, Consumed: 30_000 * step}
			return []*snapshot.Holder{h}
		}},
		"an array that is still filling": {Inconclusive, func(step int64) []*snapshot.Holder {
			h := holder("main.a.x", 1, 0, holder("[]", 100*step, mib*step))
			h.Objects = 0
			return []*snapshot.Holder{h}
		}},
	} {
		r := Analyze(snapshots(12, func(s *snapshot.Snapshot, step int64) { s.Graph = app(test.fields(step)...) }), Options{})
		if r.Verdict != test.want {
			t.Errorf("%s: verdict %s, want %s", name, r.Verdict, test.want)
		}
	}
}

func TestTimersThatPileUpAreListeners(t *testing.T) {
	r := expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
		timers := holder("g:runtime timers", 100*step, mib*step)
		timers.Kind = snapshot.StepRuntime
		s.Graph = graphOf(timers)
	}), "retained-listener runtime timers")
	if s := r.Suspects[0]; !strings.HasPrefix(s.Advice, "Stop each timer") || s.RetainedBytes != nil {
		t.Errorf("suspect: %+v", s)
	}
}

func TestOffHeapBytesGoToTheirHolder(t *testing.T) {
	for field, want := range map[string]string{"main.ledger.x": "uncommitted-bytes main.ledger.x", "main.a.x": "native-growth main.a.x"} {
		expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
			h := holder(field, 1, 0)
			h.NativeBytes, h.Shape = 4*mib*step, &snapshot.Shape{Kind: snapshot.ShapeBytes, Count: 1, Length: 4 * mib * step}
			s.Graph, s.Memory.AnonOutsideHeapBytes = app(h), 4*mib*step+mib
		}), want)
	}
}

func TestOneSnapshotGivesSuspectsBySize(t *testing.T) {
	r := Analyze(snapshots(1, func(s *snapshot.Snapshot, _ int64) {
		queue := container("main.a.q", snapshot.ShapeQueue, "main.item", 3000)
		queue.Shape.Unlimited, queue.Shape.Capacity = true, 2147483647
		classes := holder("g:classes", 1, 30*mib)
		classes.Type = "java.Class"
		s.Graph = app(holder("main.a.b", 1, 8, container("main.b.big", snapshot.ShapeMap, "main.item", 5000)), container("main.a.small", snapshot.ShapeMap, "main.item", 100), queue, classes)
	}), Options{})
	if len(r.Suspects) != 2 || accused(r) != "unbounded-channel main.a.q" || r.Suspects[1].Holder != "main.b.big" {
		t.Fatalf("suspects: %+v", r.Suspects)
	}
	if evidence := strings.Join(r.Suspects[0].Evidence, "\n"); !strings.Contains(evidence, "3,000") || !strings.Contains(evidence, "2147483647") {
		t.Errorf("the evidence lacks the backlog or the capacity: %s", evidence)
	}
}

func TestAMapsTableIsNoLeakOnceItsLengthStandsStill(t *testing.T) {
	tableKiB := []int64{9, 18, 18, 36, 36, 36, 72, 72, 72, 72, 72, 72}
	for want, mostEntries := range map[Verdict]int64{NoLeak: 500, Leak: 1200} {
		r := Analyze(snapshots(12, func(s *snapshot.Snapshot, step int64) {
			h := holder("main.a.x", 1, tableKiB[step-1]<<10)
			h.Shape = &snapshot.Shape{Kind: snapshot.ShapeMap, Element: "int", Count: 1, Length: min(100*step, mostEntries)}
			s.Graph = app(h)
		}), Options{})
		if r.Verdict != want {
			t.Errorf("up to %d entries: verdict %s, want %s", mostEntries, r.Verdict, want)
		}
	}
}

func TestTheHolderIsTheFieldThatGrowsInAFixedSetOfObjects(t *testing.T) {
	r := expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
		history := container("main.Tenant.history", snapshot.ShapeSlice, "main.item", 100*step)
		history.Refs, history.Shape.Count = 70*step, 70*step // it is nil in the others
		s.Graph = app(holder("main.App.tenants", 1, 8, holder("[]", 1000, 24000, holder("main.Tenant.body", 1000, 100*mib), history)))
	}), "growing-collection main.Tenant.history")
	if got := r.Suspects[0].SeriesMembers; got[0] != 100 || got[11] != 1200 {
		t.Errorf("members: %v", got)
	}
}

func TestTheFirstSiteIsTheOneThatGrows(t *testing.T) {
	r := expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
		h := container("main.a.x", snapshot.ShapeMap, "main.item", 10000+100*step)
		h.Sites = []snapshot.Site{site("main.churn", (100+step%3)*mib), site("main.keep", step*mib)}
		s.Graph = app(h)
	}), "growing-collection main.a.x")
	if got := r.Suspects[0].Sites[0].Stack[0].Function; got != "main.keep" {
		t.Errorf("the first site is %s", got)
	}
}

func TestTheTablesGiveASuspectItsOwnSize(t *testing.T) {
	r := Analyze(snapshots(12, func(s *snapshot.Snapshot, step int64) {
		s.Graph = app(container("main.a.x", snapshot.ShapeMap, "main.item", 100*step), container("main.a.y", snapshot.ShapeSlice, "main.item", 100*step))
	}), Options{})
	if len(r.Suspects) != 1 || len(r.Changes) != 1 || r.Changes[0].AfterBytes != r.Suspects[0].Bytes || r.Largest[0].Bytes != r.Suspects[0].Bytes {
		t.Errorf("suspects %+v\nchanges %+v\nlargest %+v", r.Suspects, r.Changes, r.Largest)
	}
}

func TestTheRecordsThatABurstOfGoroutinesLeavesAreNoLeak(t *testing.T) {
	r := Analyze(snapshots(12, func(s *snapshot.Snapshot, step int64) {
		count := 30 + 20_000*(step/4)
		records := holder("g:goroutine records, kept for reuse", 1, 8*count, holder("[]", count, 480*count))
		records.Kind = snapshot.StepRuntime
		s.Graph = graphOf(records, holder("g:main.app", 1, mib))
	}), Options{})
	if r.Verdict != NoLeak || len(r.Suspects) > 0 {
		t.Errorf("%s: %s", r.Verdict, r.Summary)
	}
}
