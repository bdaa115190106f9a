package input

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/unpack"
	"github.com/leakhunt/leakhunt/internal/read/goheap/corefile"
	"github.com/leakhunt/leakhunt/internal/read/hprof"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

const (
	// peekBytes holds zstd's largest block, so that a head can be decompressed.
	peekBytes = 192 << 10
	// headBytes holds a tar header, the longest that is looked for.
	headBytes = 512
	// A core file or JVM dump may be dumpLimitFactor times the limit on a profile: 256 GiB by default.
	dumpLimitFactor = 2048
)

// A stream is one input whose start has been looked at, but not consumed.
type stream struct {
	name string
	// head is the start of the content, decompressed.
	head []byte
	// raw is the whole input as it was saved.
	raw io.Reader
	// file is the input if that is a regular file and not compressed, for
	// readers that need random access.
	file *os.File
	// modified is the time of a regular file, or zero.
	modified time.Time
}

func newStream(r io.Reader, name string) (*stream, error) {
	buffered := bufio.NewReaderSize(r, peekBytes)
	start, err := buffered.Peek(peekBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	s := &stream{name: name, raw: buffered}
	// Damage is left for the reader to find and explain.
	if plain, err := unpack.NewReader(bytes.NewReader(start), 16*peekBytes); err == nil {
		s.head = make([]byte, headBytes)
		n, _ := io.ReadFull(plain, s.head)
		s.head = s.head[:n]
	}
	if file, ok := r.(fs.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			s.modified = info.ModTime()
			if bytes.HasPrefix(start, s.head) {
				s.file, _ = r.(*os.File)
			}
		}
	}
	return s, nil
}

// plainDump returns a core file or a JVM's dump, decompressed as it is read.
func (l *loader) plainDump(s *stream) (io.Reader, error) {
	return unpack.NewReader(s.raw, l.Limits.Bytes*dumpLimitFactor)
}

func (s *stream) has(offset int, magic string) bool {
	return len(s.head) >= offset && bytes.HasPrefix(s.head[offset:], []byte(magic))
}

func (l *loader) loadStream(ctx context.Context, r io.Reader, name string) ([]*snapshot.Snapshot, error) {
	s, err := newStream(r, name)
	if err != nil {
		return nil, err
	}
	if s.isZip() || s.isTar() {
		return l.loadArchive(ctx, s)
	}
	return one(l.readSnapshot(ctx, s))
}

// readSnapshot picks the reader for a file that holds one snapshot.
func (l *loader) readSnapshot(ctx context.Context, s *stream) (*snapshot.Snapshot, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	switch {
	case corefile.Is(s.head):
		core, err := l.readCore(ctx, s)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.name, err)
		}
		return core, nil
	case s.has(0, "\x7fELF"), s.has(0, "\xcf\xfa\xed\xfe"), s.has(0, "MZ\x90"):
		return nil, notProfile(s, "an executable; give its profiles alone, or run it with: leakhunt capture -- PROGRAM")
	case s.has(0, "BZh"), s.has(0, "\xfd7zXZ"), s.has(0, "7z\xbc\xaf"), s.has(0, "\x04\x22\x4d\x18"), s.has(0, "Rar!"):
		return nil, notProfile(s, "compressed in a format other than gzip, zstd or zip; unpack it first")
	case s.has(0, hprof.Magic):
		return l.readJVMDump(ctx, s)
	case s.has(2, "portable heap dump"):
		return nil, notProfile(s, "an OpenJ9 portable heap dump (PHD); open it in Eclipse MAT with DTFJ, "+
			"or give a series of class histograms from: jcmd PID GC.class_histogram")
	case s.has(0, "FLR\x00"):
		return nil, notProfile(s, "a Java Flight Recorder file; take a heap dump with: jcmd PID GC.heap_dump FILE")
	case s.isZip(), s.isTar():
		return nil, notProfile(s, "an archive inside a folder or archive; name it by itself")
	default:
		return l.decoder.Read(s.raw, s.name)
	}
}

func notProfile(s *stream, what string) error {
	return fmt.Errorf("%s: %w but %s", s.name, snapfile.ErrNotProfile, what)
}
