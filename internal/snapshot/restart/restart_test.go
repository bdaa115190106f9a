package restart

import (
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

func TestEverySignOfARestartEndsTheRun(t *testing.T) {
	start := time.Unix(1e9, 0)
	for name, test := range map[string]struct {
		change func(*snapshot.Snapshot)
		want   int
	}{
		"nothing":              {func(*snapshot.Snapshot) {}, 3},
		"a rounded start time": {func(s *snapshot.Snapshot) { s.Target.StartTime = start.Add(time.Second) }, 3},
		"an unknown pid":       {func(s *snapshot.Snapshot) { s.Target.PID = 0 }, 3},
		"pid":                  {func(s *snapshot.Snapshot) { s.Target.PID++ }, 1},
		"build":                {func(s *snapshot.Snapshot) { s.Target.BuildID = "b" }, 1},
		"start time":           {func(s *snapshot.Snapshot) { s.Target.StartTime = start.Add(time.Minute) }, 1},
		"total allocated":      {func(s *snapshot.Snapshot) { s.Memory.TotalAllocBytes-- }, 1},
		"a site's allocations": {func(s *snapshot.Snapshot) { s.Heap.Sites[0].AllocatedBytes-- }, 1},
	} {
		var all []*snapshot.Snapshot
		for range 3 {
			all = append(all, &snapshot.Snapshot{
				Target: snapshot.Target{PID: 7, BuildID: "a", StartTime: start},
				Memory: snapshot.Memory{TotalAllocBytes: 100},
				Heap:   &snapshot.Heap{Sites: []snapshot.Site{{Stack: snapshot.Stack{{Function: "main.f"}}, AllocatedBytes: 100}}},
			})
		}
		test.change(all[2])
		if got := SinceLast(all); got != test.want || Between(all[1], all[2]) != (test.want == 1) {
			t.Errorf("%s: the last run has %d snapshots, want %d", name, got, test.want)
		}
	}
}
