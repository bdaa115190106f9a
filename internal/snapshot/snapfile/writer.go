package snapfile

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// maxCaptureNotes keeps the manifest of a watch that runs for weeks small.
const maxCaptureNotes = 100

// A Writer adds snapshots to a capture folder, which is valid at every moment
// and which no other Writer can open. It is not safe for concurrent use.
type Writer struct {
	dir      string
	madeDir  bool
	lock     *flock.Flock
	manifest manifest
	// damaged are listed snapshots that [Open] skips. They are left alone.
	damaged map[string]bool
	last    int
}

// Create starts a capture in dir, which must be missing or empty.
func Create(dir string) (*Writer, error) { return openWriter(dir, false) }

// Resume continues the capture in dir or, like [Create], starts one.
func Resume(dir string) (*Writer, error) { return openWriter(dir, true) }

func openWriter(dir string, resume bool) (*Writer, error) {
	_, err := os.Stat(dir)
	w := &Writer{dir: dir, madeDir: errors.Is(err, fs.ErrNotExist), lock: flock.New(filepath.Join(dir, lockFile))}
	if err := w.open(resume); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", dir, err), w.lock.Close())
	}
	return w, nil
}

func (w *Writer) open(resume bool) error {
	if err := os.MkdirAll(w.dir, 0o700); err != nil {
		return fmt.Errorf("%w; choose another folder", err)
	}
	// Check before locking too, so that no lock file is made in a folder that is not ours.
	if _, err := w.survey(resume); err != nil {
		return err
	}
	if locked, err := w.lock.TryLock(); err != nil {
		return fmt.Errorf("%w; choose another folder", err)
	} else if !locked {
		return errors.New("another leakhunt is writing to this folder; stop it, or choose another folder")
	}
	exists, err := w.survey(resume)
	if err != nil {
		return err
	}
	if exists {
		return w.findDamaged()
	}
	if err := w.save(manifest{Format: formatVersion, Snapshots: []string{}}); err != nil {
		_ = w.Close() // takes away what was made
		return fmt.Errorf("%w; choose another folder", err)
	}
	return nil
}

// survey checks that the folder may be written to, and loads its manifest.
func (w *Writer) survey(resume bool) (exists bool, err error) {
	entries, err := os.ReadDir(w.dir)
	if err != nil {
		return false, err
	}
	others := false
	for _, entry := range entries {
		name := entry.Name()
		exists = exists || name == manifestFile
		others = others || name != lockFile && name != partialName && name != "lost+found"
		w.reserve(name)
	}
	switch {
	case exists && resume:
		w.manifest, err = NewDecoder(Limits{}).readManifest(os.DirFS(w.dir))
		return true, err
	case exists:
		return true, errors.New("the folder already holds a capture; choose a new folder")
	case others:
		return false, errors.New("the folder holds other files; choose a new or empty folder")
	}
	return false, nil
}

// reserve keeps a snapshot's number from being used again.
func (w *Writer) reserve(name string) {
	if n, err := strconv.Atoi(name); err == nil && snapshotName.MatchString(name) {
		w.last = max(w.last, n)
	}
}

