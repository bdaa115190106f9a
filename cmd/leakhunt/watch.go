package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/capture/steer"
	"github.com/leakhunt/leakhunt/internal/cli/gate"
	"github.com/leakhunt/leakhunt/internal/cli/progress"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

func newWatchCommand() *cobra.Command {
	var target targetFlags
	var options capture.WatchOptions
	var out output
	var live unattended
	cmd := &cobra.Command{
		Use:   "watch [URL] [--pid PID] [flags]",
		Short: "Capture until stopped, in bounded space, for leaks that take days",
		Long: `Watch takes snapshots and shows the verdict so far. It reports when you press
Ctrl-C, or when the target dies and does not come back.

Old snapshots are thinned out, so disk and memory stay bounded. Between snapshots
it polls the memory in use, and takes one at once if that jumps or nears its
limit. Heap graphs are spaced to use about a twentieth of a core. It carries on
across restarts, and continues a capture that is already in the folder.

It can run unattended: --report files are rewritten as it goes, and --listen serves
the report and Prometheus metrics. A spike is recorded even if it kills the process.

` + targetHelp,
		Example: `  # Leave it running; the same command resumes it
  leakhunt watch localhost:6060 -o ingest-watch

  # With heap graphs, and a report ready for when the process dies
  leakhunt watch localhost:6060 --pid 4242 --report leak.html

  # The report at localhost:9464, and each holder as a metric at /metrics
  leakhunt watch --pid ingest --listen 9464

  # From another terminal, report on what it has so far
  leakhunt analyze ingest-watch`,
		ValidArgsFunction: cobra.NoFileCompletions,
		Args: func(cmd *cobra.Command, args []string) error {
			if options.Keep < capture.MinKeep {
				return usageErrorf("--keep must be at least %d", capture.MinKeep)
			}
			return cmp.Or(target.parse(cmd, args), out.check(), live.check(cmd))
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.Options = target.options
			return runWatch(cmd, options, &out, &live)
		},
	}
	cmd.Flags().IntVar(&options.Keep, "keep", capture.DefaultKeep, "thin the history to `COUNT` snapshots")
	cmd.Flags().DurationVar(&options.RestartWait, "restart-wait", capture.DefaultRestartWait, "wait this long for a target that died to come back")
	live.addFlags(cmd)
	target.addFlags(cmd, capture.DefaultWatchInterval)
	out.addLiveFlags(cmd)
	return cmd
}

func runWatch(cmd *cobra.Command, o capture.WatchOptions, out *output, live *unattended) error {
	if err := out.checkFiles(); err != nil {
		return err
	}
	out.localPID = o.PID
	guide := steer.New(out.analysis())
	view, everyProcess := newView(cmd), gate.Watch{Gate: out.gate()}
	stop, err := live.start(&o, out, view)
	if err != nil {
		return err
	}
	defer stop()
	o.Progress, o.Next = view.ForWatch(o.Dir, guide.Judge), guide.Next
	o.Describe = func(snapshots []*snapshot.Snapshot) string {
		result := guide.Judge(snapshots)
		everyProcess.ProcessEnded(result)
		return progress.VerdictLine(result)
	}
	snapshots, err := capture.Watch(cmd.Context(), o)
	view.Close()
	if err != nil && cmd.Context().Err() != nil {
		return out.gate().Undecided(err)
	}
	if err != nil {
		return err
	}
	view.LogSaved(o.Dir, snapshots)
	out.follow(o.Options, snapshots)
	return everyProcess.Conclude(out.report(cmd, snapshots))
}
