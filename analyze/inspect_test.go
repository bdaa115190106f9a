package analyze

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// inspectedSnapshot has the given number of sessions, of 1,000 bytes each.
func inspectedSnapshot(sessions int64) *snapshot.Snapshot {
	app := snapshot.Step{Kind: snapshot.StepGlobal, Name: "main.app"}
	field := snapshot.Step{Kind: snapshot.StepField, Owner: "main.App", Name: "sessions"}
	element := snapshot.Step{Kind: snapshot.StepElement}
	bytes := 1000 * sessions
	main, walk, open := &snapshot.Frame{Function: "main.main"}, &snapshot.Frame{Function: "main.walk"}, &snapshot.Frame{Function: "main.open"}
	return &snapshot.Snapshot{
		Time: time.Unix(sessions, 0), Target: snapshot.Target{PID: 7},
		Heap: &snapshot.Heap{Sites: []snapshot.Site{
			{Stack: snapshot.Stack{open, walk, walk, main}, Bytes: bytes, Objects: sessions},
			{Stack: snapshot.Stack{walk, main}, Bytes: 500},
		}},
		Graph: &snapshot.Graph{
			ReachableBytes: bytes + 500,
			Holders: []*snapshot.Holder{
				{Step: app, Bytes: bytes + 500, Children: []*snapshot.Holder{
					{Step: field, Bytes: bytes, Children: []*snapshot.Holder{{Step: element, Type: "main.Session", Bytes: bytes}}},
					{Step: snapshot.Step{Kind: snapshot.StepField, Owner: "main.App", Name: "config"}, Bytes: 400},
					{Step: snapshot.Step{Kind: snapshot.StepOther}, Bytes: 100},
				}},
				{Step: snapshot.Step{Kind: snapshot.StepGoroutine, Name: "main.poll"}, Refs: sessions, StackBytes: 100 * sessions},
			},
			Dominators: []*snapshot.Dominator{{Type: "main.App", RetainedBytes: bytes + 500, Children: []*snapshot.Dominator{{Type: "main.Session", RetainedBytes: bytes}}}},
			Histogram: []snapshot.TypeUsage{
				{Type: "main.Session", Objects: sessions, ShallowBytes: bytes, Paths: []snapshot.TypePath{{Steps: []snapshot.Step{app, field, element}, Objects: sessions}}},
				{Type: "[]*main.Session", Objects: 1, ShallowBytes: 80, Paths: []snapshot.TypePath{{Steps: []snapshot.Step{app, field}, Objects: 1}}},
			},
		},
	}
}

func mustInspect(t *testing.T, o InspectOptions, snapshots ...*snapshot.Snapshot) *Inspection {
	t.Helper()
	in, err := Inspect(snapshots, o)
	if err != nil {
		t.Fatal(err)
	}
	return in
}

// outline writes a tree as "name=bytes+change{children}".
func (t *Tree) outline() string {
	var parts []string
	for _, child := range t.Children {
		part := fmt.Sprintf("%s=%d", child.Name, child.Bytes)
		if child.ChangeBytes != nil {
			part += fmt.Sprintf("%+d", *child.ChangeBytes)
		}
		if below := child.outline(); below != "" {
			part += "{" + below + "}"
		}
		parts = append(parts, part)
	}
	if t.OmittedChildren > 0 {
		parts = append(parts, fmt.Sprintf("%d more=%d", t.OmittedChildren, t.OmittedBytes))
	}
	return strings.Join(parts, " ")
}

