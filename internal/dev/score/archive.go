package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// An archive is a capture folder as a .tar.zst. Its files are stored without
// their own gzip, so that what the snapshots share is stored once.

// windowBytes reaches back over several snapshots of a real server.
const windowBytes = 64 << 20

type file struct {
	name string
	data []byte
}

// losesItsGzip reports whether the file NAME.gz is archived as NAME.
func losesItsGzip(name string) bool {
	return path.Ext(name) == ".pb" || path.Base(name) == "graph.json"
}

// readCapture returns a folder's files. It gunzips NAME.gz to NAME if gunzips(NAME).
func readCapture(dir string, gunzips func(name string) bool) ([]file, error) {
	var files []file
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		if plain, gzipped := strings.CutSuffix(name, ".gz"); err == nil && gzipped && gunzips(plain) {
			name = plain
			data, err = gunzip(data)
		}
		files = append(files, file{name, data})
		return err
	})
	return files, err
}

func gunzip(data []byte) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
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
func pack(captureDir, archive string) error {
	files, err := readCapture(captureDir, losesItsGzip)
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

// unpack makes the folder dir a capture again.
func unpack(archive, dir string) error {
	packed, err := os.ReadFile(archive)
	if err != nil {
		return err
	}
	stream, err := zstd.NewReader(bytes.NewReader(packed), zstd.WithDecoderConcurrency(1))
	if err != nil {
		return err
	}
	defer stream.Close()
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for files := tar.NewReader(stream); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && header.Typeflag == tar.TypeReg {
			err = extract(root, header.Name, files)
		}
		if err != nil {
			return err
		}
	}
}

func extract(root *os.Root, name string, content io.Reader) error {
	var data bytes.Buffer
	var err error
	if losesItsGzip(name) {
		name += ".gz"
		w, _ := gzip.NewWriterLevel(&data, gzip.NoCompression) // only a wrong level is an error
		_, err = io.Copy(w, content)
		err = errors.Join(err, w.Close())
	} else {
		_, err = data.ReadFrom(content)
	}
	return errors.Join(err, root.MkdirAll(path.Dir(name), 0o700), root.WriteFile(name, data.Bytes(), 0o600))
}
