package analyze

import (
	"strings"
	"testing"

	"github.com/leakhunt/leakhunt/profile"
)

// dumps builds n JVM snapshots.
func dumps(n int, graph func(step int64) *profile.Graph) []*profile.Snapshot {
	return snapshots(n, func(s *profile.Snapshot, step int64) { s.Target.Runtime, s.Graph = profile.RuntimeJVM, graph(step) })
}

func TestASmallBoundedQueueThatFillsIsNotAccused(t *testing.T) {
	for capacity, want := range map[int64]string{1000: "", 1_000_000: "unbounded-channel main.a.x"} {
		r := Analyze(dumps(2, func(step int64) *profile.Graph {
			queue := container("main.a.x", profile.ShapeQueue, "main.item", 400*step)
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
		all := dumps(2, func(step int64) *profile.Graph {
			if step == int64(cut+1) {
				return app(container("main.a.x", profile.ShapeQueue, "main.item", 100))
			}
			return app(container("main.a.x", profile.ShapeQueue, "main.item", 900))
		})
		all[cut].Incomplete = true
		if r := Analyze(all, Options{}); r.Verdict != Inconclusive {
			t.Errorf("snapshot %d is cut: %s", cut, r.Verdict)
		}
	}
}

func TestAJVMsOwnMemoryIsNoSuspect(t *testing.T) {
	r := Analyze(dumps(1, func(int64) *profile.Graph {
		native := &profile.Holder{Step: profile.Step{Kind: profile.StepRuntime, Name: "JNI references"}, Refs: 1, Bytes: mib / 2}
		g := graphOf(native, holder("g:classes", 1, 8, holder("lang.Class.<runtime>", 1, 2*mib)))
		g.Types = map[string]profile.Type{"lang.Class": {Role: profile.RoleMetadata, Package: "java.lang"}}
		return g
	}), Options{})
	if len(r.Suspects) > 0 {
		t.Errorf("suspects: %+v", r.Suspects)
	}
}

func TestAJVMListenerIsKnownByItsClass(t *testing.T) {
	for class, want := range map[string]string{"ui.ResizeListener": "retained-listener", "ui.ListenerStats": "growing-collection"} {
		r := expect(t, dumps(12, func(step int64) *profile.Graph {
			return app(container("main.a.x", profile.ShapeSlice, class, 400*step))
		}), want+" main.a.x")
		if evidence := strings.Join(r.Suspects[0].Evidence, "\n"); strings.Contains(evidence, "slice") {
			t.Errorf("Go's terms: %s", evidence)
		}
	}
}
