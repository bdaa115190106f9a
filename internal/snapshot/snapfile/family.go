package snapfile

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// otherName is all that a manifest may list as another process's capture.
var otherName = regexp.MustCompile(`^process-\d{1,9}$`)

// CreateOther starts the capture of another process of the same command, in a folder inside this one.
// It is listed first, so that its loss shows.
func (w *Writer) CreateOther() (*Writer, error) {
	next := w.manifest
	name := fmt.Sprintf("process-%d", len(next.Others)+2)
	next.Others = append(next.Others, name)
	if err := w.save(next); err != nil {
		return nil, fmt.Errorf("%s: saving the manifest: %w", w.dir, err)
	}
	return Create(filepath.Join(w.dir, name))
}

// openOthers gives last the captures of its command's other processes.
func (d *Decoder) openOthers(fsys fs.FS, name string, others []string, last *snapshot.Snapshot) error {
	for _, other := range others {
		var snapshots []*snapshot.Snapshot
		sub, err := fs.Sub(fsys, other)
		if err == nil {
			snapshots, _, err = d.open(sub, filepath.Join(name, other))
		}
		switch {
		case err == nil:
			last.Others = append(last.Others, snapshots)
		case isFatal(err):
			return err
		default:
			last.WorkersUnseen = true
			last.Notes = append(last.Notes, snapshot.Note{Code: noteDamaged, Message: fmt.Sprintf("Skipped %s as damaged: %v.", other, err)})
		}
	}
	return nil
}
