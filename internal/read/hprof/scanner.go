package hprof

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

// maxRecordBytes bounds what is read in one piece. A class has at most 65,535
// fields of 8 bytes.
const maxRecordBytes = 1 << 20

var (
	errCut = errors.New("cut short")
	// errNoMemory has the text of snapfile.ErrLimit and wraps it, but errors.Is
	// can tell it from the limit on a file's size.
	errNoMemory = fmt.Errorf("%w", snapfile.ErrLimit)
)

// An id is an object's address, or the name of a string or a stack frame.
type id uint64

// A scanner reads big-endian values. After an error it returns zeros.
type scanner struct {
	ctx      context.Context
	r        io.Reader
	buf      []byte
	pos, end int
	base     int64 // the offset of buf[0]
	idBytes  int
	err      error
}

func (s *scanner) offset() int64 { return s.base + int64(s.pos) }

func (s *scanner) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *scanner) damaged(format string, args ...any) {
	s.fail(fmt.Errorf("the heap dump is damaged at byte %d (%s); copy it as binary, or take it again", s.offset(), fmt.Sprintf(format, args...)))
}

// has reports whether n more bytes can be taken.
func (s *scanner) has(n int) bool {
	if s.end-s.pos >= n {
		return true
	}
	s.fail(s.ctx.Err())
	if s.err != nil {
		return false
	}
	s.base += int64(s.pos)
	s.pos, s.end = 0, copy(s.buf, s.buf[s.pos:s.end])
	read, err := io.ReadAtLeast(s.r, s.buf[s.end:], n-s.end)
	s.end += read
	if errors.Is(err, snapfile.ErrLimit) {
		s.fail(fmt.Errorf("the heap dump is %w", err))
	} else if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		s.fail(fmt.Errorf("the heap dump cannot be read past byte %d (%w); copy it again", s.base+int64(s.end), err))
	}
	return err == nil
}

// take returns the next n bytes, which are valid until the next call.
func (s *scanner) take(n int) []byte {
	if s.end-s.pos < n && !s.has(n) {
		s.fail(errCut)
		return make([]byte, n)
	}
	s.pos += n
	return s.buf[s.pos-n : s.pos]
}

func (s *scanner) skip(n int64) {
	for n > int64(s.end-s.pos) {
		n -= int64(s.end - s.pos)
		s.pos = s.end
		if !s.has(1) {
			s.fail(errCut)
			return
		}
	}
	s.pos += int(n)
}

func (s *scanner) u1() uint8  { return s.take(1)[0] }
func (s *scanner) u2() uint16 { return binary.BigEndian.Uint16(s.take(2)) }
func (s *scanner) u4() uint32 { return binary.BigEndian.Uint32(s.take(4)) }
func (s *scanner) id() id     { return decodeID(s.take(s.idBytes), s.idBytes) }

func decodeID(b []byte, width int) id {
	if width == 8 {
		return id(binary.BigEndian.Uint64(b))
	}
	return id(binary.BigEndian.Uint32(b))
}

// A budget is the memory that is left, in bytes.
type budget int64

// What each thing costs at the peak, with its share of the graph and the summary.
const (
	objectCost = 80
	edgeCost   = 24
	recordCost = 512 // a root, a frame or a field
	classCost  = 2048
	stringCost = 64
)

func (b *budget) spend(bytes int) error {
	if *b -= budget(bytes); *b < 0 {
		return errNoMemory
	}
	return nil
}
