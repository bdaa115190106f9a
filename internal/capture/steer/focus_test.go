package steer

import (
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/graph/fields"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// withCache returns a snapshot whose heap is one map of 1 KiB members.
func withCache(second int, members int64) *snapshot.Snapshot {
	bytes := members << 10
	s := &snapshot.Snapshot{
		Time: time.Unix(int64(1e9+second), 0), Target: snapshot.Target{Runtime: "go1.26.8"},
		Graph: &snapshot.Graph{AllocatedBytes: bytes, ReachableBytes: bytes, TypedBytes: bytes, Coverage: 1, Holders: []*snapshot.Holder{{
			Step: snapshot.Step{Kind: snapshot.StepGlobal, Name: "main.cache"}, Refs: 1, Bytes: bytes, ShallowBytes: bytes,
			Shape: &snapshot.Shape{Kind: snapshot.ShapeMap, Count: 1, Length: members},
		}}},
	}
	fields.Tabulate(s.Graph, s.Target)
	return s
}

func TestOnlyWhatGrowsIsLookedAtAndFromTheFourthSnapshot(t *testing.T) {
	for _, perSecond := range []int64{0, 1000} {
		guide, progress := New(analyze.Options{}), capture.Progress{Total: capture.DefaultCount}
		for progress.Done = 1; progress.Done < progress.Total; progress.Done++ {
			progress.Snapshots = append(progress.Snapshots, withCache(progress.Done, 1000+perSecond*int64(progress.Done)))
			focus := guide.Next(progress).Detail.Focus
			got := len(focus) == 1 && focus[0].Path[focus[0].Holder].Name == "main.cache"
			if want := perSecond > 0 && progress.Done >= 4; got != want {
				t.Errorf("at %d members a second, snapshot %d gave the focus %v", perSecond, progress.Done, focus)
			}
		}
	}
}
