package capture

import (
	"errors"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

func TestAPodsOOMKillIsPutDownToTheRiseThatItsAgentLastSent(t *testing.T) {
	top, killed := time.Unix(1e9, 0), errors.Join(ErrOutOfMemory, proc.ErrExited)
	for name, c := range map[string]struct {
		lastSnapshot time.Duration
		err          error
		fatal        bool
	}{
		"killed in it":        {-time.Second, killed, true},
		"killed much later":   {time.Minute, killed, false},
		"only the agent left": {-time.Second, ErrOutOfMemory, false},
		"it only exited":      {-time.Second, proc.ErrExited, false},
	} {
		m, err := NewMirror(Options{Count: 12})
		if err != nil {
			t.Fatal(err)
		}
		m.Add(&snapshot.Snapshot{Time: top.Add(c.lastSnapshot)})
		m.Record([]snapshot.Rise{{Time: top.Add(-time.Second), TopTime: top, PeakBytes: 1 << 30}})
		snapshots, err := m.Result(false, c.err)
		if err != nil || len(snapshots[0].Rises) != 1 || snapshots[0].Rises[0].Fatal != c.fatal {
			t.Errorf("%s: %v, %+v", name, err, snapshots)
		}
	}
}
