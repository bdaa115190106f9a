package capture

import (
	"errors"

	"github.com/leakhunt/leakhunt/profile"
)

// A session is what a capture and a watch share.
type session struct {
	target   *target
	history  *history
	progress Progress
	listener func(Progress)
}

func (s *session) open(o Options, openHistory func(string, func(profile.Note)) (*history, error)) (err error) {
	if o.URL == "" && o.PID == 0 && o.Program == nil {
		return errors.New("there is no target; give a URL, a pid or a program")
	}
	if s.target, err = openTarget(o, func(code, message string) { s.history.note(code, message) }); err != nil {
		return err
	}
	s.listener = o.Progress
	if s.history, err = openHistory(o.Dir, func(note profile.Note) { s.tell("", &note) }); err != nil {
		s.target.close()
	}
	return err
}

func (s *session) close() {
	s.target.close()
	s.history.close()
}

func (s *session) step(name string) {
	s.progress.Step = name
	s.tell("", nil)
}

func (s *session) tell(taken Reason, note *profile.Note) {
	if s.listener != nil {
		p := s.progress
		p.Snapshots, p.Taken, p.Note = s.history.snapshots, taken, note
		s.listener(p)
	}
}

// noteSkipped records a snapshot that failed, and that the run goes on without.
func (s *session) noteSkipped(err error) {
	s.history.note("snapshot-failed", "a snapshot was skipped: "+causeOf(err))
}
