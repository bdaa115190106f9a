package gate

import (
	"errors"
	"slices"
	"testing"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

func TestAGatePassesOnlyWhatWasDecided(t *testing.T) {
	const passed, met, undecided = "passed", "met", "undecided"
	leak, growth := Gate{OnLeak: true}, Gate{MaxGrowthBytes: new(int64(100))}
	both := Gate{true, growth.MaxGrowthBytes}
	result := func(v analyze.Verdict, bytes *int64, suspects ...analyze.Suspect) *analyze.Result {
		return &analyze.Result{Verdict: v, GrowthBytes: bytes, Suspects: suspects}
	}
	small, large := new(int64(100)), new(int64(101))
	killed := result(analyze.Inconclusive, small)
	plumbing.Of(killed).OutOfMemory = true
	excused := result(analyze.NoLeak, large)
	plumbing.Of(excused).IgnoredGrowthBytes = 1
	for name, c := range map[string]struct {
		gate   Gate
		result *analyze.Result
		want   string
	}{
		"no gate":                      {Gate{}, result(analyze.Leak, large), passed},
		"leak":                         {leak, result(analyze.Leak, nil), met},
		"no leak":                      {leak, result(analyze.NoLeak, large), passed},
		"inconclusive":                 {leak, result(analyze.Inconclusive, small), undecided},
		"growth at the size":           {growth, result(analyze.Inconclusive, small), passed},
		"growth over the size":         {growth, result(analyze.NoLeak, large), met},
		"growth unknown":               {growth, result(analyze.Inconclusive, nil), undecided},
		"growth until a kill":          {growth, killed, undecided},
		"growth ignored":               {growth, excused, passed},
		"growth of another suspect":    {growth, result(analyze.Leak, large, analyze.Suspect{GrowthBytes: 1}), met},
		"one met and one undecided":    {both, result(analyze.Inconclusive, large), met},
		"one passed and one undecided": {both, result(analyze.Inconclusive, small), undecided},
	} {
		got := passed
		if failure, ok := errors.AsType[Failure](c.gate.Judge(c.result)); ok {
			got = map[bool]string{true: met, false: undecided}[failure.Met]
		}
		if got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}

func TestSnapshotsOfRSSAloneDoNotCountTowardsAPass(t *testing.T) {
	for graphs, passes := range map[int]bool{11: false, 12: true} {
		snapshots := slices.Repeat([]*snapshot.Snapshot{{Graph: &snapshot.Graph{}}}, graphs)
		r := &analyze.Result{}
		plumbing.Of(r).Processes = [][]*snapshot.Snapshot{append(snapshots, &snapshot.Snapshot{GraphFailed: true, Wanted: graphs + 1})}
		if err := (Gate{OnLeak: true}).CheckCapture(r); (err == nil) != passes || IsMet(err) {
			t.Errorf("with %d graphs: %v", graphs, err)
		}
	}
}
