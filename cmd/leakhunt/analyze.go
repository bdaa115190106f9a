package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/leakhunt/leakhunt/internal/input"
)

func newAnalyzeCommand() *cobra.Command {
	var in inputs
	var out output
	cmd := &cobra.Command{
		Use:     "analyze INPUT...",
		Aliases: []string{"analyse"},
		Short:   "Report on a capture, a series of profiles, or one snapshot",
		Long: `Analyze reports on snapshots that were taken before. They are ordered by the
time inside them or, if they have none, as given. A goroutine profile joins the
heap profile that it was taken with.

` + inputHelp,
		Example: `  # A capture, with an HTML report to pass on
  leakhunt analyze leakhunt-20260102-150405 --report leak.html

  # Profiles that were saved with curl
  leakhunt analyze heap-*.pb.gz goroutine-*.pb.gz

  # What is largest right now
  curl -s 'localhost:6060/debug/pprof/heap?gc=1' | leakhunt analyze -`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usageErrorf("analyze needs a capture folder, profiles or a URL")
			}
			return cmp.Or(out.check(), in.protect(cmd, args, &out))
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			options := in.options(cmd)
			out.values = newCollector(cmd, 0)
			options.Visitor = out.values.Visitor()
			snapshots, err := input.Load(cmd.Context(), args, options)
			if err != nil {
				return err
			}
			return out.report(cmd, snapshots)
		},
	}
	in.addFlags(cmd)
	out.addFlags(cmd)
	addShowValuesFlag(cmd)
	return cmd
}
