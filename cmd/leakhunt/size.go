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

// A rateFlag is a size for each unit of time, such as "20MiB/h" or "1GB/day".
type rateFlag struct{ bytesPerSecond float64 }

var secondsIn = map[string]float64{"s": 1, "m": 60, "min": 60, "h": 3600, "hour": 3600, "d": 86400, "day": 86400}

func (r *rateFlag) Set(text string) error {
	var size sizeFlag
	amount, unit, _ := strings.Cut(text, "/")
	if size.Set(amount) != nil || size.bytes == 0 || secondsIn[unit] == 0 {
		return errors.New("want a size above 0 for each s, min, h or day, such as 20MiB/h")
	}
	r.bytesPerSecond = float64(size.bytes) / secondsIn[unit]
	return nil
}

func (r *rateFlag) String() string {
	if r.bytesPerSecond == 0 {
		return ""
	}
	return units.Rate(int64(r.bytesPerSecond))
}

func (*rateFlag) Type() string { return "RATE" }
