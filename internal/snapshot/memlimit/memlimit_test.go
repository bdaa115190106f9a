package memlimit

import (
	"testing"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

func TestTheLimitWithLeastRoomIsNearest(t *testing.T) {
	const liveHeapBytes = 100
	for name, c := range map[string]struct {
		memory             snapshot.Memory
		nearest, ofProcess Limit
	}{
		"no limit":        {snapshot.Memory{RSSBytes: 300}, Limit{0, 300}, Limit{0, 300}},
		"mapped files":    {snapshot.Memory{LimitBytes: 1000, RSSBytes: 990, AnonRSSBytes: 200}, Limit{1000, 200}, Limit{1000, 200}},
		"a shared cgroup": {snapshot.Memory{LimitBytes: 1000, ChargedBytes: 900, AnonRSSBytes: 200}, Limit{1000, 900}, Limit{1000, 900}},
		"no RSS":          {snapshot.Memory{LimitBytes: 1000}, Limit{1000, 100}, Limit{1000, 0}},
		"the runtime's is nearer": {
			snapshot.Memory{LimitBytes: 1000, ChargedBytes: 300, RuntimeLimitBytes: 500, StackBytes: 10}, Limit{500, 110}, Limit{1000, 300}},
		"the runtime's is lower, but further": {
			snapshot.Memory{LimitBytes: 1000, ChargedBytes: 900, RuntimeLimitBytes: 500}, Limit{1000, 900}, Limit{1000, 900}},
		"only the runtime's": {snapshot.Memory{RuntimeLimitBytes: 500, SysBytes: 400, HeapReleasedBytes: 50}, Limit{500, 100}, Limit{0, 350}},
	} {
		if nearest, ofProcess := Nearest(c.memory, liveHeapBytes), OfProcess(c.memory); nearest != c.nearest || ofProcess != c.ofProcess {
			t.Errorf("%s: %v and %v, want %v and %v", name, nearest, ofProcess, c.nearest, c.ofProcess)
		}
	}
}
