package capture

import (
	"context"
	"time"

	"github.com/leakhunt/leakhunt/internal/goheap/live"
	"github.com/leakhunt/leakhunt/internal/proc"
	"github.com/leakhunt/leakhunt/profile"
)

// A grapher adds the heap graph of one Go process to its snapshots.
type grapher struct {
	process  *proc.Process
	maxPause time.Duration
}

func newGrapher(process *proc.Process, maxPause time.Duration) *grapher {
	return &grapher{process: process, maxPause: maxPause}
}

// take fills in what it can, and turns every failure into a note.
func (g *grapher) take(_ context.Context, snapshot *profile.Snapshot) {
	message := "this build cannot read a heap graph"
	if _, err := live.Image(g.process); err != nil {
		message = err.Error()
	}
	snapshot.Notes = append(snapshot.Notes, profile.Note{Code: "no-graph", Message: message})
}

// close releases the grapher's memory. The process stays open.
func (g *grapher) close() {}
