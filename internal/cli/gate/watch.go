package gate

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A Watch is a gate over every process that a watch sees. A leak that ends in a
// crash must not pass because the next process is young.
type Watch struct {
	Gate
	earlier error
}

// ProcessEnded judges the result for a process that has been replaced, and remembers a failure.
func (w *Watch) ProcessEnded(r *analyze.Result) {
	if failure, _ := errors.AsType[Failure](w.Judge(r)); failure.Met {
		w.earlier = fmt.Errorf("%w, before a restart", failure)
	}
}

// Conclude returns the outcome of the watch, given that of the report on its snapshots.
func (w *Watch) Conclude(snapshots []*snapshot.Snapshot, reported error) error {
	if reported == nil && w.IsSet() && heapsIn(latestRun(snapshots)) < capture.DefaultCount {
		reported = w.Undecided(fmt.Errorf("a gate needs %d snapshots of the latest process's heap to pass; "+
			"watch for longer, lower --interval, or raise --keep", capture.DefaultCount))
	}
	if failure, ok := errors.AsType[Failure](reported); reported == nil || ok && !failure.Met {
		return cmp.Or(w.earlier, reported)
	}
	return reported
}
