// Package unpack takes gzip and zstd off a stream, within a limit on its size.
package unpack

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/leakhunt/leakhunt/internal/base/units"
)

// ErrLimit is wrapped by the error for an input that is too large.
var ErrLimit = errors.New("over the limit")

const (
	// GzipMagic starts every gzip stream.
	GzipMagic = "\x1f\x8b"
	// maxLayers allows for pprof's own gzip, a proxy's, the user's and one more.
	maxLayers = 4
	// maxZstdWindow is the most that the zstd command accepts by default.
	maxZstdWindow = 128 << 20
)

// NewReader returns r without its layers of gzip and zstd, if it has any.
// Reading fails with [ErrLimit] once any layer has passed maxBytes.
func NewReader(r io.Reader, maxBytes int64) (io.Reader, error) {
	stage := ""
	for range maxLayers + 1 {
		buffered := bufio.NewReader(&cappedReader{r: r, limit: maxBytes, stage: stage})
		magic, err := buffered.Peek(4)
		switch {
		case bytes.HasPrefix(magic, []byte(GzipMagic)):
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
			if magic, err = g.source.Peek(len(GzipMagic)); err == nil {
				if err = io.EOF; string(magic) == GzipMagic {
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

// A cappedReader fails, where io.LimitReader would end early.
type cappedReader struct {
	r           io.Reader
	read, limit int64
	stage       string
}

func (c *cappedReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	if c.read += int64(n); c.read > c.limit {
		return 0, fmt.Errorf("%w of %s%s", ErrLimit, units.Bytes(c.limit), c.stage)
	}
	return n, err
}
