// Package snapfile reads snapshots from profiles and capture folders, and writes capture folders.
package snapfile

import (
	"errors"
	"fmt"
	"io"

	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile/internal/bounds"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile/internal/protobuf"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile/internal/saved"
)

// ErrNotProfile is wrapped by the error for content that is no kind of profile.
var ErrNotProfile = bounds.ErrNotProfile

// A Decoder reads profiles and capture folders. The snapshots of one Decoder
// share their frames and stacks, which makes a long series cheap. It is safe
// for concurrent use.
type Decoder struct {
	limits bounds.Limits
	table  *stackTable
}

// NewDecoder returns a Decoder that applies limits to each file.
func NewDecoder(limits Limits) *Decoder {
	return &Decoder{limits.orDefault(), newStackTable()}
}

// Read reads one heap or goroutine profile, in pprof's protobuf or any of the
// text forms, or a JVM's class histogram, compressed or not. Errors start with name.
func Read(r io.Reader, name string, limits Limits) (*snapshot.Snapshot, error) {
	return NewDecoder(limits).Read(r, name)
}

// Read is like the function [Read].
func (d *Decoder) Read(r io.Reader, name string) (*snapshot.Snapshot, error) {
	s, err := d.read(r)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	s.Source = name
	if s.Heap != nil && !hasSymbols(s.Heap.Sites) {
		s.Notes = append(s.Notes, snapshot.Note{Code: "no-symbols",
			Message: "The profile has addresses but no function names. Add them with: go tool pprof -proto BINARY FILE > named; for jemalloc: (jeprof --raw BINARY FILE; cat FILE) > named"})
	}
	return s, nil
}

func (d *Decoder) read(r io.Reader) (*snapshot.Snapshot, error) {
	data, err := saved.Content(r, d.limits.Bytes)
	if err != nil {
		return nil, err
	}
	if !saved.IsBinary(data) || !protobuf.Starts(data) {
		return d.readText(data)
	}
	p, err := protobuf.Parse(data, stateLabel, d.limits)
	if err == nil {
		return d.fromPprof(p)
	}
	if errors.Is(err, bounds.ErrMalformed) {
		// Text can start like a protobuf by chance.
		if s, textErr := d.readText(data); !errors.Is(textErr, ErrNotProfile) {
			return s, textErr
		}
	}
	return nil, err
}
