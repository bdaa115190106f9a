package main

import (
	"cmp"
	"io"

	"github.com/spf13/cobra"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/read/input"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/report"
)

func newCompareCommand() *cobra.Command {
	var in inputs
	var out output
	cmd := &cobra.Command{
		Use:   "compare BEFORE AFTER",
		Short: "Compare two captures: which leaks are gone, slower, the same or new",
		Long: `Compare judges two captures of different runs, builds or replicas, matches their
suspects by holder, and gives each one's rate before and after. It calls a leak
gone only if AFTER would have shown it. Take both under the same load.

Each argument is a capture folder (or its .tar.gz or .zip), or a folder of profiles.`,
		Example: `  # Did the fix work?
  leakhunt capture --pid ingest -o before
  leakhunt capture --pid ingest -o after     # once the fix is running
  leakhunt compare before after

  # Status 3 if AFTER leaks, and 4 if it could not have shown BEFORE's leak
  leakhunt compare before after --fail-on-leak --report fix.md`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 2 {
				return usageErrorf("compare takes two captures, BEFORE and AFTER, not %d", len(args))
			}
			return cmp.Or(out.check(), in.protect(cmd, args, &out))
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			each, err := input.LoadEach(cmd.Context(), args, in.options(cmd))
			if err != nil {
				return err
			}
			return out.compare(cmd, each[0], each[1])
		},
	}
	in.addFlags(cmd)
	in.guardMemory(cmd)
	out.addFlags(cmd)
	cmd.Flags().Lookup("fail-on-leak").Usage = "exit with status 3 if AFTER leaks, or 4 if it could not have shown BEFORE's leak"
	return cmd
}

// compare is [output.report] for two runs. The notes belong to both.
func (o *output) compare(cmd *cobra.Command, before, after []*snapshot.Snapshot, notes ...snapshot.Note) error {
	c := analyze.Compare(before, after, o.analysis())
	for _, result := range []*analyze.Result{c.Before, c.After} {
		result.Notes = append(result.Notes, notes...)
		o.source().Annotate(result)
	}
	failure := o.write(cmd.OutOrStdout(), func(w io.Writer, options report.Options) error {
		return report.WriteMatches(w, c, options)
	})
	return cmp.Or(failure, o.gate().JudgeComparison(c))
}
