package analyze

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

// closelyWatched is a library's slice that grows under the user's field. The last
// snapshot has what the code says of it, and a trace unless that is nil.
func closelyWatched(code snapshot.Mechanism, trace *snapshot.Trace) []*snapshot.Snapshot {
	all := withTypes(map[string]snapshot.Type{
		"main.a": {Package: "main"}, "bus.Conn": {Package: "x.io/bus/v2"},
	}, func(step int64) *snapshot.Holder {
		return holder("main.a.conn", 1, 8, container("bus.Conn.held", snapshot.ShapeSlice, "main.item", 100*step))
	})
	last := all[len(all)-1]
	last.Graph.Modules = []snapshot.Module{{Path: "x.io/bus", Version: "v1.0.0"}, {Path: "x.io/bus/v2", Version: "v2.1.0"}}
	code.Focus = plumbing.Of(Analyze(all, Options{})).Focus[0]
	last.Graph.Mechanisms = []snapshot.Mechanism{code}
	if trace != nil {
		trace.Focus, trace.Duration = &code.Focus, 2*time.Second
		last.Traces = []snapshot.Trace{*trace}
	}
	return all
}

func TestTheCauseSaysOnlyWhatIsKnown(t *testing.T) {
	adder := stack("container/list.(*List).insert x.io/bus/v2.(*Conn).keep x.io/bus/v2.(*Conn).Fetch main.poll main.main")
	remover := stack("container/list.(*List).remove x.io/bus/v2.(*Conn).drop")
	added := []snapshot.TracedStack{{Stack: adder, Count: 200}}
	for name, test := range map[string]struct {
		code       snapshot.Mechanism
		trace      *snapshot.Trace
		has, lacks []string
	}{
		"nothing": {lacks: []string{"added_by", "removed_by", "removers", "newer version"}},
		"the code has no remover": {
			code: snapshot.Mechanism{Adders: []snapshot.Stack{adder}},
			has:  []string{`"removers":[]`, `"observed":false`}, lacks: []string{"removed_by"},
		},
		"a remover that never ran": {
			code: snapshot.Mechanism{Removers: []snapshot.Stack{remover}}, trace: &snapshot.Trace{Added: added},
			has: []string{
				`"removed_by":[]`, `"count":200,"per_second":100`, `"removers":[{"function":"x.io/bus/v2.(*Conn).drop"`,
				"Your call to Fetch at main.poll", "If it leaves you nothing to undo, the fault is in x.io/bus/v2 v2.1.0",
			},
			lacks: []string{"newer version"},
		},
		"writes of unknown direction": {trace: &snapshot.Trace{Added: added, Undecided: 1}, lacks: []string{"removed_by"}},
		"a trace that saw nothing":    {trace: &snapshot.Trace{}, lacks: []string{"added_by", "removed_by"}},
	} {
		s := Analyze(closelyWatched(test.code, test.trace), Options{}).Suspects[0]
		text, err := json.Marshal(s)
		shown := func(part string) bool { return strings.Contains(string(text), part) }
		if err != nil || slices.ContainsFunc(test.lacks, shown) || slices.ContainsFunc(test.has, func(part string) bool { return !shown(part) }) {
			t.Errorf("%s: %s", name, text)
		}
		if *s.Module != (Module{Path: "x.io/bus/v2", Version: "v2.1.0"}) || s.OwnedBy != "main.a.conn" {
			t.Errorf("%s: module %v, owned by %q", name, s.Module, s.OwnedBy)
		}
		if len(s.AddedBy) > 0 && !s.AddedBy[0].Stack[1].Key {
			t.Errorf("%s: the key line is not the container's caller: %v", name, s.AddedBy[0].Stack)
		}
	}
}

