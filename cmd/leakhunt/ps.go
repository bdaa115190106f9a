package main

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/base/wording"
	"github.com/leakhunt/leakhunt/internal/cli/ps"
	"github.com/leakhunt/leakhunt/internal/cli/render"
	"github.com/leakhunt/leakhunt/internal/read/proc"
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
		RunE: func(cmd *cobra.Command, args []string) error { return runPs(cmd, cmp.Or(args...), format) },
	}
	cmd.Flags().StringVar(&format, "format", string(report.Text), "print the list in this `FORMAT`: text or json")
	offerChoices(cmd, "format", textOrJSON)
	return cmd
}

func runPs(cmd *cobra.Command, name, format string) error {
	list, err := ps.Take(name)
	if err != nil {
		return err
	}
	err = printReport(cmd.OutOrStdout(), format, func(w io.Writer, o report.Options) error {
		if o.Format == report.JSON {
			return render.WriteJSON(w, list)
		}
		return list.WriteText(w)
	})
	if list.Unreadable > 0 {
		cmd.PrintErrf("Processes that leakhunt may not read: %s. Run it with sudo, or with SYS_PTRACE in a container.\n",
			units.Count(int64(list.Unreadable)))
	}
	return err
}

// addPIDFlag adds --pid, which takes a number or a name. pidOf reads it.
func addPIDFlag(cmd *cobra.Command, usage string) {
	cmd.Flags().String("pid", "", usage)
	_ = cmd.RegisterFlagCompletionFunc("pid", completePIDs) // fails only for a flag that does not exist
}

// pidOf returns the process that --pid names, or zero if the flag was not given.
func pidOf(cmd *cobra.Command) (int, error) {
	flag := cmd.Flags().Lookup("pid")
	if !flag.Changed {
		return 0, nil
	}
	text := flag.Value.String()
	number, err := strconv.Atoi(text)
	if text != "" && errors.Is(err, strconv.ErrSyntax) {
		pid, err := ps.Find(text)
		if err != nil {
			return 0, usageErrorf("--pid: %w", err)
		}
		return pid, nil
	}
	if err != nil || number <= 0 {
		return 0, usageErrorf("--pid must be a process id, above 0, or a process's name")
	}
	return number, nil
}

func completePIDs(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var pids []cobra.Completion
	for _, info := range proc.GoProcesses() {
		pids = append(pids, cobra.CompletionWithDesc(strconv.Itoa(info.PID), wording.OneLine(info.Program+" "+info.GoVersion)))
	}
	return pids, cobra.ShellCompDirectiveNoFileComp
}
