package main

import (
	"github.com/spf13/cobra"

	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/read/input"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

const raiseLimitsFlag = "raise-limits"

const inputHelp = `An input is a file, a capture folder (or its .tar.gz or .zip), one snapshot's
folder, a folder of profiles, a URL, or - for standard input. Its content decides
its format, not its name.`

// inputs holds the flags of the commands that read inputs.
type inputs struct {
	limitFactor uint16
	executable  string
	// room is set while a guarded command runs.
	room inputRoom
}

func (in *inputs) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&in.executable, "exe", "", "the `PROGRAM` that a core file was taken from (default: the path in the core)")
	cmd.Flags().Uint16Var(&in.limitFactor, raiseLimitsFlag, 1, "multiply the limits on an input's size, stack depth and object count by `N`")
}

func (in *inputs) options(cmd *cobra.Command) input.Options {
	n, limits := max(int(in.limitFactor), 1), snapfile.DefaultLimits()
	raised := snapfile.Limits{Bytes: limits.Bytes * int64(n), StackDepth: limits.StackDepth * n, Objects: limits.Objects * n}
	return input.Options{
		Limits:     in.room.lower(raised),
		Stdin:      stdinUnlessTerminal(cmd),
		Fetch:      capture.Fetch,
		Executable: in.executable,
	}
}

// protect refuses a report that would replace one of the inputs.
func (in *inputs) protect(cmd *cobra.Command, names []string, out *output) error {
	for _, file := range out.files {
		if input.Reads(names, file, in.options(cmd)) {
			return usageErrorf("--report %s would overwrite an input; choose another name", file)
		}
	}
	return nil
}
