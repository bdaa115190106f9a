package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

const temporaryPrefix = ".leakhunt-"

// checkFiles finds a report that cannot be written before a long capture, not after it.
func (o *output) checkFiles() error {
	for _, name := range o.files {
		if info, err := os.Stat(name); err == nil && info.IsDir() {
			return fmt.Errorf("--report %s is a folder; name a file", name)
		}
		dir := name
		for isMissing(dir) && dir != filepath.Dir(dir) {
			dir = filepath.Dir(dir)
		}
		if dir == name {
			continue // it may be written in place
		}
		file, err := os.CreateTemp(dir, temporaryPrefix)
		if err != nil {
			return reportFileError(name, err)
		}
		_, _ = file.Close(), os.Remove(file.Name())
	}
	return nil
}

func isMissing(name string) bool {
	_, err := os.Lstat(name)
	return err != nil
}

// writeReportFile leaves a private file with all of data, or else what was
// there. What cannot be replaced, such as a link or a mount, is written in place.
func writeReportFile(name string, data []byte) error {
	if info, err := os.Lstat(name); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(name, data, 0o600)
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(name), temporaryPrefix)
	if errors.Is(err, fs.ErrPermission) {
		return os.WriteFile(name, data, 0o600)
	}
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err := cmp.Or(err, file.Close()); err != nil {
		return err
	}
	if os.Rename(file.Name(), name) != nil {
		return os.WriteFile(name, data, 0o600)
	}
	return nil
}

func reportFileError(name string, err error) error {
	return fmt.Errorf("--report %s: %w; choose a folder that has room and may be written to", name, cmp.Or(errors.Unwrap(err), err))
}
