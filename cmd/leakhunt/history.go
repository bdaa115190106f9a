package main

import (
	"cmp"
	"io"

	"github.com/spf13/cobra"

	"github.com/leakhunt/leakhunt/internal/history"
	"github.com/leakhunt/leakhunt/internal/history/fleetreport"
	"github.com/leakhunt/leakhunt/internal/history/query"
	"github.com/leakhunt/leakhunt/internal/read/endpoint"
	"github.com/leakhunt/leakhunt/report"
)

func newHistoryCommand() *cobra.Command {
	var store storeFlags
	var out output
	var asked query.Query
	cmd := &cobra.Command{
		Use:   "history URL --match SELECTOR",
		Short: "Find the replicas that leak, from the metrics in Prometheus",
		Long: `History reads days of metrics from Prometheus, or a server with its API. For each
instance it says whether it leaks; whether heap, goroutines or native memory;
since when; how fast; how often it restarted; and how long until its limit. It
needs the metrics of Go's runtime or of a JVM, cAdvisor's, or both.

` + endpoint.TokenVariable + " and " + endpoint.UserVariable + " stand in for --token and --user.",
		Example: `  # A week of one job
  leakhunt history http://prometheus:9090 --match '{job="api"}'

  # A deployment's pods, with charts to pass on
  leakhunt history prometheus:9090 --match '{namespace="shop",pod=~"api-.*"}' --since 14d --report fleet.html`,
		Args: func(_ *cobra.Command, args []string) (err error) {
			if len(args) != 1 {
				return usageErrorf("history takes one URL, that of Prometheus, not %d arguments", len(args))
			}
			asked, err = store.parse(args[0])
			return cmp.Or(err, out.check())
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := out.checkFiles(); err != nil {
				return err
			}
			fleet, err := query.ReadFleet(cmd.Context(), asked)
			if err != nil {
				return err
			}
			result := history.Judge(fleet)
			failure := out.write(cmd.OutOrStdout(), func(w io.Writer, options report.Options) error {
				return fleetreport.Write(w, result, options)
			})
			return cmp.Or(failure, out.gate().JudgeHistory(result))
		},
	}
	store.addFlags(cmd)
	out.addReportFlags(cmd)
	return cmd
}
