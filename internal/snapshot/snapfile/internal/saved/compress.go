package saved

import (
	"errors"
	"fmt"
	"io"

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
	data, err := io.ReadAll(plain)
	if err != nil {
		return nil, explainReadError(err)
	}
	return data, nil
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
