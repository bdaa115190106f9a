package analyze_test

import (
	"slices"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

func TestInspectShowsTheLatestGraphThatHasWhatAViewNeeds(t *testing.T) {
	first := &snapshot.Graph{ReachableBytes: 100, Dominators: []*snapshot.Dominator{{Type: "T", RetainedBytes: 100}}}
	last := &snapshot.Graph{ReachableBytes: 200, NoDominators: true}
	snapshots := []*snapshot.Snapshot{{Time: time.Unix(1, 0), Graph: first}, {Time: time.Unix(2, 0), Graph: last}}
	for view, wantBytes := range map[analyze.View]int64{analyze.ViewDominators: 100, analyze.ViewHolders: 200} {
		got, err := analyze.Inspect(snapshots, analyze.InspectOptions{Views: []analyze.View{view}})
		if err != nil {
			t.Fatal(err)
		}
		noted := slices.ContainsFunc(got.Notes, func(n analyze.Note) bool { return n.Code == "no-dominators" })
		if got.HeapBytes != wantBytes || noted != (wantBytes == 100) {
			t.Errorf("%s: a heap of %d bytes, notes %v", view, got.HeapBytes, got.Notes)
		}
	}
}
