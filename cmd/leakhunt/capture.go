package main

import (
	"cmp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/capture/pod"
	"github.com/leakhunt/leakhunt/internal/capture/steer"
	"github.com/leakhunt/leakhunt/internal/cli/gate"
	"github.com/leakhunt/leakhunt/internal/cli/showvalues"
	"github.com/leakhunt/leakhunt/internal/graph/contents"
	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

func newCaptureCommand() *cobra.Command {
	var target targetFlags
	var out output
	var maxTime time.Duration
	cmd := &cobra.Command{
		Use:   "capture [URL] [--pid PID] [--pod NAME] [flags] [-- PROGRAM ARGS...]",
		Short: "Take snapshots of a live process, save them, and report",
		Long: `Capture takes a series of snapshots, half a minute's worth by default, saves them
in a folder, and reports on them. Without -n it goes on, up to --max-time, while more
time could settle the verdict. Ctrl-C keeps what was taken and reports on it.

` + targetHelp + `

After --, capture starts the command, reads each Go and Java program that it runs
as with --pid, and then ends it. Its output goes to standard error.

` + podHelp,
		Example: `  # A server with a pprof endpoint
  leakhunt capture localhost:6060

  # Also name the field that holds the memory
  leakhunt capture localhost:6060 --pid 4242

  # A pod, through your kubectl
  leakhunt capture --pod shop/ingest-7d9f -c ingest

  # A slow leak: half an hour, with a report to pass on
  leakhunt capture --pid 4242 -n 30 --interval 1m --report leak.html

  # A CI gate
  leakhunt capture --fail-on-leak --warmup 5s -- go run ./cmd/soak`,
		ValidArgsFunction: cobra.NoFileCompletions,
		Args: func(cmd *cobra.Command, args []string) error {
			return cmp.Or(parseCapture(cmd, args, &target), settleMaxTime(cmd, &maxTime, &out), out.check())
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return runCapture(cmd, &target, maxTime, &out) },
	}
	cmd.Flags().IntVarP(&target.options.Count, "count", "n", capture.DefaultCount, "take exactly `COUNT` snapshots, each with a heap graph whatever that costs")
	cmd.Flags().DurationVar(&maxTime, "max-time", steer.DefaultMaxTime, "without -n, go on for up to this long while the verdict is open; --detect raises the default")
	cmd.Flags().DurationVar(&target.options.Warmup, "warmup", 0, "wait this long before the first snapshot")
	target.addFlags(cmd, capture.DefaultInterval)
	target.addPodFlags(cmd)
	out.addLiveFlags(cmd)
	addShowValuesFlag(cmd)
	return cmd
}

func parseCapture(cmd *cobra.Command, args []string, target *targetFlags) error {
	o := &target.options
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		args, o.Program = args[:dash], &proc.Command{Args: args[dash:]}
	}
	switch {
	case o.Program != nil && len(o.Program.Args) == 0:
		return usageErrorf("-- must be followed by the program to start")
	case o.Program != nil && cmd.Flags().Changed("pid"):
		return usageErrorf("give --pid or a program to start, not both")
	case o.Count < 1:
		return usageErrorf("--count must be at least 1")
	}
	o.Paced = !cmd.Flags().Changed("count")
	return cmp.Or(target.parse(cmd, args), target.checkPod(cmd))
}

// settleMaxTime turns off waiting for a better verdict if the user gave --count, or gave
// --fail-on-growth without --max-time.
func settleMaxTime(cmd *cobra.Command, maxTime *time.Duration, out *output) error {
	switch counted, timed := cmd.Flags().Changed("count"), cmd.Flags().Changed("max-time"); {
	case counted && timed:
		return usageErrorf("give --count or --max-time, not both")
	case counted, !timed && out.gate().MaxGrowthBytes != nil: // a longer capture would see more growth
		*maxTime = 0
	}
	return nil
}

func runCapture(cmd *cobra.Command, target *targetFlags, maxTime time.Duration, out *output) error {
	o := target.options
	out.target, out.localPID = o.Target(), o.PID // a pod has no local pid
	out.target.SetSaved(o.Dir)
	out.values = out.newCollector(cmd, 0)
	o.Visitor = out.values.Visitor()
	if err := cmp.Or(out.keepValuesOut(o.Dir), out.checkFiles()); err != nil {
		return err
	}
	view := newView(cmd)
	extends := maxTime > 0 && cmd.Flags().Changed("detect") && !cmd.Flags().Changed("max-time")
	newGuide := func() *steer.Guide {
		guide := steer.New(out.analysis())
		guide.MaxTime, guide.Extends = maxTime, extends
		return guide
	}
	o.Progress, o.Next = view.ForCapture(), newGuide().Next
	if o.Program != nil {
		if o.Program.Stdout, o.Program.Stderr = view, view; o.Paced {
			o.StartWait = maxTime
			if !cmd.Flags().Changed("max-time") { // also under --fail-on-growth, which waits for no verdict
				o.StartWait = steer.DefaultMaxTime
			}
		}
		out.valuesByPID = map[int]*showvalues.Collector{}
		o.ForProcess = func(pid int) (func(capture.Progress) capture.Plan, contents.Visitor) {
			out.valuesByPID[pid] = out.newCollector(cmd, 0)
			return newGuide().Next, out.valuesByPID[pid].Visitor()
		}
		// A gate that could still pass waits for what a script has yet to start.
		o.AwaitsMore = func(snapshots []*snapshot.Snapshot) bool {
			return o.StartWait > 0 && out.gate().IsSet() && !gate.IsMet(out.gate().Judge(analyze.Analyze(snapshots, out.analysis())))
		}
	}
	run := capture.Run
	if p := target.pod; target.podName != "" {
		p.Status = view
		p.Steering = pod.Steering{
			MaxTime: maxTime, Extends: extends, Ignore: out.ignore, DetectBytesPerSecond: out.detect.bytesPerSecond, LimitBytes: out.limit.bytes,
		}
		run = p.Capture
		out.target = plumbing.Target{Arguments: strings.TrimSpace(p.Arguments() + " " + out.target.Arguments), CaptureOnly: true}
	}
	snapshots, err := run(cmd.Context(), o)
	view.Close()
	if err != nil {
		return out.liveFailure(cmd, err)
	}
	view.LogSaved(o.Dir, snapshots)
	return out.report(cmd, snapshots)
}
