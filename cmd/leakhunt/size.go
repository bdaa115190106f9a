package main

import (
	"errors"
	"math"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/leakhunt/leakhunt/internal/base/units"
)

// A sizeFlag is a number of bytes, such as "20MiB" or "1.5GB".
type sizeFlag struct {
	bytes int64
	set   bool
}

func (s *sizeFlag) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	// The library would read "1,5GB" as 15 GB.
	if err != nil || n > math.MaxInt64 || strings.Contains(text, ",") {
		return errors.New("want a size such as 500kB, 20MiB or 1.5GB")
	}
	s.bytes, s.set = int64(n), true
	return nil
}

func (s *sizeFlag) String() string {
	if !s.set {
		return ""
	}
	return units.Bytes(s.bytes)
}

func (*sizeFlag) Type() string { return "SIZE" }
