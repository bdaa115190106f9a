package capture

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/endpoint"
	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/restart"
)

// enoughGraphs is how many heap graphs the analyser needs before it prefers them to a longer series of
// profiles. They must also span half of the snapshots.
const enoughGraphs = 6

// A session is what a capture and a watch share.
type session struct {
	// interim says that the next graph is neither the first nor meant to be the last.
	interim bool
	target  *target
	history *history
	// pending is the graph that is being read, if one is.
	pending *pendingGraph
	// meter runs from the start of a graph until it has been saved and judged.
	meter      *meter
	chargedCPU time.Duration
	// detail is what the caller last asked the graphs to look at.
	detail   Detail
	progress Progress
	listener func(Progress)
	// saidWhyNoGraph is set once the run as a whole has a note on why it has none.
	saidWhyNoGraph bool
	// turn, if set, is shared with the other captures of a command, and is held except while waiting.
	turn *sync.Mutex
}

func (s *session) open(o Options, openHistory func(string, func(snapshot.Note)) (*history, error)) (err error) {
	if o.URL == "" && o.PID == 0 && o.Program == nil {
		return errors.New("there is no target; give a URL, a pid or a program")
	}
	if s.target, err = openTarget(o); err != nil {
		return err
	}
	s.chargedCPU = proc.OwnCPUTime()
	s.listener = o.Progress
	if s.history, err = openHistory(o.Dir, func(note snapshot.Note) { s.tell("", &note) }); err != nil {
		s.target.close()
		return err
	}
	s.target.rises = &s.history.rises
	return nil
}

func (s *session) close() {
	s.dropGraph()
	s.target.close()
	s.history.close()
}

// offTurn lets the command's other captures work during a wait.
func (s *session) offTurn(wait func()) {
	if s.turn != nil {
		s.turn.Unlock()
		defer s.turn.Lock()
	}
	wait()
}

func (s *session) step(name string) {
	s.progress.Step = name
	s.tell("", nil)
}

func (s *session) tell(taken Reason, note *snapshot.Note) {
	if s.listener != nil {
		p := s.progress
		p.Snapshots, p.Rises, p.Taken, p.Note = s.history.snapshots, s.history.rises.Rises(), taken, note
		s.listener(p)
	}
}

// noteSkipped records a snapshot that failed, and that the run goes on without.
func (s *session) noteSkipped(err error) {
	s.history.note("snapshot-failed", "a snapshot was skipped: "+endpoint.Cause(err))
}

// noteUnseen ends a series by saying why its only try at a graph failed.
func (s *session) noteUnseen() {
	t := s.target
	if t.unsaid != nil && !t.gaveGraph {
		s.saidWhyNoGraph = true
		s.history.note(noteNoGraph, t.unsaid.Error())
	}
}

// result returns the snapshots, with a note on the last if too few have a graph.
func (s *session) result() []*snapshot.Snapshot {
	s.target.recorder.Stop()
	snapshots := s.history.result()
	if message := tooFewGraphs(snapshots[len(snapshots)-restart.SinceLast(snapshots):], s.saidWhyNoGraph); message != "" && s.target.options.readsGraphs() {
		addNote(snapshots[len(snapshots)-1], "few-graphs", message)
	}
	return snapshots
}

// tooFewGraphs says so if profiles will be judged for want of graphs, unless a
// note already says why there are none.
func tooFewGraphs(snapshots []*snapshot.Snapshot, explained bool) string {
	if slices.ContainsFunc(snapshots, func(s *snapshot.Snapshot) bool { return s.Light }) {
		return "" // they were meant to be few
	}
	var at []int
	for i, s := range snapshots {
		if s.Graph != nil {
			at = append(at, i)
		}
		explained = explained || s.GraphFailed
	}
	enough := len(at) >= enoughGraphs && 2*(at[len(at)-1]-at[0]+1) >= len(snapshots)
	if enough || len(snapshots) < enoughGraphs || len(at) == 0 && explained {
		return ""
	}
	text := fmt.Sprintf("only %d of %d snapshots have a heap graph, and a verdict by graphs needs %d that span half of them",
		len(at), len(snapshots), enoughGraphs)
	if explained {
		return text
	}
	return text + ": graphs were slow, or memory was short; look for longer, or run leakhunt where it has a core and memory to spare"
}
