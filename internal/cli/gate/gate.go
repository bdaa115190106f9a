// Package gate decides whether a run passes --fail-on-leak and --fail-on-growth.
package gate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/trend"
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

// The outcomes of --fail-on-leak.
var (
	errLeak      = met("--fail-on-leak: a leak was found")
	errNoVerdict = Failure{Err: errors.New("--fail-on-leak: no verdict was reached; the report's notes say what would decide")}
)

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
	measured := r.GrowthBytes != nil
	growth := *cmp.Or(r.GrowthBytes, new(int64)) - plumbing.Of(r).IgnoredGrowthBytes
	switch {
	case g.OnLeak && r.Verdict == analyze.Leak:
		return errLeak
	case g.MaxGrowthBytes != nil && measured && growth > *g.MaxGrowthBytes:
		return met("--fail-on-growth: memory grew by %s, more than %s", units.Bytes(growth), units.Bytes(*g.MaxGrowthBytes))
	case g.OnLeak && r.Verdict != analyze.NoLeak:
		return errNoVerdict
	case g.MaxGrowthBytes != nil && !measured:
		return g.Undecided(errors.New("--fail-on-growth: growth could not be measured; it takes two snapshots of one process"))
	case g.MaxGrowthBytes != nil && plumbing.Of(r).OutOfMemory:
		return g.Undecided(errors.New("--fail-on-growth: memory ran out after a snapshot, so it grew by more than was measured"))
	default:
		return nil
	}
}

// CheckCapture fails if a crash, a restart, damage or failed graphs left a process of a capture too few
// snapshots of its heap, so that it cannot pass for a healthy one. Files that are no capture pass.
func (g Gate) CheckCapture(r *analyze.Result) error {
	processes := plumbing.Of(r).Processes
	for _, snapshots := range processes {
		last, why := snapshots[len(snapshots)-1], shortfall(snapshots)
		switch {
		case !g.IsSet(), why == "":
		case len(processes) > 1:
			return g.Undecided(fmt.Errorf("pid %d: %s", last.Target.PID, why))
		default:
			return g.Undecided(errors.New(why))
		}
	}
	return nil
}

// shortfall says why one process's snapshots are too few, or is empty.
func shortfall(snapshots []*snapshot.Snapshot) string {
	last, latest := snapshots[len(snapshots)-1], latestRun(snapshots)
	needed := min(last.Wanted, capture.DefaultCount)
	if last.Wanted == 0 && last.CutShort {
		needed = capture.DefaultCount
	}
	switch {
	case heapsIn(latest) >= needed:
		return ""
	case last.CutShort:
		return "the capture ended too soon for a gate to pass, or has lost snapshots; " +
			"keep the target running for longer, or lower --interval or --count"
	case len(latest) < len(snapshots):
		return "the target restarted, leaving too few snapshots for a gate to pass; find out why it did, and capture again"
	case heapsIn(latest) < len(latest):
		return "the heap was read in too few snapshots for a gate to pass; the report's notes say why"
	}
	return fmt.Sprintf("a gate needs %d snapshots to pass, and there are %d; capture or watch for longer, or lower --interval", needed, len(latest))
}

// JudgeCapture is Judge and CheckCapture. It also judges each run that a restart ended: a leak that ends
// in a crash must not pass because the next process is young.
func (g Gate) JudgeCapture(r *analyze.Result, options analyze.Options) error {
	outcome := cmp.Or(g.Judge(r), g.CheckCapture(r))
	for _, snapshots := range plumbing.Of(r).Processes {
		if !g.IsSet() || IsMet(outcome) || snapshots[len(snapshots)-1].Wanted == 0 {
			continue
		}
		for rest := snapshots[:len(snapshots)-len(latestRun(snapshots))]; len(rest) > 0; {
			run := latestRun(rest)
			if err := g.Judge(analyze.Analyze(run, options)); IsMet(err) && len(run) >= trend.ShapePoints {
				return beforeRestart(err)
			}
			rest = rest[:len(rest)-len(run)]
		}
	}
	return outcome
}

func beforeRestart(err error) error { return fmt.Errorf("%w, before a restart", err) }

// IsMet reports whether err says that a condition was met.
func IsMet(err error) bool {
	failure, _ := errors.AsType[Failure](err)
	return failure.Met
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

// JudgeComparison judges the second run, and does not pass it if it could not have
// shown a leak of the first.
func (g Gate) JudgeComparison(c *analyze.Comparison) error {
	err := cmp.Or(g.Judge(c.After), g.CheckCapture(c.After))
	if IsMet(err) || !g.OnLeak {
		return err
	}
	if slices.ContainsFunc(c.Matches, func(m analyze.Match) bool { return m.Outcome == analyze.OutcomeUnknown }) {
		return g.Undecided(errors.New("--fail-on-leak: the second capture cannot show that the leak is gone; the report says why"))
	}
	return err
}

// A Watch remembers the processes that a watch has seen end, whose snapshots may since have been thinned.
type Watch struct {
	Gate
	earlier error
}

// ProcessEnded judges the result for a process that has been replaced, and remembers a failure.
func (w *Watch) ProcessEnded(r *analyze.Result) {
	if err := w.Judge(r); IsMet(err) {
		w.earlier = beforeRestart(err)
	}
}

// Conclude returns the outcome of the watch, given that of the report on its snapshots.
func (w *Watch) Conclude(reported error) error {
	if failure, ok := errors.AsType[Failure](reported); reported == nil || ok && !failure.Met {
		return cmp.Or(w.earlier, reported)
	}
	return reported
}
