//go:build !linux || !amd64

package frozen

import (
	"errors"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
)

var errUnsupported = errors.New("heap graphs need linux/amd64")

type (
	child  struct{}
	forker struct{}
)

// Add fails on this platform.
func (*Series) Add() error { return errUnsupported }

// Mappings fails on this platform.
func (*Series) Mappings() ([]addrspace.Mapping, error) { return nil, errUnsupported }

// Read fails on this platform.
func (*Series) Read([]addrspace.Chunk) (int64, error) { return 0, errUnsupported }
