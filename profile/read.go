package profile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/leakhunt/leakhunt/internal/unpack"
)

var (
	errCut    = errors.New("the file is cut short; save or copy it again")
	errJoined = errors.New("several profiles are joined in this file; save each to a file of its own (> rather than >>)")
)

// ErrNotProfile is wrapped by the error for content that is no kind of profile.
var ErrNotProfile = errors.New("not a profile")

// A Decoder reads profiles and capture folders. The snapshots of one Decoder
// share their frames and stacks, which makes a long series cheap. It is safe
// for concurrent use.
type Decoder struct {
	limits Limits
	table  *stackTable
}

// NewDecoder returns a Decoder that applies limits to each file.
func NewDecoder(limits Limits) *Decoder {
	return &Decoder{limits.orDefault(), newStackTable()}
}

// Read reads one heap or goroutine profile, in pprof's protobuf or any of the
// text forms, compressed or not. Errors start with name.
func Read(r io.Reader, name string, limits Limits) (*Snapshot, error) {
	return NewDecoder(limits).Read(r, name)
}

// Read is like the function [Read].
func (d *Decoder) Read(r io.Reader, name string) (*Snapshot, error) {
	s, err := d.read(r)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	s.Source = name
	if s.Heap != nil && !hasSymbols(s.Heap.Sites) {
		s.Notes = append(s.Notes, Note{"no-symbols",
			"The profile has addresses but no function names. Add them with: go tool pprof -proto BINARY FILE > named; for jemalloc: (jeprof --raw BINARY FILE; cat FILE) > named"})
	}
	return s, nil
}

func (d *Decoder) read(r io.Reader) (*Snapshot, error) {
	data, err := readAll(r, d.limits.Bytes)
	if err != nil {
		return nil, err
	}
	body, err := skipHTTPHeaders(data)
	if err != nil {
		return nil, err
	}
	if body = skipToGzip(body); len(body) < len(data) {
		if data, err = readAll(bytes.NewReader(body), d.limits.Bytes); err != nil {
			return nil, err
		}
	}
	if !startsLikeProto(data) {
		return d.readText(data)
	}
	s, err := d.readProto(data)
	if errors.Is(err, errMalformed) {
		// Text can start like a protobuf by chance.
		if s, textErr := d.readText(data); !errors.Is(textErr, ErrNotProfile) {
			return s, textErr
		}
	}
	return s, err
}

// skipToGzip drops lines of text before a gzipped profile, such as kubectl's
// "Defaulted container".
func skipToGzip(data []byte) []byte {
	if i := bytes.Index(data[:min(len(data), 64<<10)], []byte("\n"+unpack.GzipMagic)); i >= 0 && !isBinary(data[:i]) {
		return data[i+1:]
	}
	return data
}

// startsLikeProto reports whether data is binary and opens with a field of
// profile.proto.
func startsLikeProto(data []byte) bool {
	const lastField = 15
	if len(data) == 0 || !isBinary(data) {
		return false
	}
	number, kind := data[0]>>3, data[0]&7
	if number <= profileString || number == profilePeriodType {
		return number > 0 && kind == 2
	}
	return number <= lastField && (kind == 0 || kind == 2 && number == profileComment)
}

// isBinary looks for the control characters that no terminal writes.
func isBinary(data []byte) bool {
	return slices.ContainsFunc(data[:min(len(data), 4096)], func(b byte) bool { return b < '\a' || b > '\r' && b < 0x1a })
}
