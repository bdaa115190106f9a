package analyze

import (
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

// withTypes returns a series of one growing field, in a program with more types.
func withTypes(types map[string]snapshot.Type, field func(step int64) *snapshot.Holder) []*snapshot.Snapshot {
	maps.Copy(types, testTypes)
	return snapshots(12, func(s *snapshot.Snapshot, step int64) {
		s.Graph = app(field(step))
		s.Graph.Types = types
	})
}

func TestARecordWithMoreThanACallableIsNoListener(t *testing.T) {
	for _, test := range []struct {
		field             string
		role              snapshot.Role
		captures, payload bool
		want              Kind
	}{
		{"context.CancelFunc", snapshot.RoleFunc, true, false, GrowingCollection},
		{"func() time.Time", snapshot.RoleFunc, false, false, GrowingCollection},
		{"func() float64", snapshot.RoleFunc, true, false, RetainedListener},
		{"func() error", snapshot.RoleFunc, false, true, GrowingCollection},
		{"chan struct {}", snapshot.RoleChannel, true, true, GrowingCollection},
		{"chan struct {}", snapshot.RoleChannel, true, false, RetainedListener},
		{"chan string", snapshot.RoleChannel, true, true, GrowingCollection},
	} {
		t.Run(test.field, func(t *testing.T) {
			expect(t, withTypes(map[string]snapshot.Type{
				test.field:     {Role: test.role},
				"main.f.func1": {Role: test.role},
				"main.member":  {Fields: []snapshot.Field{{Name: "f", Type: test.field}}},
			}, func(step int64) *snapshot.Holder {
				h := container("main.a.x", snapshot.ShapeSlice, "main.member", 100*step)
				members := h.Children[0]
				if test.payload {
					members.Children[0].Shape = &snapshot.Shape{Kind: snapshot.ShapeBytes, Count: 100 * step, Length: members.Children[0].Bytes}
				}
				if test.captures {
					f := holder("main.member.f", 100*step, 1600*step)
					f.Type, members.Children = "main.f.func1", append(members.Children, f)
				}
				return h
			}), string(test.want)+" main.a.x")
		})
	}
}

func TestWhatCanOnlyBeClosedIsAResource(t *testing.T) {
	r := expect(t, withTypes(map[string]snapshot.Type{
		"main.closer": {Role: snapshot.RoleInterface, Methods: []string{"Close"}},
		"main.file":   {Methods: []string{"Close", "Read"}},
	}, func(step int64) *snapshot.Holder {
		h := container("main.a.x", snapshot.ShapeMap, "main.closer", 100*step)
		h.Children[0].Type = "main.file"
		return h
	}), "growing-collection main.a.x")
	if got := r.Suspects[0].Advice; !strings.HasPrefix(got, "Close each member") {
		t.Errorf("advice: %s", got)
	}
}

func TestPopAloneDoesNotMakeAQueue(t *testing.T) {
	for field, want := range map[string]Kind{"int": GrowingCollection, "sync.Mutex": UnboundedChannel} {
		expect(t, withTypes(map[string]snapshot.Type{
			"main.a": {Package: "main", Methods: []string{"Pop"}, Fields: []snapshot.Field{{Name: "y", Type: field}}},
		}, func(step int64) *snapshot.Holder {
			h := container("main.a.x", snapshot.ShapeSlice, "main.item", 100*step)
			h.Shape.Front, h.Shape.Back = 7, uint32(step)
			return h
		}), string(want)+" main.a.x")
	}
}

func TestOnlyAFieldsOwnOwnerReleasesIt(t *testing.T) {
	for _, test := range []struct {
		owner, method string
		want          Kind
	}{
		{"lib.Tx", "Commit", UncommittedBytes}, {"lib.FileWriter", "Close", UncommittedBytes},
		{"lib.Exporter", "ForceFlush", UncommittedBytes}, {"lib.Oracle", "doneCommit", GrowingCollection},
		{"lib.Client", "Close", GrowingCollection},
	} {
		types := map[string]snapshot.Type{test.owner: {Methods: []string{test.method}}}
		expect(t, withTypes(types, func(step int64) *snapshot.Holder {
			return container(test.owner+".x", snapshot.ShapeSlice, "lib.page", 100*step)
		}), string(test.want)+" "+test.owner+".x")
		expect(t, withTypes(types, func(step int64) *snapshot.Holder {
			return holder(test.owner+".x", 1, 8, container("lib.part.x", snapshot.ShapeSlice, "lib.page", 100*step))
		}), "growing-collection lib.part.x")
	}
}

func TestAPageThatDeclaresItsTransactionWaitsForTheCommit(t *testing.T) {
	for above, want := range map[string]Kind{"lib.Tx": UncommittedBytes, "lib.Client": GrowingCollection} {
		expect(t, withTypes(map[string]snapshot.Type{
			"lib.page":  {Fields: []snapshot.Field{{Name: "table", Type: "lib.table"}}},
			"lib.table": {Fields: []snapshot.Field{{Name: "in", Type: above}}},
			above:       {Methods: []string{"Commit"}},
		}, func(step int64) *snapshot.Holder {
			return container("lib.page.x", snapshot.ShapeSlice, "lib.row", 100*step)
		}), string(want)+" lib.page.x")
	}
}

func TestOnlyAnUnnamedHolderTakesItsKindFromItsStack(t *testing.T) {
	for field, want := range map[string]Kind{"main.a.field+0": UncommittedBytes, "main.a.x": GrowingCollection} {
		expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
			h := holder(field, 1, mib*step)
			h.Sites = []snapshot.Site{site("x.io/db.(*Batch).Put main.handle main.main", mib*step)}
			s.Graph = app(h)
		}), string(want)+" "+field)
	}
}

