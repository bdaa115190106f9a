package profile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	gzipMagic = "\x1f\x8b"
	// maxLayers allows for pprof's own gzip, a proxy's, the user's and one more.
	maxLayers = 4
	// maxZstdWindow is the most that the zstd command accepts by default.
	maxZstdWindow = 128 << 20
)

// Decompress returns r without its layers of gzip and zstd, if it has any.
// Reading fails with [ErrLimit] once any layer has passed maxBytes.
func Decompress(r io.Reader, maxBytes int64) (io.Reader, error) {
	stage := ""
	for range maxLayers + 1 {
		buffered := bufio.NewReader(&cappedReader{r: r, limit: maxBytes, stage: stage})
		magic, err := buffered.Peek(4)
		switch {
		case bytes.HasPrefix(magic, []byte(gzipMagic)):
			r, err = newGzipMembers(buffered)
		case isZstd(magic):
			// With a concurrency of one there is no goroutine to close.
			r, err = zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		case err == nil || errors.Is(err, io.EOF):
			return buffered, nil
		}
		if err != nil {
			return nil, err
		}
		stage = " once decompressed"
	}
	return nil, fmt.Errorf("compressed more than %d times", maxLayers)
}

// gzipMembers reads as gunzip does: it stops at whatever follows the last
// member, such as kubectl's "pod deleted".
type gzipMembers struct {
	source *bufio.Reader
	member *gzip.Reader
}

func newGzipMembers(source *bufio.Reader) (gzipMembers, error) {
	member, err := gzip.NewReader(source)
	return gzipMembers{source, member}, err
}

func (g gzipMembers) Read(p []byte) (int, error) {
	for {
		g.member.Multistream(false)
		n, err := g.member.Read(p)
		if errors.Is(err, io.EOF) {
			var magic []byte
			if magic, err = g.source.Peek(len(gzipMagic)); err == nil {
				if err = io.EOF; string(magic) == gzipMagic {
					err = g.member.Reset(g.source)
				}
			}
		}
		if n > 0 || err != nil || len(p) == 0 {
			return n, err
		}
	}
}

// isZstd also accepts a skippable frame, with which pzstd starts.
func isZstd(magic []byte) bool {
	return len(magic) == 4 && (string(magic) == "\x28\xb5\x2f\xfd" || magic[0]&0xf0 == 0x50 && string(magic[1:]) == "\x2a\x4d\x18")
}

// readAll returns all of r, decompressed.
func readAll(r io.Reader, maxBytes int64) ([]byte, error) {
	plain, err := Decompress(r, maxBytes)
	if err != nil {
		return nil, explainReadError(err)
	}
	// Chunks are joined only at the end, so that a bomb costs its limit once.
	var chunks [][]byte
	chunk := make([]byte, 0, 32<<10)
	for {
		if len(chunk) == cap(chunk) {
			chunks = append(chunks, chunk)
			chunk = make([]byte, 0, min(2*cap(chunk), 4<<20))
		}
		n, err := plain.Read(chunk[len(chunk):cap(chunk)])
		chunk = chunk[:len(chunk)+n]
		if errors.Is(err, io.EOF) {
			return slices.Concat(append(chunks, chunk)...), nil
		}
		if err != nil {
			return nil, explainReadError(err)
		}
	}
}

func explainReadError(err error) error {
	var corrupt flate.CorruptInputError
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errCut
	case errors.As(err, &corrupt), errors.Is(err, gzip.ErrChecksum), errors.Is(err, gzip.ErrHeader), errors.Is(err, zstd.ErrCRCMismatch):
		return fmt.Errorf("the compressed data is damaged (%w); save it again with curl -o FILE, and copy it as binary, without a terminal (-t) in between", err)
	default:
		return err
	}
}
