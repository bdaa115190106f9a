package analyze

import (
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// dumps builds n JVM snapshots.
func dumps(n int, graph func(step int64) *snapshot.Graph) []*snapshot.Snapshot {
	return snapshots(n, func(s *snapshot.Snapshot, step int64) { s.Target.Runtime, s.Graph = snapshot.RuntimeJVM, graph(step) })
}

func TestASmallBoundedQueueThatFillsIsNotAccused(t *testing.T) {
	for capacity, want := range map[int64]string{1000: "", 1_000_000: "unbounded-channel main.a.x"} {
		r := Analyze(dumps(2, func(step int64) *snapshot.Graph {
			queue := container("main.a.x", snapshot.ShapeQueue, "main.item", 400*step)
			queue.Shape.Capacity = capacity
			return app(queue)
		}), Options{})
		if accused(r) != want {
			t.Errorf("capacity %d: %+v", capacity, r.Suspects)
		}
	}
}

func TestACutSnapshotProvesNeitherGrowthNorItsAbsence(t *testing.T) {
	for cut := range 2 {
		all := dumps(2, func(step int64) *snapshot.Graph {
			if step == int64(cut+1) {
				return app(container("main.a.x", snapshot.ShapeQueue, "main.item", 100))
			}
			return app(container("main.a.x", snapshot.ShapeQueue, "main.item", 900))
		})
		all[cut].Incomplete = true
		if r := Analyze(all, Options{}); r.Verdict != Inconclusive {
			t.Errorf("snapshot %d is cut: %s", cut, r.Verdict)
		}
	}
}

func TestAJVMsOwnMemoryIsNoSuspect(t *testing.T) {
	r := Analyze(dumps(1, func(int64) *snapshot.Graph {
		native := &snapshot.Holder{Step: snapshot.Step{Kind: snapshot.StepRuntime, Name: "JNI references"}, Refs: 1, Bytes: mib / 2}
		g := graphOf(native, holder("g:classes", 1, 8, holder("lang.Class.<runtime>", 1, 2*mib)))
		g.Types = map[string]snapshot.Type{"lang.Class": {Role: snapshot.RoleMetadata, Package: "java.lang"}}
		return g
	}), Options{})
	if len(r.Suspects) > 0 {
		t.Errorf("suspects: %+v", r.Suspects)
	}
}

func TestAJVMListenerIsKnownByItsClass(t *testing.T) {
	for class, want := range map[string]string{"ui.ResizeListener": "retained-listener", "ui.ListenerStats": "growing-collection"} {
		r := expect(t, dumps(12, func(step int64) *snapshot.Graph {
			return app(container("main.a.x", snapshot.ShapeSlice, class, 400*step))
		}), want+" main.a.x")
		if evidence := strings.Join(r.Suspects[0].Evidence, "\n"); strings.Contains(evidence, "slice") {
			t.Errorf("Go's terms: %s", evidence)
		}
	}
}

// withHandles is a JVM whose native memory grows, beside a database and a batch.
func withHandles(batchBytes int64, iterators func(step int64) int64) []*snapshot.Snapshot {
	all := dumps(12, func(step int64) *snapshot.Graph {
		handle := func(field, class string, count, bytes int64) *snapshot.Holder {
			h := holder(field, 1, 64)
			h.Type, h.Shape = class, &snapshot.Shape{Kind: snapshot.ShapeHandle, Count: count, Length: bytes}
			return h
		}
		return app(handle("main.a.db", "kv.DB", 1, 0), handle("main.a.x", "kv.WriteBatch", 1, batchBytes),
			handle("main.a.cursors", "kv.Iterator", iterators(step), 0))
	})
	for i, s := range all {
		outside := int64(30+20*i) * mib
		s.Memory = snapshot.Memory{
			RSSBytes: outside + 100*mib, AnonRSSBytes: outside + 100*mib, AnonOutsideHeapBytes: outside, RuntimeAreaBytes: 10 * mib,
			RuntimeLimitBytes: 256 * mib, LimitBytes: 4096 * mib,
		}
	}
	return all
}

func TestAJVMsNativeGrowthIsTiedToAHandleByElimination(t *testing.T) {
	one := func(int64) int64 { return 1 }
	r := expect(t, withHandles(0, one), "uncommitted-bytes main.a.x")
	if r.Suspects[0].Confidence != Medium || r.LimitBytes != 4096*mib {
		t.Errorf("%s, against a limit of %d", r.Suspects[0].Confidence, r.LimitBytes)
	}
	expect(t, withHandles(0, func(step int64) int64 { return 10 * step }), "native-growth main.a.cursors")
	// A batch that was read, and is small, is not the cause.
	if s := Analyze(withHandles(200, one), Options{}).Suspects; len(s) != 1 || s[0].Kind != NativeGrowth || s[0].Holder != "" {
		t.Errorf("got %+v", s)
	}
}

func TestAJVMsOwnAreasAreNoNativeGrowth(t *testing.T) {
	all := withHandles(0, func(int64) int64 { return 1 })
	for _, s := range all {
		s.Memory.RuntimeAreaBytes = s.Memory.AnonOutsideHeapBytes - 20*mib
	}
	expect(t, all, "")
}

func TestAYoungJVMsCompilersAreNotAccused(t *testing.T) {
	for age, want := range map[time.Duration]Verdict{time.Second: Inconclusive, time.Hour: Leak} {
		all := withHandles(200, func(int64) int64 { return 1 })[:6]
		for _, s := range all {
			s.Target.StartTime = all[0].Time.Add(-age)
		}
		if r := Analyze(all, Options{}); r.Verdict != want {
			t.Errorf("at the age of %s: %s", age, r.Summary)
		}
	}
}
