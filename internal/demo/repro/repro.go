// Package repro runs the reference pipeline in a child process and captures it. The analyser is not
// told which leak is switched on: it sees only the process.
package repro

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/capture/steer"
	"github.com/leakhunt/leakhunt/internal/cli/progress"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// Twelve snapshots in eleven seconds, once the pipeline's buffers have filled.
const (
	count    = 12
	interval = time.Second
	warmup   = 500 * time.Millisecond
	duration = warmup + (count-1)*interval
)

// canOpenProcesses is set where --pid works.
const canOpenProcesses = runtime.GOOS == "linux"

// Options say what to run and how to capture it.
type Options struct {
	Scenario
	// ProfilesOnly takes no heap graphs.
	ProfilesOnly bool
	MaxPause     time.Duration
	NoTrace      bool
	// Dir is the capture folder. If it is empty, nothing is saved.
	Dir string
	// Analysis steers the capture.
	Analysis analyze.Options
}

// Run captures one run of the pipeline.
func Run(ctx context.Context, o Options, view *progress.View) ([]*snapshot.Snapshot, error) {
	view.Logf("Running %s.", o.Scenario)
	view.Logf("Watching it for %s; the analysis is not told what to look for.", units.Duration(duration))
	return observe(ctx, o, view, view.ForCapture())
}

// Compare runs the fault and its fix at once, so that it takes no longer than
// one run and both meet the same machine. They are saved in Dir/before and Dir/after.
func Compare(ctx context.Context, o Options, view *progress.View) (before, after []*snapshot.Snapshot, err error) {
	view.Logf("Running %s, and a fixed copy.", o.Scenario)
	view.Logf("Watching both for %s; the analysis is not told which is which.", units.Duration(duration))
	faulty, fixed := o, o
	fixed.Fixed = true
	if o.Dir != "" {
		faulty.Dir, fixed.Dir = filepath.Join(o.Dir, "before"), filepath.Join(o.Dir, "after")
	}
	runs, ctx := errgroup.WithContext(ctx)
	runs.Go(func() (err error) {
		before, err = observe(ctx, faulty, view, view.ForCapture())
		return err
	})
	runs.Go(func() (err error) {
		after, err = observe(ctx, fixed, view, nil)
		return err
	})
	err = runs.Wait()
	return before, after, err
}

func observe(ctx context.Context, o Options, stderr io.Writer, show func(capture.Progress)) ([]*snapshot.Snapshot, error) {
	child, err := startPipeline(ctx, o.Scenario, stderr)
	if err != nil {
		return nil, err
	}
	defer child.Stop(pipelineGrace)
	target := capture.Options{
		URL: child.url, MaxPause: o.MaxPause, Count: count, Interval: interval, Warmup: warmup, Dir: o.Dir, Progress: show,
		Next: steer.New(o.Analysis).Next, NoTrace: o.NoTrace,
	}
	if canOpenProcesses && !o.ProfilesOnly {
		target.PID = child.PID()
	}
	return capture.Run(ctx, target)
}

// Notes say what this platform kept a report from showing.
func (o Options) Notes() []snapshot.Note {
	if canOpenProcesses || o.ProfilesOnly {
		return nil
	}
	return []snapshot.Note{{
		Code:    "graph-unsupported",
		Message: fmt.Sprintf("heap graphs need Linux, so on %s this report rests on profiles and names no holding field", runtime.GOOS),
	}}
}
