package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/cli/explore"
)

func newExploreCommand() *cobra.Command {
	var in inputs
	var live capture.Options
	cmd := &cobra.Command{
		Use:   "explore [INPUT] [--pid PID]",
		Short: "Browse a heap in the terminal: suspects, holders, types and single objects",
		Long: `Explore browses a core file, a JVM heap dump, or one snapshot of a live process,
which runs on. Open an object to see its fields, what it retains, who points at
it and its path from a root. The keys are shown on the screen.

A capture folder has suspects, holders, dominators and types, but no objects.
Give both a capture and --pid to open its suspects in the process as it is now.`,
		Example: `  # The objects of a live process, with their strings and numbers
  leakhunt explore --pid 4242 --show-values

  # Start from what a capture found
  leakhunt explore leakhunt-20260102-150405 --pid 4242 --show-values

  # A JVM's heap dump
  leakhunt explore app.hprof`,
		Args: func(cmd *cobra.Command, args []string) (err error) {
			if live.PID, err = pidOf(cmd); err == nil && (len(args) > 1 || len(args) == 0 && live.PID == 0) {
				return usageErrorf("explore needs one capture folder, core file or JVM heap dump, or --pid PID")
			}
			return err
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if !isTerminal(os.Stdin) || !isTerminal(os.Stdout) || !enableEscapes(os.Stdout) {
				return errors.New(`explore needs a terminal; use ssh -t or kubectl exec -it, or "leakhunt inspect" for plain text`)
			}
			view := newView(cmd)
			defer view.Close()
			live.LimitFactor = in.limitFactor
			out := output{localPID: live.PID}
			return explore.Open(cmd.Context(), explore.Source{
				Names: args, Files: in.options(cmd), Live: live, ShowValues: showsValues(cmd), Step: view.Step, Warn: view.Logf,
				Analysis: out.analysis(),
			}, func(ctx context.Context, m *explore.Model) error {
				view.Close()
				return m.Run(ctx, os.Stdin, os.Stdout)
			})
		},
	}
	addPIDFlag(cmd, "take one snapshot of the local process `PID|NAME`, pausing it briefly")
	cmd.Flags().DurationVar(&live.MaxPause, "max-pause", capture.DefaultMaxPause, "longest pause for the snapshot; 0 never stops the process")
	addShowValuesFlag(cmd)
	in.addFlags(cmd)
	return cmd
}
