package input

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

// holeBytes is the shortest run of zeros that takes no disk. Most of a core is
// address space that was never used.
const holeBytes = 64 << 10

// A spool is a private temporary file, for content that needs random access.
type spool struct{ *os.File }

func newSpool(ctx context.Context, r io.Reader) (spool, error) {
	file, err := os.CreateTemp("", "leakhunt-")
	if err != nil {
		return spool{}, noRoomToSpool(err)
	}
	// Without a name it cannot outlive leakhunt. Windows allows this only after Close.
	_ = os.Remove(file.Name())
	s := spool{file}
	if err := s.fill(ctx, r); err != nil {
		s.remove()
		return spool{}, err
	}
	return s, nil
}

func (s spool) fill(ctx context.Context, r io.Reader) error {
	block, zeros := make([]byte, holeBytes), make([]byte, holeBytes)
	var size int64
	for ctx.Err() == nil {
		n, err := io.ReadFull(r, block)
		if !bytes.Equal(block[:n], zeros[:n]) {
			if _, err := s.WriteAt(block[:n], size); err != nil {
				return noRoomToSpool(err)
			}
		}
		size += int64(n)
		switch {
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return noRoomToSpool(s.Truncate(size)) // a cut is for the reader to find
		case errors.Is(err, snapfile.ErrLimit):
			return err
		case err != nil:
			return fmt.Errorf("it cannot be read past byte %d (%w); copy it again", size, err)
		}
	}
	return ctx.Err()
}

func (s spool) remove() {
	_ = s.Close()
	_ = os.Remove(s.Name())
}

func noRoomToSpool(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("it cannot be unpacked (%w); set TMPDIR to a folder with room, or unpack it to a file", err)
}
