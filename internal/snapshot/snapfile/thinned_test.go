package snapfile

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"sync"
	"testing"
)

// A racedFS calls meanwhile once, before the first snapshot's file is opened.
type racedFS struct {
	fs.FS
	meanwhile func()
}

func (r racedFS) Open(name string) (fs.File, error) {
	if name != manifestFile {
		r.meanwhile()
	}
	return r.FS.Open(name)
}

func TestASnapshotThatIsThinnedDuringAReadIsNotDamaged(t *testing.T) {
	dir := writeCapture(t, fullSnapshot(1), fullSnapshot(2), fullSnapshot(3))
	w, err := Resume(dir)
	must(t, err)
	defer w.Close()
	var thinErr error
	got, err := NewDecoder(Limits{}).Open(racedFS{os.DirFS(dir), sync.OnceFunc(func() { thinErr = w.Keep([]int{0, 2}) })}, dir)
	must(t, errors.Join(err, thinErr))
	if len(got) != 2 || !slices.Equal(got[1].Notes, fullSnapshot(3).Notes) {
		t.Errorf("%d snapshots, notes %v", len(got), got[len(got)-1].Notes)
	}
}
