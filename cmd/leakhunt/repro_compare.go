package main

import (
	"io"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/units"
	"github.com/leakhunt/leakhunt/profile"
	"github.com/leakhunt/leakhunt/report"
)

// runComparison runs the fault and its fix at once, so that it takes no longer
// than one run and both meet the same machine.
func (r *repro) runComparison(cmd *cobra.Command) error {
	view := newLiveView(cmd.ErrOrStderr())
	view.logf("Running a small stream processor with %s, and a fixed copy.", r.scenario)
	view.logf("Watching both for %s; the analysis is not told which is which.", units.Duration(reproDuration))
	faulty := capture.Options{Progress: (&captureProgress{view: view}).update}
	var fixed capture.Options
	if r.dir != "" {
		faulty.Dir, fixed.Dir = filepath.Join(r.dir, "before"), filepath.Join(r.dir, "after")
	}

	var before, after []*profile.Snapshot
	runs, ctx := errgroup.WithContext(cmd.Context())
	runs.Go(func() (err error) {
		before, err = r.observe(ctx, r.scenario, view, faulty)
		return err
	})
	runs.Go(func() (err error) {
		after, err = r.observe(ctx, scenario{leak: r.scenario.leak, fixed: true}, view, fixed)
		return err
	})
	err := runs.Wait()
	view.close()
	if err != nil {
		return err
	}
	view.logSaved(r.dir)
	leaking, healthy := r.out.judge(before, r.notes()), r.out.judge(after, r.notes())
	return r.out.write(cmd.OutOrStdout(), func(w io.Writer, options report.Options) error {
		return report.WriteComparison(w, leaking, healthy, options)
	})
}
