package main

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/leakhunt/leakhunt/internal/base/wording"
	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/capture/steer"
	"github.com/leakhunt/leakhunt/internal/cli/gate"
	"github.com/leakhunt/leakhunt/internal/cli/progress"
	"github.com/leakhunt/leakhunt/internal/cli/serve"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/report"
)

func newWatchCommand() *cobra.Command {
	var target targetFlags
	var options capture.WatchOptions
	var out output
	var listen string
	cmd := &cobra.Command{
		Use:   "watch [URL] [--pid PID] [flags]",
		Short: "Capture until stopped, in bounded space, for leaks that take days",
		Long: `Watch takes snapshots and shows the verdict so far. It reports when you press
Ctrl-C, or when the target dies and does not come back.

Old snapshots are thinned out, so disk and memory stay bounded. Between snapshots
it polls the memory in use, and takes one at once if that jumps or nears its
limit. Heap graphs are spaced to use about a two-hundredth of a core. It carries
on across restarts, and continues a capture that is already in the folder.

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
		Args: func(cmd *cobra.Command, args []string) (err error) {
			if options.Keep < capture.MinKeep {
				return usageErrorf("--keep must be at least %d", capture.MinKeep)
			}
			if cmd.Flags().Changed("listen") {
				if listen, err = serve.Address(listen); err != nil {
					return usageErrorf("--listen: %w", err)
				}
			}
			return cmp.Or(target.parse(cmd, args), out.check())
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.Options = target.options
			return runWatch(cmd, options, &out, listen)
		},
	}
	cmd.Flags().IntVar(&options.Keep, "keep", capture.DefaultKeep, "thin the history to `COUNT` snapshots")
	cmd.Flags().DurationVar(&options.RestartWait, "restart-wait", capture.DefaultRestartWait, "wait this long for a target that died to come back")
	cmd.Flags().StringVar(&listen, "listen", "", "serve the report at / and metrics at /metrics on `ADDRESS`; a bare port is on loopback")
	target.addFlags(cmd, capture.DefaultWatchInterval)
	out.addLiveFlags(cmd)
	return cmd
}

func runWatch(cmd *cobra.Command, o capture.WatchOptions, out *output, listen string) (err error) {
	if err := out.checkFiles(); err != nil {
		return err
	}
	out.localPID = o.PID
	guide := steer.New(out.analysis())
	view, everyProcess := newView(cmd), gate.Watch{Gate: out.gate()}
	defer view.Close()
	var server *serve.Server
	if listen != "" {
		if server, err = serve.Listen(listen); err != nil {
			return fmt.Errorf("--listen: %w", err)
		}
		defer server.Close()
		view.Logf("Serving the report at %[1]s and metrics at %[1]smetrics", server.URL())
	}
	if server != nil || len(out.files) > 0 {
		o.Publish = out.publisher(o.Options, server, view)
	}
	o.Progress, o.Next = view.ForWatch(o.Dir, guide.Judge), guide.Next
	o.Describe = func(snapshots []*snapshot.Snapshot) string {
		result := guide.Judge(snapshots)
		everyProcess.ProcessEnded(result)
		return progress.VerdictLine(result)
	}
	snapshots, err := capture.Watch(cmd.Context(), o)
	view.Close()
	if err != nil {
		return out.liveFailure(cmd, err)
	}
	view.LogSaved(o.Dir, snapshots)
	out.follow(o.Options, snapshots)
	return everyProcess.Conclude(out.report(cmd, snapshots))
}

// publisher keeps a watch's --report files current, and its server unless that is nil.
func (o *output) publisher(target capture.Options, server *serve.Server, view *progress.View) func([]*snapshot.Snapshot) {
	failing := false // so that the log says so once
	return func(snapshots []*snapshot.Snapshot) {
		o.follow(target, snapshots)
		result := o.judge(snapshots)
		var err error
		if server != nil {
			err = server.Publish(result, snapshots) // before it has lines of source, which are not for the network
		}
		o.source().Annotate(result)
		err = cmp.Or(err, o.writeFiles(func(w io.Writer, options report.Options) error { return report.Write(w, result, options) }))
		if err != nil && !failing {
			view.Logf("%s", wording.OneLine(wording.Sentence(err.Error()+"; it will be tried again at each snapshot")))
		}
		failing = err != nil
	}
}

// follow makes the commands that a report suggests name a watch's latest process.
func (o *output) follow(target capture.Options, snapshots []*snapshot.Snapshot) {
	if target.PID != 0 {
		target.PID = snapshots[len(snapshots)-1].Target.PID
	}
	o.target, o.localPID = target.Target(), target.PID
}
