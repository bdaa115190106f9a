package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/restart"
	"github.com/leakhunt/leakhunt/profile"
)

func newWatchCommand() *cobra.Command {
	var target targetFlags
	var options capture.WatchOptions
	var out output
	cmd := &cobra.Command{
		Use:   "watch [URL] [--pid PID] [flags]",
		Short: "Capture until stopped, in bounded space, for leaks that take days",
		Long: `Watch takes snapshots and shows the verdict so far. It reports when you press
Ctrl-C, or when the target dies and does not come back.

Old snapshots are thinned out, so disk and memory stay bounded. Between snapshots
it polls the memory in use, and takes one at once if that jumps or nears its
limit. Heap graphs are spaced to use about a twentieth of a core. It carries on
across restarts, and continues a capture that is already in the folder.

` + targetHelp,
		Example: `  # Leave it running; the same command resumes it
  leakhunt watch localhost:6060 -o ingest-watch

  # With heap graphs, and a report ready for when the process dies
  leakhunt watch localhost:6060 --pid 4242 --report leak.html

  # From another terminal, report on what it has so far
  leakhunt analyze ingest-watch`,
		ValidArgsFunction: cobra.NoFileCompletions,
		Args: func(cmd *cobra.Command, args []string) error {
			if options.Keep < capture.MinKeep {
				return usageErrorf("--keep must be at least %d", capture.MinKeep)
			}
			if err := target.parse(cmd, args); err != nil {
				return err
			}
			return out.check()
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.Options = target.options
			return runWatch(cmd, options, &out)
		},
	}
	cmd.Flags().IntVar(&options.Keep, "keep", capture.DefaultKeep, "thin the history to `COUNT` snapshots")
	cmd.Flags().DurationVar(&options.RestartWait, "restart-wait", capture.DefaultRestartWait, "wait this long for a target that died to come back")
	target.addFlags(cmd, capture.DefaultWatchInterval)
	out.addFlags(cmd)
	return cmd
}

func runWatch(cmd *cobra.Command, o capture.WatchOptions, out *output) error {
	if err := out.checkFiles(); err != nil {
		return err
	}
	judge := func(snapshots []*profile.Snapshot) *analyze.Result {
		return analyze.Analyze(snapshots, analyze.Options{Ignore: out.ignore})
	}
	view := newLiveView(cmd.ErrOrStderr())
	o.Progress = (&watchProgress{view: view, dir: o.Dir, judge: judge}).update
	// A leak that ends in a crash must not pass because the next process is young.
	var earlierFailure error
	o.Describe = func(snapshots []*profile.Snapshot) string {
		result := judge(snapshots)
		if failure, ok := errors.AsType[statusError](out.gate.judge(result)); ok && failure.status == statusGateMet {
			earlierFailure = fmt.Errorf("%w, before a restart", failure)
		}
		return verdictLine(result)
	}
	snapshots, err := capture.Watch(cmd.Context(), o)
	view.close()
	if err != nil && cmd.Context().Err() != nil {
		return out.noVerdict(err)
	}
	if err != nil {
		return err
	}
	view.logSaved(o.Dir)
	if o.PID != 0 {
		o.PID = snapshots[len(snapshots)-1].Target.PID // a restart changes it
	}
	out.targetArguments = o.Arguments()
	err = out.report(cmd, snapshots)
	if err == nil && out.gate.isSet() && restart.SinceLast(snapshots) < capture.DefaultCount {
		err = out.noVerdict(fmt.Errorf("a gate needs %d snapshots of the latest process to pass; watch for longer, lower --interval, or raise --keep", capture.DefaultCount))
	}
	if failure, _ := errors.AsType[statusError](err); err == nil || failure.status == statusNoVerdict {
		return cmp.Or(earlierFailure, err)
	}
	return err
}
