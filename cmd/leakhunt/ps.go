package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/cli/ps"
	"github.com/leakhunt/leakhunt/report"
)

func newPsCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:   "ps [NAME]",
		Short: "List the Go and JVM processes here",
		Long: `Ps lists the Go and JVM processes on this machine (Linux), or those called NAME.
Give the pid or the name to --pid. An endpoint is an address that the process
listens on; ps connects to none, so it cannot tell which of them serves pprof.`,
		Example: `  # Find the process, then capture it by its name
  leakhunt ps
  leakhunt capture --pid traefik`,
		ValidArgsFunction: cobra.NoFileCompletions,
		Args: func(_ *cobra.Command, args []string) error {
			switch {
			case len(args) > 1:
				return usageErrorf("ps takes one name, or none for every process")
			case !slices.Contains(textOrJSON, format):
				return usageErrorf("--format %q is neither text nor json", format)
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			return runPs(cmd, cmp.Or(args...), report.Format(format))
		},
	}
	cmd.Flags().StringVar(&format, "format", string(report.Text), "print the list in this `FORMAT`: text or json")
	offerChoices(cmd, "format", textOrJSON)
	return cmd
}

func runPs(cmd *cobra.Command, name string, format report.Format) error {
	list, err := ps.Take(name)
	if err != nil {
		return err
	}
	write := list.WriteText
	if format == report.JSON {
		write = list.WriteJSON
	}
	if err := write(cmd.OutOrStdout()); err != nil && !isClosedPipe(err) {
		return fmt.Errorf("printing the list: %w", err)
	}
	if list.Unreadable > 0 {
		cmd.PrintErrf("Processes that leakhunt may not read: %s. Run it with sudo, or with SYS_PTRACE in a container.\n",
			units.Count(int64(list.Unreadable)))
	}
	return nil
}
