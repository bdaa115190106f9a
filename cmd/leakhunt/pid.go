package main

import (
	"errors"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/leakhunt/leakhunt/internal/base/wording"
	"github.com/leakhunt/leakhunt/internal/cli/ps"
	"github.com/leakhunt/leakhunt/internal/read/proc"
)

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
	number, err := strconv.ParseInt(text, 0, 0)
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
	return int(number), nil
}

func completePIDs(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var pids []cobra.Completion
	for _, info := range proc.GoProcesses() {
		pids = append(pids, cobra.CompletionWithDesc(strconv.Itoa(info.PID), wording.OneLine(info.Program+" "+info.GoVersion)))
	}
	return pids, cobra.ShellCompDirectiveNoFileComp
}