func (w *Writer) findDamaged() error {
	root, err := os.OpenRoot(w.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	w.damaged = map[string]bool{}
	for i, read := range NewDecoder(Limits{}).readSnapshots(root.FS(), w.manifest.Snapshots) {
		name := w.manifest.Snapshots[i]
		w.reserve(name)
		w.damaged[name] = read.err != nil && !isFatal(read.err)
	}
	return nil
}

// Len returns how many snapshots the capture lists.
func (w *Writer) Len() int { return len(w.manifest.Snapshots) }

// Add saves a snapshot. If it fails, the folder is as it was.
func (w *Writer) Add(s *snapshot.Snapshot) error { return w.Insert(len(w.sound()), s) }

// Insert is like [Writer.Add], but puts the snapshot at an index, which counts
// the snapshots that [Open] would now return.
func (w *Writer) Insert(index int, s *snapshot.Snapshot) error {
	sound, at := w.sound(), len(w.manifest.Snapshots)
	if index < 0 || index > len(sound) {
		return fmt.Errorf("%s: cannot insert a snapshot at %d of %d", w.dir, index, len(sound))
	}
	if index < len(sound) {
		at = slices.Index(w.manifest.Snapshots, sound[index])
	}
	w.last++
	name := fmt.Sprintf("%04d", w.last)
	partial, final := filepath.Join(w.dir, partialName), filepath.Join(w.dir, name)
	err := writeSnapshot(partial, s)
	if err == nil {
		err = os.Rename(partial, final)
	}
	if err == nil {
		next := w.manifest
		next.Snapshots = slices.Insert(slices.Clip(next.Snapshots), at, name)
		if err = w.save(next); err != nil {
			_ = os.RemoveAll(final) // frees the space; unlisted, it does no other harm
		}
	}
	if err != nil {
		_ = os.RemoveAll(partial)
		return fmt.Errorf("%s: saving snapshot %s: %w", w.dir, name, err)
	}
	return nil
}

// sound returns the listed snapshots that are not damaged.
func (w *Writer) sound() []string {
	return slices.DeleteFunc(slices.Clone(w.manifest.Snapshots), func(name string) bool { return w.damaged[name] })
}

// AddNote saves a note on the capture as a whole. [Open] gives it to the last
// snapshot.
func (w *Writer) AddNote(note snapshot.Note) error {
	if slices.Contains(w.manifest.Notes, note) {
		return nil
	}
	return w.revise(func(m *manifest) {
		m.Notes = append(slices.Clip(m.Notes[max(0, len(m.Notes)+1-maxCaptureNotes):]), note)
	})
}

// AddFacts saves facts on the capture as a whole, unless it has them.
func (w *Writer) AddFacts(facts Facts) error {
	if facts = facts.With(w.manifest.Facts); facts == w.manifest.Facts {
		return nil
	}
	return w.revise(func(m *manifest) { m.Facts = facts })
}

// SetRises saves the rises, in place of those that it has. [Open] gives them to the last snapshot.
func (w *Writer) SetRises(rises []snapshot.Rise) error {
	if slices.Equal(rises, w.manifest.Rises) {
		return nil
	}
	return w.revise(func(m *manifest) { m.Rises = rises })
}

// CreateOther starts the capture of another process of the same command, in a folder inside this one.
// It is listed first, so that its loss shows.
func (w *Writer) CreateOther() (*Writer, error) {
	name := fmt.Sprintf("process-%d", len(w.manifest.Others)+2)
	if err := w.revise(func(m *manifest) { m.Others = append(m.Others, name) }); err != nil {
		return nil, err
	}
	return Create(filepath.Join(w.dir, name))
}

func (w *Writer) revise(change func(*manifest)) error {
	next := w.manifest
	change(&next)
	if err := w.save(next); err != nil {
		return fmt.Errorf("%s: saving the manifest: %w", w.dir, err)
	}
	return nil
}

// Keep deletes all snapshots but those at indexes, which count the snapshots
// that [Open] would now return.
func (w *Writer) Keep(indexes []int) error {
	drop := w.sound()
	for _, i := range indexes {
		if i < 0 || i >= len(drop) {
			return fmt.Errorf("%s: cannot keep snapshot %d of %d", w.dir, i, len(drop))
		}
		drop[i] = ""
	}
	drop = slices.DeleteFunc(drop, func(name string) bool { return name == "" })
	err := w.revise(func(m *manifest) {
		m.Snapshots = slices.DeleteFunc(slices.Clone(m.Snapshots), func(name string) bool { return slices.Contains(drop, name) })
	})
	for _, name := range drop {
		if err == nil {
			err = os.RemoveAll(filepath.Join(w.dir, name))
		}
	}
	return err
}

// Close releases the folder. A capture without snapshots is removed, so that a
// failed run can be repeated.
func (w *Writer) Close() error {
	if !w.lock.Locked() || len(w.manifest.Snapshots) > 0 {
		return w.lock.Close()
	}
	err := errors.Join(os.Remove(filepath.Join(w.dir, manifestFile)), w.lock.Close(), os.Remove(w.lock.Path()))
	if w.madeDir {
		_ = os.Remove(w.dir) // it stays if something else was put there
	}
	return err
}

// save replaces the manifest in one step.
func (w *Writer) save(m manifest) error {
	partial := filepath.Join(w.dir, partialName)
	err := os.RemoveAll(partial)
	if err == nil {
		err = writeFile(partial, indentedJSON(m))
	}
	if err == nil {
		err = os.Rename(partial, filepath.Join(w.dir, manifestFile))
	}
	if err != nil {
		_ = os.Remove(partial)
		return err
	}
	w.manifest = m
	return nil
}

func writeSnapshot(dir string, s *snapshot.Snapshot) error {
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		return err
	}
	f := figures{
		Format: formatVersion, Time: s.Time, Target: s.Target, Memory: s.Memory, Files: []string{},
		Gauges: convertGauges[gauge](s.Gauges), Notes: s.Notes, Classes: s.Classes, Traces: s.Traces,
		CPUTime: s.CPUTime, Stopped: s.Stopped, Children: s.Children,
		Light: s.Light, Incomplete: s.Incomplete, GraphFailed: s.GraphFailed, Facts: FactsOf(s),
	}
	var writers errgroup.Group
	for _, part := range []struct {
		name    string
		present bool
		write   func(io.Writer) error
	}{
		{heapFile, s.Heap != nil, func(w io.Writer) error { return writeHeap(w, s) }},
		{goroutineFile, s.Goroutines != nil, func(w io.Writer) error { return writeGoroutines(w, s, "goroutine", s.Goroutines) }},
		{leakedFile, s.LeakedGoroutines != nil, func(w io.Writer) error { return writeGoroutines(w, s, columnLeaked, s.LeakedGoroutines) }},
		{graphFile, s.Graph != nil, func(w io.Writer) error { return writeGraph(w, s.Graph) }},
		{holdersFile, s.Graph != nil, func(w io.Writer) error { return writeHolders(w, s) }},
	} {
		if part.present {
			writers.Go(func() error { return writeFile(filepath.Join(dir, part.name), part.write) })
			f.Files = append(f.Files, part.name)
		}
	}
	if err := writers.Wait(); err != nil {
		return err
	}
	return writeFile(filepath.Join(dir, figuresFile), indentedJSON(f))
}

func indentedJSON[T manifest | figures](value T) func(io.Writer) error {
	return func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	}
}

// writeFile creates a private file and waits until it is on disk.
func writeFile(path string, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(file, 64<<10)
	return cmp.Or(write(buffered), buffered.Flush(), file.Sync(), file.Close())
}
