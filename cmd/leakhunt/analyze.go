package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/leakhunt/leakhunt/internal/read/input"
)

func newAnalyzeCommand() *cobra.Command {
	var in inputs
	var out output
	var pyroscope pyroscopeFlags
	cmd := &cobra.Command{
		Use:     "analyze INPUT...",
		Aliases: []string{"analyse"},
		Short:   "Report on a capture, a series of profiles, or one snapshot",
		Long: `Analyze reports on snapshots that were taken before. They are ordered by the
time inside them or, if they have none, as given. A goroutine profile joins the
heap profile that it was taken with.

` + inputHelp + `

pyroscope+URL with --match takes days of one instance's heap profiles from Pyroscope.`,
		Example: `  # A capture, with an HTML report to pass on
  leakhunt analyze leakhunt-20260102-150405 --report leak.html

  # Profiles that were saved with curl
  leakhunt analyze heap-*.pb.gz goroutine-*.pb.gz

  # A week of one pod's profiles
  leakhunt analyze pyroscope+http://pyroscope:4040 --match '{pod="api-0"}'

  # What is largest right now
  curl -s 'localhost:6060/debug/pprof/heap?gc=1' | leakhunt analyze -`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usageErrorf("analyze needs a capture folder, profiles or a URL")
			}
			return cmp.Or(out.check(), pyroscope.parse(cmd, args), in.protect(cmd, args, &out))
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			options := in.options(cmd)
			if pyroscope.query != nil {
				return pyroscope.report(cmd, options.Limits, &out)
			}
			out.target.SetSaved(args...)
			out.values = out.newCollector(cmd, 0)
			options.Visitor = out.values.Visitor()
			snapshots, err := input.Load(cmd.Context(), args, options)
			if err != nil {
				return err
			}
			return out.report(cmd, snapshots)
		},
	}
	pyroscope.addFlags(cmd)
	in.addFlags(cmd)
	in.guardMemory(cmd)
	out.addFlags(cmd)
	addShowValuesFlag(cmd)
	return cmd
}
