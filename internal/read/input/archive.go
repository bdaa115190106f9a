package input

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/base/unpack"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

// maxEntries is a hundred times the files of a capture of 1,000 snapshots.
const maxEntries = 500_000

func (s *stream) isZip() bool { return s.has(0, "PK\x03\x04") || s.has(0, "PK\x05\x06") }
func (s *stream) isTar() bool { return s.has(257, "ustar\x00") || s.has(257, "ustar  \x00") }

// loadArchive reads an archive as a folder, in memory: nothing is unpacked to
// disk, so no entry can name a place there.
func (l *loader) loadArchive(ctx context.Context, s *stream) ([]*snapshot.Snapshot, error) {
	fsys, err := l.openArchive(s)
	if errors.Is(err, snapfile.ErrLimit) {
		return nil, fmt.Errorf("%s: the archive is %w; unpack it", s.name, err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: the archive is cut short or damaged (%w); copy it again", s.name, err)
	}
	return l.loadFolder(ctx, fsys, s.name)
}

func (l *loader) openArchive(s *stream) (fs.FS, error) {
	plain, err := unpack.NewReader(s.raw, l.Limits.Bytes)
	if err != nil {
		return nil, err
	}
	var data bytes.Buffer
	if s.isTar() {
		err = l.tarToZip(&data, plain)
	} else {
		_, err = data.ReadFrom(plain)
	}
	if err != nil {
		return nil, err
	}
	if bytes.Count(data.Bytes(), []byte("PK\x01\x02")) > maxEntries {
		return nil, errEntries
	}
	archive, err := zip.NewReader(bytes.NewReader(data.Bytes()), int64(data.Len()))
	if err != nil {
		return nil, err
	}
	room := uint64(l.Limits.Bytes)
	for _, file := range archive.File {
		if file.UncompressedSize64 > room {
			return nil, l.errUnpackedSize()
		}
		room -= file.UncompressedSize64
	}
	return archive, nil
}

var errEntries = fmt.Errorf("%w of %s files", snapfile.ErrLimit, units.Count(maxEntries))

func (l *loader) errUnpackedSize() error {
	return fmt.Errorf("%w of %s once unpacked", snapfile.ErrLimit, units.Bytes(l.Limits.Bytes))
}

// tarToZip repacks a tar's regular files, since a zip.Reader is an fs.FS.
func (l *loader) tarToZip(w io.Writer, r io.Reader) error {
	from, to := tar.NewReader(r), zip.NewWriter(w)
	room := l.Limits.Bytes
	for range maxEntries {
		header, err := from.Next()
		if errors.Is(err, io.EOF) {
			return to.Close()
		}
		if err != nil {
			return err
		}
		if header.Typeflag != tar.TypeReg {
			continue
		}
		// A sparse file is larger than the stream that carries it.
		if room -= header.Size; room < 0 {
			return l.errUnpackedSize()
		}
		file, err := to.CreateHeader(&zip.FileHeader{Name: strings.TrimPrefix(path.Clean("/"+header.Name), "/")})
		if err != nil {
			return err
		}
		if _, err := io.CopyN(file, from, header.Size); err != nil {
			return err
		}
	}
	return errEntries
}
