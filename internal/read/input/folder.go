package input

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

// maxFolderDepth finds a capture that was archived with its whole path.
const maxFolderDepth = 8

// A folderScan collects the snapshots of a folder, and what it had to skip.
type folderScan struct {
	*loader
	snapshots []*snapshot.Snapshot
	// series has the same snapshots, grouped by the folder of profiles that they came from.
	series  []series
	skipped []error
}

func (l *loader) loadDirectory(ctx context.Context, name string) ([]*snapshot.Snapshot, error) {
	root, err := os.OpenRoot(name)
	if err != nil {
		return nil, explainOpenError(name, err)
	}
	defer root.Close()
	return l.loadFolder(ctx, root.FS(), name)
}

func (l *loader) loadFolder(ctx context.Context, fsys fs.FS, name string) ([]*snapshot.Snapshot, error) {
	scan := &folderScan{loader: l}
	if err := scan.folder(ctx, fsys, name, 0); err != nil {
		return nil, err
	}
	// What is wrong with a profile matters more than a stray file.
	slices.SortStableFunc(scan.skipped, func(a, b error) int { return strayRank(a) - strayRank(b) })
	switch {
	case len(scan.snapshots) > 0:
	case len(scan.skipped) > 0 && strayRank(scan.skipped[0]) == 0:
		return nil, scan.skipped[0]
	default:
		return nil, fmt.Errorf("%s: holds no capture and no heap or goroutine profile; name one, or take one with leakhunt capture", name)
	}
	snapshots := inOrder(join(ofOneProcess(scan.snapshots, scan.series)))
	if len(scan.skipped) > 0 {
		last := snapshots[len(snapshots)-1]
		last.Notes = append(last.Notes, snapshot.Note{Code: "skipped-files",
			Message: fmt.Sprintf("Skipped %d of the files in %s, such as %v.", len(scan.skipped), name, scan.skipped[0])})
	}
	return snapshots, nil
}

func strayRank(err error) int {
	if errors.Is(err, snapfile.ErrNotProfile) {
		return 1
	}
	return 0
}

// folder reads a capture, or else the profiles among the files, or else the
// folders within.
func (f *folderScan) folder(ctx context.Context, fsys fs.FS, name string, depth int) error {
	captured, err := f.decoder.Open(fsys, name)
	if !errors.Is(err, snapfile.ErrNotCapture) {
		f.snapshots = append(f.snapshots, captured...)
		if depth == 0 {
			return err
		}
		return f.skip(ctx, err)
	}
	files, folders, err := list(fsys)
	if err != nil {
		return f.skip(ctx, fmt.Errorf("%s: %w", name, err))
	}
	before := len(f.snapshots)
	for _, file := range files {
		if err := f.skip(ctx, f.file(ctx, fsys, file, filepath.Join(name, file))); err != nil {
			return err
		}
	}
	if len(f.snapshots) > before {
		own := inOrder(join(slices.Clone(f.snapshots[before:])))
		f.snapshots, f.series = append(f.snapshots[:before], own...), append(f.series, own)
		return nil
	}
	if depth == maxFolderDepth {
		return nil
	}
	for _, folder := range folders {
		sub, err := fs.Sub(fsys, folder)
		if err == nil {
			err = f.folder(ctx, sub, filepath.Join(name, folder), depth+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// skip records an error, unless it has to end the scan.
func (f *folderScan) skip(ctx context.Context, err error) error {
	if errors.Is(err, snapfile.ErrLimit) {
		return err
	}
	if err != nil {
		f.skipped = append(f.skipped, err)
	}
	return ctx.Err()
}

func (f *folderScan) file(ctx context.Context, fsys fs.FS, file, name string) error {
	if info, err := fs.Stat(fsys, file); err != nil || !info.Mode().IsRegular() {
		return fmt.Errorf("%s: %w but a pipe, a device or a link out of the folder; name it by itself", name, snapfile.ErrNotProfile)
	}
	r, err := fsys.Open(file)
	if err != nil {
		return explainOpenError(name, err)
	}
	defer r.Close()
	s, err := newStream(r, name)
	if err != nil {
		return err
	}
	snapshot, err := f.readSnapshot(ctx, s)
	if err == nil {
		f.snapshots = append(f.snapshots, snapshot)
	}
	return err
}

// list leaves out hidden entries, and puts heap2 before heap10.
func list(fsys fs.FS) (files, folders []string, err error) {
	entries, err := fs.ReadDir(fsys, ".")
	for _, entry := range entries {
		switch name := entry.Name(); {
		case strings.HasPrefix(name, "."), name == "__MACOSX":
		case entry.IsDir():
			folders = append(folders, name)
		default:
			files = append(files, name)
		}
	}
	slices.SortFunc(files, compareNumbered)
	slices.SortFunc(folders, compareNumbered)
	return files, folders, err
}

var number = regexp.MustCompile(`\d+`)

func compareNumbered(a, b string) int {
	pad := func(digits string) string { return fmt.Sprintf("%020s", digits) }
	return strings.Compare(number.ReplaceAllStringFunc(a, pad), number.ReplaceAllStringFunc(b, pad))
}
