package capture

import (
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

// A Mirror saves and shows a capture that runs on another machine, as [Run] would have.
type Mirror struct{ session }

// NewMirror uses Dir, Count and Progress of the options. The caller must close it.
func NewMirror(o Options) (m *Mirror, err error) {
	m = &Mirror{session{listener: o.Progress, progress: Progress{Total: o.Count}}}
	m.history, err = createHistory(o.Dir, func(note snapshot.Note) { m.tell("", &note) })
	if err == nil {
		m.Learn(snapfile.Facts{Wanted: o.Count})
	}
	return m, err
}

// Show displays how far the capture has come.
func (m *Mirror) Show(done int, awaiting, step string) {
	m.progress.Done, m.progress.Awaiting = max(0, done), awaiting
	m.step(step)
}

// Add saves a snapshot.
func (m *Mirror) Add(s *snapshot.Snapshot) {
	m.history.add(taken{Snapshot: s})
	m.tell(Scheduled, nil)
}

// Note records something about the capture as a whole, once.
func (m *Mirror) Note(note snapshot.Note) { m.history.note(note.Code, note.Message) }

// Learn records facts about the capture as a whole.
func (m *Mirror) Learn(facts snapfile.Facts) { m.history.learn(facts) }

// Record saves what is known of the rises so far.
func (m *Mirror) Record(rises []snapshot.Rise) {
	m.history.rises.Put(rises...)
	m.history.saveRises()
}

// Finish says that the capture ended by itself, so that its notes already say how.
func (m *Mirror) Finish() { m.progress.Awaiting = "" }

// Result is what [Run] returns. err says why the capture stopped short, if it did.
func (m *Mirror) Result(interrupted bool, err error) ([]*snapshot.Snapshot, error) {
	if err := m.conclude(interrupted, err); err != nil {
		return nil, err
	}
	return m.history.result(), nil
}

// Close releases the folder.
func (m *Mirror) Close() { m.history.close() }
