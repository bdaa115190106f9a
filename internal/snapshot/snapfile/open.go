package snapfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// ErrNotCapture is wrapped by the error for a folder that leakhunt did not write.
var ErrNotCapture = errors.New("not a capture folder")

const noteDamaged = "damaged-snapshot"

// Open reads a capture folder, or one snapshot's folder. Damaged snapshots are
// skipped; the last snapshot gets a note on them, and the capture's own notes.
func Open(dir string, limits Limits) ([]*snapshot.Snapshot, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return NewDecoder(limits).Open(root.FS(), dir)
}

// Open is like the function [Open], for the folder at the root of fsys. Errors
// start with name.
func (d *Decoder) Open(fsys fs.FS, name string) ([]*snapshot.Snapshot, error) {
	snapshots, others, err := d.open(fsys, name)
	if err == nil {
		err = d.openOthers(fsys, name, others, snapshots[len(snapshots)-1])
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return snapshots, nil
}

// open returns one process's snapshots, and the folders of the others.
func (d *Decoder) open(fsys fs.FS, name string) (snapshots []*snapshot.Snapshot, others []string, err error) {
	m, err := d.readManifest(fsys)
	if errors.Is(err, fs.ErrNotExist) {
		snapshots, err = d.openSnapshot(fsys, name)
		return snapshots, nil, err
	}
	if err != nil {
		return nil, nil, err
	}
	var damage []error
	reads := d.readSnapshots(fsys, m.Snapshots)
	// A running watch may have thinned the capture meanwhile. It takes a snapshot
	// off the list before it deletes the files.
	stillListed := sync.OnceValue(func() []string {
		if now, err := d.readManifest(fsys); err == nil {
			return now.Snapshots
		}
		return m.Snapshots
	})
	for i, read := range reads {
		switch {
		case isFatal(read.err):
			return nil, nil, read.err
		case read.err != nil && slices.Contains(stillListed(), m.Snapshots[i]):
			damage = append(damage, read.err)
		case read.snapshot != nil:
			read.snapshot.Source = filepath.Join(name, m.Snapshots[i])
			snapshots = append(snapshots, read.snapshot)
		}
	}
	if len(snapshots) == 0 {
		return nil, nil, fmt.Errorf("no snapshot can be read: %w", cmp.Or(append(damage, errors.New("the capture ended before its first one; capture again"))...))
	}
	last := snapshots[len(snapshots)-1]
	last.Notes, last.Rises = append(last.Notes, m.Notes...), m.Rises
	m.AddTo(last)
	if len(damage) > 0 {
		last.CutShort = true
		last.Notes = append(last.Notes, snapshot.Note{Code: noteDamaged,
			Message: fmt.Sprintf("Skipped %d of %d snapshots as damaged. The first: %v.", len(damage), len(m.Snapshots), damage[0])})
	}
	return snapshots, m.Others, nil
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

// isFatal reports whether the user can mend the error, with a higher limit or a newer leakhunt. Any
// other error is damage, and only that snapshot is skipped.
func isFatal(err error) bool {
	return errors.Is(err, ErrLimit) || errors.Is(err, errNewer)
}

func (d *Decoder) openSnapshot(fsys fs.FS, name string) ([]*snapshot.Snapshot, error) {
	if _, err := fs.Stat(fsys, figuresFile); err != nil {
		return nil, fmt.Errorf("%w: it has no %s", ErrNotCapture, manifestFile)
	}
	s, err := d.readSnapshot(fsys, ".")
	if err != nil {
		return nil, err
	}
	s.Source = name
	return []*snapshot.Snapshot{s}, nil
}

func (d *Decoder) readManifest(fsys fs.FS) (m manifest, err error) {
	err = readFile(fsys, manifestFile, func(r io.Reader) error { return d.readVersioned(r, &m) })
	switch {
	case errors.Is(err, errNoFormat):
		return m, fmt.Errorf("%w: %w", ErrNotCapture, err)
	case errors.Is(err, errBadJSON):
		return m, fmt.Errorf("%w; restore it, or give the numbered folders beside it as inputs", err)
	case err != nil:
		return m, err
	}
	m.migrate()
	if !SoundRises(m.Rises) {
		return m, fmt.Errorf("%s has a rise with an empty frame or an impossible size; restore it, or give the numbered folders beside it as inputs", manifestFile)
	}
	seen := map[string]bool{}
	for i, name := range slices.Concat(m.Snapshots, m.Others) {
		pattern := snapshotName
		if i >= len(m.Snapshots) {
			pattern = otherName
		}
		if !pattern.MatchString(name) || seen[name] {
			return m, fmt.Errorf("%s lists %.40q, but may only list each numbered folder beside it once; restore it, or give those folders as inputs", manifestFile, name)
		}
		seen[name] = true
	}
	return m, nil
}

// A snapshotRead is empty if it was abandoned after another's fatal error.
type snapshotRead struct {
	snapshot *snapshot.Snapshot
	err      error
}

func (d *Decoder) readSnapshots(fsys fs.FS, dirs []string) []snapshotRead {
	reads := make([]snapshotRead, len(dirs))
	group, ctx := errgroup.WithContext(context.Background())
	// With two at a time, even decompression bombs take under 1 GB.
	group.SetLimit(min(runtime.GOMAXPROCS(0), 2))
	for i, dir := range dirs {
		group.Go(func() error {
			if ctx.Err() == nil {
				reads[i].snapshot, reads[i].err = d.readSnapshot(fsys, dir)
			}
			if isFatal(reads[i].err) {
				return reads[i].err
			}
			return nil
		})
	}
	_ = group.Wait() // the error is in reads
	return reads
}

func (d *Decoder) readSnapshot(fsys fs.FS, dir string) (*snapshot.Snapshot, error) {
	var f figures
	if err := readFile(fsys, path.Join(dir, figuresFile), func(r io.Reader) error { return d.readVersioned(r, &f) }); err != nil {
		return nil, err
	}
	s := &snapshot.Snapshot{
		Time: f.Time, Target: f.Target, Memory: f.Memory, Gauges: convertGauges[float64](f.Gauges),
		Notes: f.Notes, Classes: f.Classes, Traces: f.Traces,
		Light: f.Light, Incomplete: f.Incomplete, GraphFailed: f.GraphFailed,
		CPUTime: f.CPUTime, Stopped: f.Stopped, Children: f.Children,
	}
	f.AddTo(s)
	if !plausible(s.Memory.RSSBytes, s.Memory.AnonRSSBytes) {
		return nil, fmt.Errorf("%s has an impossible RSS", path.Join(dir, figuresFile))
	}
	if !all(s.Traces, soundTrace) {
		return nil, fmt.Errorf("%s has a trace with an empty frame, an impossible count or no holder", path.Join(dir, figuresFile))
	}
	for _, name := range []string{heapFile, goroutineFile, leakedFile, graphFile} {
		if !slices.Contains(f.Files, name) {
			continue
		}
		if err := readFile(fsys, path.Join(dir, name), func(r io.Reader) error { return d.readPart(r, name, s) }); err != nil {
			return nil, err
		}
	}
	migrateSnapshot(s, f.Format)
	return s, nil
}

func (d *Decoder) readPart(r io.Reader, name string, s *snapshot.Snapshot) (err error) {
	if name == graphFile {
		s.Graph, err = d.readGraph(r)
		return err
	}
	part, err := d.read(r)
	switch {
	case err != nil:
		return err
	case name == heapFile && part.Heap != nil:
		s.Heap = part.Heap
	case name == goroutineFile && part.Goroutines != nil:
		s.Goroutines = part.Goroutines
	case name == leakedFile && part.LeakedGoroutines != nil:
		s.LeakedGoroutines = part.LeakedGoroutines
	default:
		return errors.New("it holds another kind of profile")
	}
	return nil
}

// readFile reads only regular files, since a pipe in a folder would block.
func readFile(fsys fs.FS, name string, read func(io.Reader) error) error {
	info, err := fs.Stat(fsys, name)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", name)
	}
	file, err := fsys.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := read(file); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
