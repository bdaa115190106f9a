package gate

import (
	"cmp"
	"errors"

	"github.com/leakhunt/leakhunt/analyze"
)

// A Watch remembers the processes that a watch has seen end, whose snapshots may since have been thinned.
type Watch struct {
	Gate
	earlier error
}

// ProcessEnded judges the result for a process that has been replaced, and remembers a failure.
func (w *Watch) ProcessEnded(r *analyze.Result) {
	if err := w.Judge(r); IsMet(err) {
		w.earlier = beforeRestart(err)
	}
}

// Conclude returns the outcome of the watch, given that of the report on its snapshots.
func (w *Watch) Conclude(reported error) error {
	if failure, ok := errors.AsType[Failure](reported); reported == nil || ok && !failure.Met {
		return cmp.Or(w.earlier, reported)
	}
	return reported
}
