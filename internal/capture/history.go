package capture

import (
	"cmp"
	"errors"
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/wording"
	"github.com/leakhunt/leakhunt/internal/capture/recorder"
	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

// maxNotes bounds the notes of a watch over a target that keeps restarting.
const maxNotes = 20

const noteNotSaved = "not-saved"

// A history holds the snapshots taken so far, and saves those that it can. If the disk fills, the
// report is still made from memory.
type history struct {
	// exited is set once the process is known to have ended.
	exited bool
	// writer is nil when nothing is to be saved.
	writer *snapfile.Writer
	// claimFolder, if set, gives the writer once there is a snapshot.
	claimFolder func() (*snapfile.Writer, error)
	snapshots   []*snapshot.Snapshot
	// limit, unless zero, is the number that they are thinned to.
	limit int
	// saved are the snapshots in the folder, in its order. While the disk is full
	// they lag behind.
	saved []*snapshot.Snapshot
	// unsaved is the error that keeps saved from being up to date.
	unsaved error
	notes   []snapshot.Note
	facts   snapfile.Facts
	rises   recorder.Log
	// onNote hears each note as it is added.
	onNote func(snapshot.Note)
}

func createHistory(dir string, onNote func(snapshot.Note)) (h *history, err error) {
	h = &history{onNote: onNote}
	if dir != "" {
		h.writer, err = snapfile.Create(dir)
	}
	return h, err
}

// resumeHistory continues the capture in dir, or starts one.
func resumeHistory(dir string, onNote func(snapshot.Note)) (*history, error) {
	writer, err := snapfile.Resume(dir)
	if err != nil {
		return nil, err
	}
	h := &history{writer: writer, onNote: onNote}
	if writer.Len() > 0 {
		if h.snapshots, err = snapfile.Open(dir, snapfile.Limits{}); err != nil {
			h.close()
			return nil, err
		}
		h.saved, h.facts = slices.Clone(h.snapshots), snapfile.FactsOf(h.snapshots[len(h.snapshots)-1])
		h.rises.Put(h.snapshots[len(h.snapshots)-1].Rises...)
	}
	return h, nil
}

func (h *history) add(s taken) {
	h.facts.AddTo(s.Snapshot)
	s.Wanted = 0              // A snapshot's folder may be read by itself.
	s.Rises = h.rises.Rises() // for the verdict so far
	s.Time = s.Time.Round(0)  // without its monotonic reading, as it is saved, so that both give one report
	for _, earlier := range slices.Backward(h.snapshots) {
		if earlier.Graph != nil && s.Graph != nil {
			shareUnchanged(earlier.Graph, s.Graph)
			break
		}
	}
	at := len(h.snapshots)
	for s.late && at > 0 && h.snapshots[at-1].Time.After(s.Time) {
		at--
	}
	h.snapshots = slices.Insert(slices.Clip(h.snapshots), at, s.Snapshot)
	if h.limit > 0 && len(h.snapshots) > h.limit {
		var kept []*snapshot.Snapshot
		for _, i := range thin(h.snapshots, h.limit) {
			kept = append(kept, h.snapshots[i])
		}
		h.snapshots = kept
	}
	h.save()
}

// save brings the folder up to date, with whatever an earlier try could not do.
func (h *history) save() {
	if h.writer == nil && h.claimFolder != nil {
		h.writer, h.unsaved = h.claimFolder()
	}
	if h.writer == nil {
		return
	}
	failedBefore := h.unsaved != nil
	if h.unsaved = cmp.Or(h.deleteThinned(), h.writeMissing()); h.unsaved != nil && !failedBefore {
		h.onNote(snapshot.Note{Code: noteNotSaved, Message: wording.Sentence(h.unsaved.Error() + "; it will be tried again at each snapshot")})
	}
	_ = h.writer.AddFacts(h.facts) // the report has them either way
	h.saveRises()
	for _, note := range h.notes {
		_ = h.writer.AddNote(note) // does nothing for a note that was saved
	}
}

func (h *history) deleteThinned() error {
	var indexes []int
	var kept []*snapshot.Snapshot
	for i, s := range h.saved {
		if slices.Contains(h.snapshots, s) {
			indexes, kept = append(indexes, i), append(kept, s)
		}
	}
	if len(kept) == len(h.saved) {
		return nil
	}
	listed := h.writer.Len()
	err := h.writer.Keep(indexes)
	if h.writer.Len() < listed { // Even if some files could not be deleted.
		h.saved = kept
	}
	return err
}

// writeMissing starts with the newest, which matters most if few will fit.
func (h *history) writeMissing() error {
	at := len(h.saved)
	for _, s := range slices.Backward(h.snapshots) {
		if i := slices.Index(h.saved, s); i >= 0 {
			at = i
			continue
		}
		if err := h.writer.Insert(at, s); err != nil {
			return err
		}
		h.saved = slices.Insert(h.saved, at, s)
	}
	return nil
}

// AllSaved reports whether the folder has all that [Run] or [Watch] returned.
func AllSaved(snapshots []*snapshot.Snapshot) bool {
	return !snapshots[len(snapshots)-1].Unsaved
}

// note records something about the run as a whole.
func (h *history) note(code, message string) {
	note := snapshot.Note{Code: code, Message: wording.Sentence(message)}
	if slices.Contains(h.notes, note) {
		return
	}
	h.notes = append(h.notes[max(0, len(h.notes)+1-maxNotes):], note)
	if h.writer != nil {
		_ = h.writer.AddNote(note) // the report has it either way
	}
	h.onNote(note)
}

// learn records facts about the run as a whole.
func (h *history) learn(facts snapfile.Facts) {
	h.facts = h.facts.With(facts)
	if h.writer != nil {
		_ = h.writer.AddFacts(h.facts) // save tries again
	}
}

// noteShortage records that the process ran out of memory, if that is what err says.
func (h *history) noteShortage(err error) {
	if errors.Is(err, proc.ErrOOMKilled) || errors.Is(err, ErrOutOfMemory) {
		h.learn(snapfile.Facts{OutOfMemory: true})
		h.note("out-of-memory", "memory ran out, or was about to; no snapshot shows that moment")
	}
	if h.exited = isEnded(err); errors.Is(err, ErrOutOfMemory) && errors.Is(err, proc.ErrExited) {
		h.blameLastRise()
	}
}

// result returns the snapshots with the run's notes on the last, as [snapshot.Open] would. It drops the
// advice to add --pid where that pid has since ended or been replaced.
func (h *history) result() []*snapshot.Snapshot {
	h.save()
	snapshots := slices.Clone(h.snapshots)
	last := len(snapshots) - 1
	for i, original := range h.snapshots {
		s := *original
		if s.Rises = nil; i == last {
			s.Notes, s.Rises = slices.Concat(s.Notes, h.notes), h.rises.Rises()
			h.facts.AddTo(&s)
		}
		if h.exited || s.Target.PID != h.snapshots[last].Target.PID {
			s.Notes = slices.DeleteFunc(slices.Clone(s.Notes), func(n snapshot.Note) bool { return n.Code == noteTryPID })
		}
		snapshots[i] = &s
	}
	if h.unsaved != nil {
		snapshots[last].Unsaved = true
		addNote(snapshots[last], noteNotSaved, h.unsaved.Error()+
			"; this report is complete, but the folder lacks some snapshots: free some space, or choose another folder with -o")
	}
	return snapshots
}

func (h *history) close() {
	if h.writer != nil {
		_ = h.writer.Close() // every snapshot is on disk already
		h.writer = nil
	}
}
