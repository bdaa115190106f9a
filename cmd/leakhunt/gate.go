package main

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/units"
)

// A gate turns a result into an exit status, for CI.
type gate struct {
	onLeak   bool
	onGrowth sizeFlag
}

func (g *gate) isSet() bool { return g.onLeak || g.onGrowth.set }

// judge fails if either condition is met, and passes only if both were decided.
func (g *gate) judge(r *analyze.Result) error {
	growth, measured := countedGrowth(r)
	switch {
	case g.onLeak && r.Verdict == analyze.Leak:
		return statusError{statusGateMet, errors.New("--fail-on-leak: a leak was found")}
	case g.onGrowth.set && measured && growth > g.onGrowth.bytes:
		return statusError{statusGateMet, fmt.Errorf("--fail-on-growth: memory grew by %s, more than %s", units.Bytes(growth), &g.onGrowth)}
	case g.onLeak && r.Verdict != analyze.NoLeak:
		return statusError{statusNoVerdict, errors.New("--fail-on-leak: no verdict was reached; the report's notes say what would decide")}
	case g.onGrowth.set && !measured:
		return statusError{statusNoVerdict, errors.New("--fail-on-growth: growth could not be measured; it takes two snapshots of one process")}
	default:
		return nil
	}
}

// countedGrowth is the growth that --ignore has not accepted.
func countedGrowth(r *analyze.Result) (bytes int64, measured bool) {
	if r.GrowthBytes == nil {
		return 0, false
	}
	bytes = *r.GrowthBytes
	for _, s := range r.Suspects {
		if s.Ignored {
			bytes -= max(s.GrowthBytes, 0)
		}
	}
	return bytes, true
}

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