func TestInspectGivesTheChangeFromTheFirstSnapshotToTheLast(t *testing.T) {
	in := mustInspect(t, InspectOptions{Views: Views()}, inspectedSnapshot(9), inspectedSnapshot(2), inspectedSnapshot(5))
	for want, tree := range map[string]*Tree{
		"main.app=9500+7000{main.App.sessions=9000+7000{[]=9000+7000} main.App.config=400+0 (other)=100} main.poll (stack)=900+700": in.Holders,
		"main.App=9500+7000{main.Session=9000+7000}":                                         in.Dominators,
		"main.main=9500+7000{main.walk=9500+7000{main.walk=9000+7000{main.open=9000+7000}}}": in.Allocations,
	} {
		if got := tree.outline(); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	if row := in.Histogram[0]; *row.ChangeBytes != 7000 || *row.ChangeObjects != 7 {
		t.Errorf("histogram: %+v", row)
	}
	if want := []GoroutineUsage{{Function: "main.poll", Count: 9, StackBytes: 900, ChangeCount: new(int64(7)), ChangeBytes: new(int64(700))}}; !reflect.DeepEqual(in.Goroutines, want) {
		t.Errorf("goroutines: %+v", in.Goroutines)
	}
	if recursive := in.Functions[1]; recursive.Function != "main.walk" || recursive.Bytes != 500 || recursive.CumulativeBytes != 9500 {
		t.Errorf("functions: %+v", in.Functions)
	}
}

func TestInspectTakesWhatTheFirstSnapshotLacksAsUnknown(t *testing.T) {
	first := inspectedSnapshot(2)
	first.Graph = &snapshot.Graph{}
	for _, snapshots := range [][]*snapshot.Snapshot{{first, inspectedSnapshot(9)}, {inspectedSnapshot(9)}} {
		text, err := json.Marshal(mustInspect(t, InspectOptions{}, snapshots...))
		if err != nil || strings.Contains(string(text), "change") || strings.Contains(string(text), "null") {
			t.Errorf("%s, %v", text, err)
		}
	}
}

func TestInspectFiltersATreeAndSumsWhatItLeavesOut(t *testing.T) {
	for _, test := range []struct {
		options InspectOptions
		want    string
	}{
		{InspectOptions{Depth: 1}, "main.app=9500{3 more=9500} main.poll (stack)=900"},
		{InspectOptions{Depth: 2, MinShare: 0.1}, "main.app=9500{main.App.sessions=9000{1 more=9000} 2 more=500} 1 more=900"},
		{InspectOptions{Name: "APP.SESS", Depth: 1}, "main.app=9500{main.App.sessions=9000{1 more=9000}}"},
		{InspectOptions{Name: "app.*ions", Depth: 2}, "main.app=9500{main.App.sessions=9000{[]=9000}}"},
		{InspectOptions{Name: "config", MinShare: 0.5}, "main.app=9500{main.App.config=400}"},
		{InspectOptions{Name: "(["}, ""},
	} {
		snapshot := inspectedSnapshot(9)
		if got := mustInspect(t, test.options, snapshot).Holders.outline(); got != test.want {
			t.Errorf("%+v:\ngot  %s\nwant %s", test.options, got, test.want)
		}
		if !reflect.DeepEqual(snapshot, inspectedSnapshot(9)) {
			t.Errorf("%+v changed the snapshot", test.options)
		}
	}
}

func TestInspectPrefersTheExactTypeForPaths(t *testing.T) {
	for name, want := range map[string]int{"main.Session": 1, "*main.Session": 1, "session": 2, "absent": 0} {
		in := mustInspect(t, InspectOptions{Views: []View{ViewPaths}, Name: name}, inspectedSnapshot(9))
		if len(in.Paths) != want || in.Paths == nil || in.Histogram != nil {
			t.Fatalf("%s: %+v", name, in)
		}
		if want > 0 && !slices.Equal(in.Paths[0].Steps, []string{"main.app", "main.App.sessions", "[]"}) {
			t.Errorf("%s: %q", name, in.Paths[0].Steps)
		}
	}
}

func TestInspectNotesCutTablesAndRestarts(t *testing.T) {
	restarted := inspectedSnapshot(9)
	restarted.Target.PID++
	in := mustInspect(t, InspectOptions{Views: []View{ViewHistogram}, Top: 1}, inspectedSnapshot(2), restarted)
	if len(in.Histogram) != 1 || len(in.Notes) != 2 || in.Notes[0].Code != "restart" || in.Notes[1].Code != "rows-omitted" {
		t.Errorf("%+v", in)
	}
}

func TestInspectCountsNativeMemoryWithAWarning(t *testing.T) {
	s := inspectedSnapshot(9)
	s.Graph.Holders[0].NativeBytes = 500
	if in := mustInspect(t, InspectOptions{}, s); in.Holders.Children[0].Bytes != 10_000 || len(in.Notes) != 1 || in.Notes[0].Code != "native-reserved" {
		t.Errorf("%+v", in)
	}
}

func TestInspectWithoutAGraphGivesOnlyAllocations(t *testing.T) {
	s := inspectedSnapshot(9)
	s.Graph = nil
	if _, err := Inspect([]*snapshot.Snapshot{s}, InspectOptions{}); !errors.Is(err, ErrNoGraph) {
		t.Errorf("got %v", err)
	}
	in := mustInspect(t, InspectOptions{Views: Views()}, s)
	if in.Basis != BasisProfile || in.Holders != nil || in.Allocations.Bytes != 9500 || in.Notes[0].Code != "no-graph" {
		t.Errorf("%+v", in)
	}
	if _, err := Inspect(nil, InspectOptions{Views: []View{ViewFunctions}}); !errors.Is(err, ErrNoHeapProfile) {
		t.Errorf("got %v", err)
	}
}
