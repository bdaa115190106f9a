package main

import (
	"errors"
	"fmt"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/restart"
	"github.com/leakhunt/leakhunt/internal/units"
	"github.com/leakhunt/leakhunt/profile"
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

// checkLength keeps a program that crashes in its first seconds from passing for
// a healthy one. count is how many snapshots were asked for.
func (g *gate) checkLength(snapshots []*profile.Snapshot, count int) error {
	switch seen := restart.SinceLast(snapshots); {
	case !g.isSet(), seen >= min(count, capture.DefaultCount):
		return nil
	case capture.CutShort(snapshots):
		return statusError{statusNoVerdict, errors.New("the capture ended too soon for a gate to pass; keep the target running for longer, or lower --interval or --count")}
	case seen < len(snapshots):
		return statusError{statusNoVerdict, errors.New("the target restarted, leaving too few snapshots for a gate to pass; find out why it did, and capture again")}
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
