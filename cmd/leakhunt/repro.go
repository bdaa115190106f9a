package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/units"
	"github.com/leakhunt/leakhunt/profile"
)

// Twelve snapshots in eleven seconds, once the pipeline's buffers have filled.
const (
	reproCount    = 12
	reproInterval = time.Second
	reproWarmup   = 500 * time.Millisecond
	reproDuration = reproWarmup + (reproCount-1)*reproInterval
)

// canOpenProcesses is set where --pid works.
const canOpenProcesses = runtime.GOOS == "linux"

const reproHelp = `Repro starts a small stream processor that has three leaks from real incidents,
and watches it for about 12 seconds just as capture would. The analysis is not
told which leaks are on. Name one leak, or none for all three:

  listeners     finished tasks stay registered as listeners
  channel       an unlimited channel sits in front of a slow sink
  uncommitted   off-heap writes pile up while commits are skipped

On Linux the pipeline is paused briefly for heap graphs, which name the fields
that hold the memory. It listens on loopback only and ends when leakhunt does.`

// repro holds the command's flags.
type repro struct {
	scenario     scenario
	compare      bool
	profilesOnly bool
	maxPause     time.Duration
	dir          string
	out          output
}

func newReproCommand() *cobra.Command {
	var r repro
	cmd := &cobra.Command{
		Use:   "repro [listeners|channel|uncommitted]",
		Short: "Run a pipeline with real leaks, and find them",
		Long:  reproHelp,
		Example: `  # All three leaks at once
  leakhunt repro

  # One leak, then the same load with its fix
  leakhunt repro listeners
  leakhunt repro listeners --fixed

  # The leak and its fix side by side
  leakhunt repro channel --compare

  # Keep it running, to practise the other commands on
  leakhunt repro --serve`,
		ValidArgsFunction: completeLeaks,
		Args:              cobra.MatchAll(r.scenario.parseArgs, r.check),
		RunE:              r.run,
	}
	flags := cmd.Flags()
	flags.BoolVar(&r.scenario.fixed, "fixed", false, "run the same load with the fixes on")
	flags.BoolVar(&r.scenario.serve, "serve", false, "print the pipeline's URL and pid, and keep it running until Ctrl-C")
	flags.BoolVar(&r.compare, "compare", false, "run with and without the fixes, and show both side by side")
	flags.BoolVar(&r.profilesOnly, "profiles-only", false, "take no heap graphs: see what a pprof URL alone shows")
	flags.DurationVar(&r.maxPause, "max-pause", capture.DefaultMaxPause, "longest pause for one heap graph; 0 never stops the process")
	flags.StringVarP(&r.dir, "output", "o", "", "save the snapshots in `DIR`; with --compare, in DIR/before and DIR/after")
	_ = cmd.MarkFlagDirname("output") // fails only for a flag that does not exist
	r.out.addFlags(cmd)
	return cmd
}

func completeLeaks(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return leakChoices, cobra.ShellCompDirectiveNoFileComp
}

func (r *repro) check(cmd *cobra.Command, _ []string) error {
	unserved := ""
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if !slices.Contains([]string{"serve", "fixed"}, flag.Name) {
			unserved = flag.Name
		}
	})
	switch {
	case r.scenario.serve && unserved != "":
		return usageErrorf("--serve captures and reports nothing, so it takes no --%s", unserved)
	case r.compare && r.scenario.fixed:
		return usageErrorf("--compare runs the fix already; leave out --fixed")
	case r.compare && r.out.gate.isSet():
		return usageErrorf("--compare has two verdicts, so it takes neither --fail-on-leak nor --fail-on-growth")
	case r.maxPause < 0:
		return usageErrorf("--max-pause cannot be negative")
	}
	return r.out.check()
}

func (r *repro) run(cmd *cobra.Command, _ []string) error {
	if err := r.out.checkFiles(); err != nil {
		return err
	}
	r.out.targetArguments = "--pid PID" // the pipeline's own is gone by then
	switch {
	case r.scenario.serve:
		return servePipeline(cmd, r.scenario)
	case r.compare:
		return r.runComparison(cmd)
	}
	view := newLiveView(cmd.ErrOrStderr())
	view.logf("Running a small stream processor with %s.", r.scenario)
	view.logf("Watching it for %s; the analysis is not told what to look for.", units.Duration(reproDuration))
	snapshots, err := r.observe(cmd.Context(), r.scenario, view, capture.Options{Dir: r.dir, Progress: (&captureProgress{view: view}).update})
	view.close()
	if err != nil && cmd.Context().Err() != nil {
		return r.out.noVerdict(err)
	}
	if err != nil {
		return err
	}
	view.logSaved(r.dir)
	return cmp.Or(r.out.report(cmd, snapshots, r.notes()...), r.out.gate.checkLength(snapshots, reproCount))
}

// observe starts the pipeline and captures it. Of the scenario, nothing but the
// process itself reaches the snapshots.
func (r *repro) observe(ctx context.Context, s scenario, stderr io.Writer, o capture.Options) ([]*profile.Snapshot, error) {
	child, err := startPipeline(ctx, s, stderr)
	if err != nil {
		return nil, err
	}
	defer child.Stop(pipelineGrace)
	o.URL, o.MaxPause = child.url, r.maxPause
	o.Count, o.Interval, o.Warmup = reproCount, reproInterval, reproWarmup
	if canOpenProcesses && !r.profilesOnly {
		o.PID = child.PID()
	}
	return capture.Run(ctx, o)
}

func (r *repro) notes() []profile.Note {
	if canOpenProcesses || r.profilesOnly {
		return nil
	}
	return []profile.Note{{
		Code:    "graph-unsupported",
		Message: fmt.Sprintf("heap graphs need Linux, so on %s this report rests on profiles and names no holding field", runtime.GOOS),
	}}
}
