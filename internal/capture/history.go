package capture

import (
	"slices"

	"github.com/leakhunt/leakhunt/internal/wording"
	"github.com/leakhunt/leakhunt/profile"
)

// maxNotes bounds the notes of a watch over a target that keeps restarting.
const maxNotes = 20

// A history holds the snapshots taken so far, and saves what the disk accepts:
// a full disk costs the files, never the report.
type history struct {
	// writer is nil when nothing is to be saved.
	writer    *profile.Writer
	snapshots []*profile.Snapshot
	// saved says for each snapshot whether it is in the folder.
	saved []bool
	notes []profile.Note
	// onNote hears each note as it is added.
	onNote func(profile.Note)
}

func createHistory(dir string, onNote func(profile.Note)) (h *history, err error) {
	h = &history{onNote: onNote}
	if dir != "" {
		h.writer, err = profile.Create(dir)
	}
	return h, err
}

// resumeHistory continues the capture in dir, or starts one.
func resumeHistory(dir string, onNote func(profile.Note)) (*history, error) {
	writer, err := profile.Resume(dir)
	if err != nil {
		return nil, err
	}
	h := &history{writer: writer, onNote: onNote}
	if writer.Len() > 0 {
		if h.snapshots, err = profile.Open(dir, profile.Limits{}); err != nil {
			h.close()
			return nil, err
		}
		h.saved = slices.Repeat([]bool{true}, len(h.snapshots))
	}
	return h, nil
}

func (h *history) add(s *profile.Snapshot) {
	saved := false
	if h.writer != nil {
		err := h.writer.Add(s)
		h.noteUnsaved(err)
		saved = err == nil
	}
	h.snapshots, h.saved = append(h.snapshots, s), append(h.saved, saved)
}

func (h *history) noteUnsaved(err error) {
	const code = "not-saved"
	if err != nil && !slices.ContainsFunc(h.notes, func(n profile.Note) bool { return n.Code == code }) {
		h.note(code, err.Error()+"; this report is complete, but the folder lacks some snapshots: free some space, or choose another folder with -o")
	}
}

// note records something about the run as a whole.
func (h *history) note(code, message string) {
	note := profile.Note{Code: code, Message: wording.Sentence(message)}
	if slices.Contains(h.notes, note) {
		return
	}
	h.notes = append(h.notes[max(0, len(h.notes)+1-maxNotes):], note)
	if h.writer != nil {
		_ = h.writer.AddNote(note) // the report has it either way
	}
	h.onNote(note)
}

// keep drops all snapshots but those at the indexes, which are in order.
func (h *history) keep(indexes []int) {
	var snapshots []*profile.Snapshot
	var saved []bool
	var files []int
	file := 0
	for i, s := range h.snapshots {
		if _, kept := slices.BinarySearch(indexes, i); kept {
			snapshots, saved = append(snapshots, s), append(saved, h.saved[i])
			if h.saved[i] {
				files = append(files, file)
			}
		}
		if h.saved[i] {
			file++
		}
	}
	h.snapshots, h.saved = snapshots, saved
	if h.writer == nil {
		return
	}
	if err := h.writer.Keep(files); err != nil {
		// The folder's order is no longer known, so it is left as it stands.
		h.noteUnsaved(err)
		h.close()
	}
}

// result returns the snapshots with the run's notes on the last, as
// [profile.Open] would, but suggests no pid from before a restart.
func (h *history) result() []*profile.Snapshot {
	snapshots := slices.Clone(h.snapshots)
	last := len(snapshots) - 1
	for i, original := range h.snapshots {
		s := *original
		if i == last {
			s.Notes = slices.Concat(s.Notes, h.notes)
		} else if s.Target.PID != h.snapshots[last].Target.PID {
			s.Notes = slices.DeleteFunc(slices.Clone(s.Notes), func(n profile.Note) bool { return n.Code == noteTryPID })
		}
		snapshots[i] = &s
	}
	return snapshots
}

func (h *history) close() {
	if h.writer != nil {
		_ = h.writer.Close() // every snapshot is on disk already
		h.writer = nil
	}
}
