package snapfile

import (
	"fmt"
	"slices"
	"testing"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

type savedFacts struct{ Incomplete, GraphFailed, OutOfMemory, WorkersUnseen bool }

func lastFacts(t *testing.T, dir string) savedFacts {
	t.Helper()
	all := mustOpen(t, dir)
	s := all[len(all)-1]
	return savedFacts{s.Incomplete, s.GraphFailed, s.OutOfMemory, s.WorkersUnseen}
}

func TestOnlyFormat1HasFactsInItsNotes(t *testing.T) {
	for _, c := range []struct {
		ofCapture, ofSnapshot string
		want                  savedFacts
	}{
		{`{"code": "out-of-memory"}`, ``, savedFacts{OutOfMemory: true}},
		{`{"code": "workers-unseen"}`, ``, savedFacts{WorkersUnseen: true}},
		{``, `{"code": "no-graph"}`, savedFacts{GraphFailed: true}},
		{``, `{"code": "truncated"}`, savedFacts{Incomplete: true}},
		{``, `{"code": "cut", "message": "The goroutine dump seems cut short."}`, savedFacts{Incomplete: true}},
		{``, `{"code": "cut", "message": "The profile's end is missing, but all of its memory in use is accounted for."}`, savedFacts{}},
	} {
		for format, want := range map[int]savedFacts{1: c.want, 2: {}} {
			dir := copyOfFormat1(t)
			overwrite(t, dir, manifestFile, fmt.Sprintf(`{"format": %d, "snapshots": ["0001"], "notes": [%s]}`, format, c.ofCapture))
			overwrite(t, dir, "0001/"+figuresFile, fmt.Sprintf(`{"format": %d, "notes": [%s]}`, format, c.ofSnapshot))
			wantEqual(t, lastFacts(t, dir), want)
		}
	}
}

func TestAResumedCaptureOfFormat1KeepsItsFactsAndSavesNewOnes(t *testing.T) {
	dir := copyOfFormat1(t)
	overwrite(t, dir, manifestFile, `{"format": 1, "snapshots": ["0001"], "notes": [{"code": "out-of-memory"}]}`)
	w, err := Resume(dir)
	must(t, err)
	must(t, w.Add(&snapshot.Snapshot{Incomplete: true, GraphFailed: true}))
	must(t, w.AddFacts(Facts{WorkersUnseen: true}))
	must(t, w.Close())
	wantEqual(t, lastFacts(t, dir), savedFacts{true, true, true, true})
	wantEqual(t, mustOpen(t, dir)[0], fullSnapshot(1))
}

func TestAnEarlyGraphsGoroutinesGetTheirCurrentNames(t *testing.T) {
	root := &snapshot.Holder{Step: snapshot.Step{Kind: snapshot.StepGoroutine, Name: "v2.(*Conn).read"}}
	migrateSnapshot(&snapshot.Snapshot{
		Graph:      &snapshot.Graph{Holders: []*snapshot.Holder{root}},
		Goroutines: []snapshot.GoroutineGroup{{Stack: snapshot.Stack{{Function: "x.io/bus/v2.(*Conn).read"}}}},
	}, 1)
	wantEqual(t, root.Name, "bus.(*Conn).read")
}

func TestAFormat1CaptureGetsATableOfFieldsFromItsTree(t *testing.T) {
	g := mustOpen(t, "../../../testdata/capture-format-1")[0].Graph
	i := slices.IndexFunc(g.Fields, func(f *snapshot.FieldUsage) bool { return f.Shape != nil })
	if i < 0 || g.Fields[i].String() != "shop.Cache.items" || g.Fields[i].Shape.Length != 100 {
		t.Errorf("fields: %+v", g.Fields)
	}
}
