package input

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

// Reads reports whether file holds data that loading the named inputs would
// read, under whatever name or link. An earlier report among them does not.
func Reads(names []string, file string, o Options) bool {
	info, err := os.Stat(file)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	isFile := func(other fs.FileInfo, err error) bool { return err == nil && os.SameFile(info, other) }
	if stdin, ok := o.Stdin.(*os.File); ok && slices.Contains(names, "-") && isFile(stdin.Stat()) {
		return true
	}
	return isFile(os.Stat(o.Executable)) || slices.ContainsFunc(names, func(name string) bool {
		return isFile(os.Stat(name)) || isUnder(file, name) && isProfile(file, o.Limits)
	})
}

// isUnder reports whether an existing file lies in the folder, at any depth.
func isUnder(file, folder string) bool {
	want, err := os.Stat(folder)
	path, linkErr := filepath.EvalSymlinks(file)
	path, absErr := filepath.Abs(path)
	for cmp.Or(err, linkErr, absErr) == nil && path != filepath.Dir(path) {
		path = filepath.Dir(path)
		if info, err := os.Stat(path); err == nil && os.SameFile(info, want) {
			return true
		}
	}
	return false
}

func isProfile(name string, limits snapfile.Limits) bool {
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	_, err = snapfile.Read(file, name, limits)
	return err == nil || errors.Is(err, snapfile.ErrLimit)
}
