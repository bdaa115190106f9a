package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/demo/repro"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const reproHelp = `Repro starts a small stream processor that has three leaks from real incidents,
and watches it for about 12 seconds just as capture would. The analysis is not
told which leaks are on. Name one leak, or none for all three:

  listeners     finished tasks stay registered as listeners
  channel       an unlimited channel sits in front of a slow sink
  uncommitted   off-heap writes pile up while commits are skipped
  spike         no leak: an export reads a whole table into memory
  storm         closed sessions that were left behind before anyone looked

On Linux the pipeline is paused briefly for heap graphs, which name the fields
that hold the memory. It listens on loopback only and ends when leakhunt does.`

var leakChoices = []cobra.Completion{
	cobra.CompletionWithDesc(string(repro.Listeners), "finished tasks stay registered as listeners"),
	cobra.CompletionWithDesc(string(repro.Channel), "an unlimited channel in front of a slow sink"),
	cobra.CompletionWithDesc(string(repro.Uncommitted), "off-heap writes pile up while commits are skipped"),
	cobra.CompletionWithDesc(string(repro.Spike), "an export reads a whole table into memory"),
	cobra.CompletionWithDesc(string(repro.Storm), "closed sessions that were left behind before anyone looked"),
}

// reproFlags are the command's flags.
type reproFlags struct {
	options repro.Options
	compare bool
	out     output
}

func newReproCommand() *cobra.Command {
	var r reproFlags
	cmd := &cobra.Command{
		Use:   "repro [listeners|channel|uncommitted|spike|storm]",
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
		ValidArgs: leakChoices,
		Args:      cobra.MatchAll(leakArgument(&r.options.Leak), r.check),
		RunE:      r.run,
	}
	flags := cmd.Flags()
	flags.BoolVar(&r.options.Fixed, "fixed", false, "run the same load with the fixes on")
	flags.BoolVar(&r.options.Serve, "serve", false, "print the pipeline's URL and pid, and keep it running until Ctrl-C")
	flags.BoolVar(&r.compare, "compare", false, "run with and without the fixes, and show both side by side")
	flags.BoolVar(&r.options.ProfilesOnly, "profiles-only", false, "take no heap graphs: see what a pprof URL alone shows")
	flags.DurationVar(&r.options.MaxPause, "max-pause", capture.DefaultMaxPause, "longest pause for one heap graph; 0 never stops the process")
	flags.BoolVar(&r.options.NoTrace, "no-trace", false, noTraceHelp)
	flags.StringVarP(&r.options.Dir, "output", "o", "", "save the snapshots in `DIR`; with --compare, in DIR/before and DIR/after")
	_ = cmd.MarkFlagDirname("output") // fails only for a flag that does not exist
	r.out.addFlags(cmd)
	return cmd
}

func (r *reproFlags) check(cmd *cobra.Command, _ []string) error {
	unserved := ""
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if !slices.Contains([]string{"serve", "fixed"}, flag.Name) {
			unserved = flag.Name
		}
	})
	switch {
	case r.options.Serve && unserved != "":
		return usageErrorf("--serve captures and reports nothing, so it takes no --%s", unserved)
	case r.compare && r.options.Fixed:
		return usageErrorf("--compare runs the fix already; leave out --fixed")
	case r.compare && r.out.gate().IsSet():
		return usageErrorf("--compare has two verdicts, so it takes neither --fail-on-leak nor --fail-on-growth")
	}
	return r.out.check()
}

func (r *reproFlags) run(cmd *cobra.Command, _ []string) error {
	if err := r.out.checkFiles(); err != nil {
		return err
	}
	r.out.target.Arguments = "--pid PID" // the pipeline's own is gone by then
	r.options.Analysis = r.out.analysis()
	view := newView(cmd)
	defer view.Close()
	if r.options.Serve {
		return repro.Serve(cmd.Context(), r.options.Scenario, cmd.OutOrStdout(), view)
	}
	var before, snapshots []*snapshot.Snapshot
	var err error
	if r.compare {
		before, snapshots, err = repro.Compare(cmd.Context(), r.options, view)
	} else {
		snapshots, err = repro.Run(cmd.Context(), r.options, view)
	}
	view.Close()
	if err != nil {
		return r.out.liveFailure(cmd, err)
	}
	view.LogSaved(r.options.Dir, snapshots)
	if r.compare {
		return r.out.compare(cmd, before, snapshots, r.options.Notes()...)
	}
	return r.out.report(cmd, snapshots, r.options.Notes()...)
}

// leakArgument takes the name of the leak, if there is one.
func leakArgument(leak *repro.Leak) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		names := lists.Map(leakChoices, func(choice string) string { return strings.Split(choice, "\t")[0] })
		switch {
		case len(args) == 0:
			return nil
		case len(args) > 1:
			return usageErrorf("name one leak, or none for all three")
		case !slices.Contains(names, args[0]):
			return usageErrorf("%q is not one of %s", args[0], strings.Join(names, ", "))
		}
		*leak = repro.Leak(args[0])
		return nil
	}
}

// newPipelineCommand is the child's side of repro.
func newPipelineCommand() *cobra.Command {
	var s repro.Scenario
	cmd := &cobra.Command{
		Use:    repro.ChildCommand,
		Short:  "Run the reference pipeline and print its URL",
		Hidden: true,
		Args:   leakArgument(&s.Leak),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return repro.RunPipeline(cmd.Context(), s, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	cmd.Flags().BoolVar(&s.Fixed, "fixed", false, "switch the fixes on")
	cmd.Flags().BoolVar(&s.Serve, "serve", false, "run slowly, log, and permit tracing")
	return cmd
}
