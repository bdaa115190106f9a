package analyze

import (
	"strings"
	"testing"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

func TestAGenericContainerIsSkippedWithItsParts(t *testing.T) {
	const outer, part = "lib.Store[int,string]", "lib.mapPart[int,string]"
	expect(t, withTypes(map[string]snapshot.Type{
		outer: {Package: "x.io/lib", Methods: []string{"Get", "Len", "Put"}},
		part:  {Package: "x.io/lib"},
	}, func(step int64) *snapshot.Holder {
		return holder("main.a.x", 1, 8, holder(outer+".p", 1, 8, container(part+".q", snapshot.ShapeSlice, "lib.slot", 100*step)))
	}), "growing-collection main.a.x")
}

func TestAGenericTypeIsFollowedThroughItsShape(t *testing.T) {
	expect(t, withTypes(map[string]snapshot.Type{}, func(step int64) *snapshot.Holder {
		if step > 2 {
			return holder("main.a.x", 1, 8, container("main.b[int].y", snapshot.ShapeSlice, "func()", 100*step))
		}
		h := holder("main.a.x", 1, 8, container("main.b[...].y", snapshot.ShapeSlice, "func()", 100*step))
		if step == 2 {
			h.Children = append(h.Children, container("main.b[int].y", snapshot.ShapeSlice, "func()", 0))
		}
		return h
	}), "retained-listener main.b[int].y")
}

func TestTheOwnerSaysWhatManyListsThatGrowAreFor(t *testing.T) {
	for method, want := range map[string]string{"Flush": "uncommitted-bytes main.b.y", "OnEvent": "retained-listener main.b.y", "Resolve": "growing-collection main.b.y"} {
		expect(t, withTypes(map[string]snapshot.Type{
			"main.b": {Package: "main", Methods: strings.Fields(method)},
		}, func(step int64) *snapshot.Holder {
			rows := container("main.b.y", snapshot.ShapeSlice, "main.item", 100*step)
			rows.Refs, rows.Shape.Count = 20, 20
			h := holder("main.a.x", 1, 8, holder("[]", 20, 480, rows))
			h.Shape = &snapshot.Shape{Kind: snapshot.ShapeMap, Element: "main.ear", Count: 1, Length: 20}
			return h
		}), want)
	}
}

func TestApplyAndDiscardAreACommitAndARollback(t *testing.T) {
	for method, want := range map[string]Kind{"Discard": UncommittedBytes, "Query": GrowingCollection} {
		expect(t, withTypes(map[string]snapshot.Type{
			"main.a": {Package: "main", Methods: []string{"Exec", method}},
		}, func(step int64) *snapshot.Holder {
			return container("main.a.x", snapshot.ShapeSlice, "main.item", 100*step)
		}), string(want)+" main.a.x")
	}
}

func TestAnEncoderBesideABufferDoesNotTakeTheFlush(t *testing.T) {
	expect(t, withTypes(map[string]snapshot.Type{
		"main.a": {Package: "main", Methods: []string{"Flush"}, Fields: []snapshot.Field{{Name: "x", Type: "bytes.Buffer"}, {Name: "w", Type: "main.store"}}},
	}, func(step int64) *snapshot.Holder {
		h := holder("main.a.x", 1, mib*step)
		h.Shape = &snapshot.Shape{Kind: snapshot.ShapeBytes, Count: 1, Length: mib * step}
		return h
	}), "uncommitted-bytes main.a.x")
}

func TestAClosureHoldsItsUnnamedCollection(t *testing.T) {
	expect(t, withTypes(map[string]snapshot.Type{}, func(step int64) *snapshot.Holder {
		h := container("main.a.x", snapshot.ShapeMap, "main.item", 100*step)
		h.Step = snapshot.Step{Kind: snapshot.StepCapture, Owner: "main.f.func1"}
		return holder("main.a.f", 1, 16, h)
	}), "growing-collection main.f.func1.(map)")
}

func TestARingOfSlotsFillsWithoutLengthening(t *testing.T) {
	for methods, want := range map[string]Kind{"Offer Poll": UnboundedChannel, "Add Each": GrowingCollection} {
		r := Analyze(withTypes(map[string]snapshot.Type{
			"lib.Ring": {Package: "x.io/lib", Methods: strings.Fields(methods)},
		}, func(step int64) *snapshot.Holder {
			slots := holder("[]", 4096, 0, holder("lib.slot.v", 100*step, mib*step))
			slots.Objects = 0
			h := holder("lib.Ring.slots", 1, 4096*24, slots)
			h.Shape = &snapshot.Shape{Kind: snapshot.ShapeSlice, Element: "lib.slot", Count: 1, Length: 4096, Capacity: 4096}
			return holder("main.a.x", 1, 64, h)
		}), Options{})
		// Its room was there beforehand, so only the moment when it is full can tell more.
		if s := r.Suspects[0]; s.Kind != want || s.Holder != "main.a.x" || s.Outlook != Bounded || r.Verdict != Inconclusive {
			t.Errorf("%s: %s, with %+v", methods, r.Verdict, s)
		}
	}
}

func TestAnUntakenSignalShowsAStalledConsumer(t *testing.T) {
	for waiting, want := range []Kind{GrowingCollection, UnboundedChannel} {
		expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
			signal := holder("main.a.y", 1, 112)
			signal.Shape = &snapshot.Shape{Kind: snapshot.ShapeChannel, Element: "struct {}", Count: 1, Length: int64(waiting), Capacity: 1}
			s.Graph = app(container("main.a.x", snapshot.ShapeSlice, "main.item", 100*step), signal)
		}), string(want)+" main.a.x")
	}
}
