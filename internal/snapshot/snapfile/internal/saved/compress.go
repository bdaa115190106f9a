package saved

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/leakhunt/leakhunt/internal/base/unpack"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile/internal/bounds"
)

// ReadAll returns all of r, decompressed.
func ReadAll(r io.Reader, maxBytes int64) ([]byte, error) {
	plain, err := unpack.NewReader(r, maxBytes)
	if err != nil {
		return nil, explainReadError(err)
	}
	// Chunks are joined only at the end. A growing buffer would make a decompression bomb cost several
	// times the limit.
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
		return bounds.ErrCut
	case errors.As(err, &corrupt), errors.Is(err, gzip.ErrChecksum), errors.Is(err, gzip.ErrHeader), errors.Is(err, zstd.ErrCRCMismatch):
		return fmt.Errorf("the compressed data is damaged (%w); save it again with curl -o FILE, and copy it as binary, without a terminal (-t) in between", err)
	default:
		return err
	}
}
