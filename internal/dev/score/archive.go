package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/klauspost/compress/zstd"

	"github.com/leakhunt/leakhunt/internal/base/unpack"
)

// An archive is a capture folder as a .tar.zst. Its files are stored without
// their own gzip, so that what the snapshots share is stored once.

// windowBytes reaches back over several snapshots of a real server.
const windowBytes = 64 << 20

type file struct {
	name string
	data []byte
}

// readCapture returns a capture's files, with NAME.gz unpacked as NAME.
func readCapture(capture fs.FS) ([]file, error) {
	var files []file
	err := fs.WalkDir(capture, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := fs.ReadFile(capture, name)
		if err != nil {
			return err
		}
		plain, err := unpack.NewReader(bytes.NewReader(data), math.MaxInt64)
		if err == nil {
			data, err = io.ReadAll(plain)
		}
		files = append(files, file{strings.TrimSuffix(name, ".gz"), data})
		return err
	})
	return files, err
}

// localPath returns a pattern for a path in this machine's home, working or temporary folder.
func localPath() *regexp.Regexp {
	home, _ := os.UserHomeDir() // a folder that is unknown is left out
	working, _ := os.Getwd()
	var folders []string
	for _, folder := range []string{os.TempDir(), home, working} {
		if len(folder) > len("/") {
			folders = append(folders, regexp.QuoteMeta(folder+"/"))
		}
	}
	// The same letters inside an import path, such as "sys/root/", are no path of the machine.
	return regexp.MustCompile(`(?:^|[^a-z])((?:` + strings.Join(folders, "|") + `)[\w./-]*)`)
}

// pack refuses a capture that holds a path of this machine.
func pack(capture fs.FS, archive string) error {
	files, err := readCapture(capture)
	if err != nil {
		return err
	}
	// Each file follows its like from the snapshot before.
	slices.SortStableFunc(files, func(a, b file) int { return cmp.Compare(path.Base(a.name), path.Base(b.name)) })
	var plain bytes.Buffer
	w := tar.NewWriter(&plain)
	local := localPath()
	for _, f := range files {
		if found := local.FindSubmatch(f.data); found != nil {
			return fmt.Errorf("%s holds the local path %s; build the program with -trimpath", f.name, found[1])
		}
		headerErr := w.WriteHeader(&tar.Header{Name: f.name, Size: int64(len(f.data)), Mode: 0o644})
		if _, err := w.Write(f.data); headerErr != nil || err != nil {
			return cmp.Or(headerErr, err)
		}
	}
	encoder, err := zstd.NewWriter(nil,
		zstd.WithEncoderLevel(zstd.SpeedBestCompression), zstd.WithWindowSize(windowBytes), zstd.WithEncoderConcurrency(1))
	if err := errors.Join(err, w.Close(), os.MkdirAll(filepath.Dir(archive), 0o755)); err != nil {
		return err
	}
	return os.WriteFile(archive, encoder.EncodeAll(plain.Bytes(), nil), 0o644)
}

// openArchive returns the capture, in memory. Its files get their names back, but not their gzip:
// a reader goes by the content.
func openArchive(archive string) (fs.FS, error) {
	packed, err := os.ReadFile(archive)
	if err != nil {
		return nil, err
	}
	plain, err := unpack.NewReader(bytes.NewReader(packed), math.MaxInt64)
	if err != nil {
		return nil, err
	}
	capture := fstest.MapFS{}
	for files := tar.NewReader(plain); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return capture, nil
		} else if err != nil {
			return nil, err
		}
		name := path.Clean(header.Name)
		if path.Ext(name) == ".pb" || path.Base(name) == "graph.json" {
			name += ".gz"
		}
		data, err := io.ReadAll(files)
		if err != nil {
			return nil, err
		}
		capture[name] = &fstest.MapFile{Data: data, Mode: header.FileInfo().Mode()}
	}
}
