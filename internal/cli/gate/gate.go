// Package gate decides whether a run passes --fail-on-leak and --fail-on-growth.
package gate

import (
	"errors"
	"fmt"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
	"github.com/leakhunt/leakhunt/internal/snapshot/restart"
)

// A Gate holds the conditions that fail a run. The zero value passes everything.
type Gate struct {
	OnLeak bool
	// MaxGrowthBytes is nil unless growth is limited.
	MaxGrowthBytes *int64
}

// A Failure is why a gate did not pass.
type Failure struct {
	// Met is set if a condition was met. Otherwise one could not be decided.
	Met bool
	Err error
}

func (f Failure) Error() string { return f.Err.Error() }
func (f Failure) Unwrap() error { return f.Err }

func met(format string, args ...any) error {
	return Failure{Met: true, Err: fmt.Errorf(format, args...)}
}

// IsSet reports whether there is a condition.
func (g Gate) IsSet() bool { return g.OnLeak || g.MaxGrowthBytes != nil }

// Undecided turns the reason for a missing verdict into a [Failure], if there is a condition.
func (g Gate) Undecided(err error) error {
	if g.IsSet() {
		return Failure{Err: err}
	}
	return err
}

// Judge fails if either condition is met, and passes only if both were decided.
func (g Gate) Judge(r *analyze.Result) error {
	growth, measured := countedGrowth(r)
	switch {
	case g.OnLeak && r.Verdict == analyze.Leak:
		return met("--fail-on-leak: a leak was found")
	case g.MaxGrowthBytes != nil && measured && growth > *g.MaxGrowthBytes:
		return met("--fail-on-growth: memory grew by %s, more than %s", units.Bytes(growth), units.Bytes(*g.MaxGrowthBytes))
	case g.OnLeak && r.Verdict != analyze.NoLeak:
		return g.Undecided(errors.New("--fail-on-leak: no verdict was reached; the report's notes say what would decide"))
	case g.MaxGrowthBytes != nil && !measured:
		return g.Undecided(errors.New("--fail-on-growth: growth could not be measured; it takes two snapshots of one process"))
	case g.MaxGrowthBytes != nil && plumbing.Of(r).OutOfMemory:
		return g.Undecided(errors.New("--fail-on-growth: memory ran out after a snapshot, so it grew by more than was measured"))
	default:
		return nil
	}
}

// CheckCapture fails if a crash, a restart or failed graphs left too few snapshots of the heap, so
// that such a run cannot pass for a healthy one. count is how many snapshots were asked for.
func (g Gate) CheckCapture(snapshots []*snapshot.Snapshot, count int) error {
	switch latest := latestRun(snapshots); {
	case !g.IsSet(), heapsIn(latest) >= min(count, capture.DefaultCount):
		return nil
	case capture.CutShort(snapshots):
		return g.Undecided(errors.New("the capture ended too soon for a gate to pass; " +
			"keep the target running for longer, or lower --interval or --count"))
	case len(latest) < len(snapshots):
		return g.Undecided(errors.New("the target restarted, leaving too few snapshots for a gate to pass; " +
			"find out why it did, and capture again"))
	case heapsIn(latest) < len(latest):
		return g.Undecided(errors.New("the heap was read in too few snapshots for a gate to pass; the report's notes say why"))
	default:
		return nil
	}
}

func latestRun(snapshots []*snapshot.Snapshot) []*snapshot.Snapshot {
	return snapshots[len(snapshots)-restart.SinceLast(snapshots):]
}

// heapsIn counts the snapshots that have more than RSS.
func heapsIn(snapshots []*snapshot.Snapshot) (n int) {
	for _, s := range snapshots {
		if !s.OnlyRSS() {
			n++
		}
	}
	return n
}

// countedGrowth is the growth that --ignore has not accepted.
func countedGrowth(r *analyze.Result) (bytes int64, measured bool) {
	if r.GrowthBytes == nil {
		return 0, false
	}
	return *r.GrowthBytes - plumbing.Of(r).IgnoredGrowthBytes, true
}
