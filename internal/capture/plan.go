package capture

import "github.com/leakhunt/leakhunt/internal/snapshot"

// A Plan is the caller's answer after a snapshot.
type Plan struct {
	// GoOn asks for another snapshot. A watch goes on regardless.
	GoOn bool
	// Awaiting says what the capture is waiting for, once it has taken its count, and SoFar
	// what it suspects by then. That may be empty.
	Awaiting, SoFar string
	Detail          Detail
}

// A Detail says what the next heap graphs should look at more closely, and what should
// be traced between them. The zero Detail asks for nothing.
type Detail struct {
	// Focus comes most important first.
	Focus  []snapshot.Focus
	Native bool
}

// ask has the caller plan what follows the latest snapshot, and reports whether to go on.
func (s *session) ask(next func(Progress) Plan) bool {
	if next == nil {
		return s.progress.Done < s.progress.Total
	}
	s.progress.Snapshots, s.progress.GraphIn = s.history.snapshots, s.graphIn()
	plan := next(s.progress)
	s.detail, s.progress.Awaiting, s.progress.SoFar = plan.Detail, plan.Awaiting, plan.SoFar
	s.target.pace.willStudy = s.hasNewFocus()
	return plan.GoOn
}