func TestATraceThatABurstEndedGivesNoRate(t *testing.T) {
	adding := func(count int64) []snapshot.TracedStack {
		return []snapshot.TracedStack{{Stack: stack("x.io/bus/v2.(*Conn).keep main.main"), Count: count}}
	}
	for lasted, want := range map[time.Duration]float64{time.Millisecond: 0, time.Second: 100} {
		all := closelyWatched(snapshot.Mechanism{}, &snapshot.Trace{Added: adding(200)})
		last := all[len(all)-1]
		last.Traces = append(last.Traces, snapshot.Trace{Focus: last.Traces[0].Focus, Duration: lasted, CutOff: true, Added: adding(100)})
		if got := Analyze(all, Options{}).Suspects[0].AddedBy[0]; got.Count != 300 || got.PerSecond != want {
			t.Errorf("cut off after %v: %d at %v a second, want 300 at %v", lasted, got.Count, got.PerSecond, want)
		}
	}
}

func TestATraceThatMissedMostMembersGivesNoRate(t *testing.T) {
	for count, want := range map[int64]float64{20: 0, 180: 90} { // 100 come each second
		trace := &snapshot.Trace{Added: []snapshot.TracedStack{{Stack: stack("x.io/bus/v2.(*Conn).keep main.main"), Count: count}}}
		if got := Analyze(closelyWatched(snapshot.Mechanism{}, trace), Options{}).Suspects[0].AddedBy[0]; got.PerSecond != want {
			t.Errorf("%d were seen: %v a second, want %v", count, got.PerSecond, want)
		}
	}
}

func TestATraceSettlesAQueue(t *testing.T) {
	for taker, want := range map[string]Kind{"main.take main.work": UnboundedChannel, "main.take main.main": GrowingCollection} {
		expect(t, closelyWatched(snapshot.Mechanism{}, &snapshot.Trace{
			Added:   []snapshot.TracedStack{{Stack: stack("main.put main.main"), Count: 200}},
			Removed: []snapshot.TracedStack{{Stack: stack(taker), Count: 50}},
		}), string(want)+" bus.Conn.held")
	}
}

func TestNativeMemoryTakesItsKindFromItsStack(t *testing.T) {
	for function, want := range map[string]string{"db::WriteBatch::Put": "uncommitted-bytes", "strdup": "native-growth"} {
		r := expect(t, steadyHeap(func(s *snapshot.Snapshot, step int64) {
			s.Memory = snapshot.Memory{AnonOutsideHeapBytes: step * mib, AnonRSSBytes: (8 + step) * mib}
			touched := stack(function + " runtime.cgocall main._Cfunc_put main.save.func1 main.save main.main")
			touched[3].Line = touched[4].Line // cgo's closure
			s.Traces = []snapshot.Trace{{Duration: time.Second, Added: []snapshot.TracedStack{{Stack: touched, Count: 256, Bytes: mib}}}}
		}), want)
		if line := r.Suspects[0].AddedBy[0].Stack[4]; !line.Key || !line.Own {
			t.Errorf("the Go line is not marked: %+v", r.Suspects[0].AddedBy)
		}
	}
}

func TestLeakedGoroutinesSayWhereTheyWereStarted(t *testing.T) {
	r := expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
		s.Graph = graphOf(holder("go:main.wait", 100*step, mib*step))
		s.Graph.Starts = map[string]snapshot.Stack{"main.wait": stack("main.launch")}
	}), "goroutine-leak main.wait")
	if s := r.Suspects[0]; s.AddedBy[0].Stack[0].Function != "main.launch" {
		t.Errorf("%+v", s)
	}
}

func TestSourceNamesAHolderThatTheExecutableDoesNot(t *testing.T) {
	for field, want := range map[string]string{"main.a.field+16": "main.a.pending", "main.a.x": "main.a.x"} {
		all := play(func(s *scene) {
			s.x = container(field, snapshot.ShapeSlice, "main.item", s.members)
			s.traced(0, 0)
		})
		options := Options{Ignore: []string{want}}
		plumbing.Of(&options).VariableAt = func(snapshot.Frame) string { return "main.a.pending" }
		r := Analyze(all, options)
		if s := r.Suspects[0]; s.Holder != want || !slices.Contains(s.Path, want) || !s.Ignored || s.ID != Analyze(all, Options{}).Suspects[0].ID {
			t.Errorf("%s: %+v", field, s)
		}
	}
}
