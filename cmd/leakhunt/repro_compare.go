package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/source"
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
	return r.writeComparison(cmd, r.judge(before), r.judge(after))
}

func (r *repro) judge(snapshots []*profile.Snapshot) *analyze.Result {
	result := analyze.Analyze(snapshots, analyze.Options{Ignore: r.out.ignore})
	result.Notes = append(result.Notes, r.notes()...)
	source.Annotate(result, r.out.sourceRoots)
	return result
}

// writeComparison goes on after a failure: one report that cannot be written
// does not cost the others.
func (r *repro) writeComparison(cmd *cobra.Command, before, after *analyze.Result) (failure error) {
	options := terminalOptions(cmd.OutOrStdout())
	options.Format = report.Format(r.out.format)
	if err := report.WriteComparison(cmd.OutOrStdout(), before, after, options); err != nil && !isClosedPipe(err) {
		failure = fmt.Errorf("printing the report: %w", err)
	}
	for _, file := range r.out.files {
		var text bytes.Buffer
		err := cmp.Or(report.WriteComparison(&text, before, after, report.Options{Format: formatOfFile(file)}), os.MkdirAll(filepath.Dir(file), 0o700))
		if err == nil {
			err = os.WriteFile(file, text.Bytes(), 0o600)
		}
		if err != nil {
			failure = cmp.Or(failure, fmt.Errorf("--report %s: %w", file, err))
		}
	}
	return failure
}