func TestTheRuntimesIndexIsAPartOfTheLeak(t *testing.T) {
	r := expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
		s.Graph = app(container("main.a.x", snapshot.ShapeSlice, "main.item", 100*step), holder("main.a.p", 1, 8, holder("runtime.timers.heap", 1, 8000*step)))
	}), "growing-collection main.a.x")
	if len(r.Suspects) != 1 {
		t.Errorf("suspects: %+v", r.Suspects)
	}
}

func TestFinalizersLeakOnlyThroughACollection(t *testing.T) {
	for name, test := range map[string]struct {
		staticBytes, period int64
		want                Verdict
	}{
		"no collection is due":   {100 * mib, 100, Inconclusive},
		"collections run":        {100 * mib, 5, Leak},
		"too much for one cycle": {mib, 100, Leak},
	} {
		r := Analyze(snapshots(12, func(s *snapshot.Snapshot, step int64) {
			waiting := holder("g:finalizers", 100*step, 2*mib*step)
			waiting.Kind = snapshot.StepRuntime
			s.Graph = graphOf(waiting, holder("g:main.static", 1, test.staticBytes))
			s.Graph.AllocatedBytes = s.Graph.ReachableBytes + step%test.period*mib
		}), Options{})
		if r.Verdict != test.want || !strings.Contains(r.Suspects[0].Advice, "finalizer") {
			t.Errorf("%s: %+v", name, r)
		}
	}
}

func TestWhatACommitAddsToDoesNotWaitForIt(t *testing.T) {
	for adder, want := range map[string]Kind{
		"main.(*ledger).Add main.commitAll":                  UncommittedBytes,
		"main.(*txn).apply main.(*ledger).Commit main.serve": GrowingCollection,
	} {
		all := snapshots(12, func(s *snapshot.Snapshot, step int64) {
			s.Graph = app(container("main.ledger.x", snapshot.ShapeMap, "main.item", 100*step))
		})
		focus := plumbing.Of(Analyze(all, Options{})).Focus[0]
		all[11].Traces = []snapshot.Trace{{Focus: &focus, Duration: time.Second, Added: []snapshot.TracedStack{{Stack: stack(adder), Count: 100}}}}
		expect(t, all, string(want)+" main.ledger.x")
	}
}

func TestCleanupsThatKeepMoreThanRecordsAreNamed(t *testing.T) {
	for bytesEach, want := range map[int64]string{600: "main.a.x", mib: "cleanups"} {
		r := expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
			n := 100 * step
			captured := holder("main.watch.func1.", n, bytesEach*n)
			captured.Kind = snapshot.StepCapture
			cleanups, index := holder("g:cleanups", n, 0, captured), holder("main.a.x", 1, 400*n)
			cleanups.Kind, index.Shape = snapshot.StepRuntime, &snapshot.Shape{Kind: snapshot.ShapeMap, Count: 1, Length: n}
			s.Graph = graphOf(cleanups, holder("g:main.app", 1, 64, index))
		}), "growing-collection "+want)
		if evidence := strings.Join(r.Suspects[0].Evidence, "\n"); want == "cleanups" && !strings.Contains(evidence, "the func main.watch.func1 captures") {
			t.Errorf("the evidence is %s", evidence)
		}
	}
}

// Decoded JSON has strings, numbers and maps side by side.
func TestLongStringsAmongOtherValuesAreNotWhatGrows(t *testing.T) {
	r := expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
		added := 100 * step
		values := holder("[]", 40_000+added, 2000*added)
		values.Shape = &snapshot.Shape{Kind: snapshot.ShapeBytes, Count: added, Length: 2000 * added, Longest: 2000}
		documents := holder("main.a.x", 1, 50*values.Refs, values)
		documents.Shape = &snapshot.Shape{Kind: snapshot.ShapeMap, Count: 1, Length: values.Refs}
		s.Graph = app(documents)
	}), "growing-collection main.a.x")
	if got := r.Suspects[0].Evidence[0]; got != "40,100 -> 41,200 entries in a map" {
		t.Errorf("the evidence is %s", got)
	}
}
