package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/leakhunt/leakhunt/internal/base/wording"
	"github.com/leakhunt/leakhunt/internal/cli/gate"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

// Exit statuses. Scripts rely on them.
const (
	statusDone      = 0
	statusFailed    = 1
	statusUsage     = 2
	statusGateMet   = 3
	statusNoVerdict = 4
)

// A statusError chooses the exit status.
type statusError struct {
	status int
	error
}

func (e statusError) Unwrap() error { return e.error }

func usageErrorf(format string, args ...any) error {
	return statusError{statusUsage, fmt.Errorf(format, args...)}
}

// execute runs the command line, prints any error, and returns the exit status.
func execute(ctx context.Context, root *cobra.Command) int {
	// Cobra does not mark its own errors, but they all come before a command runs.
	status := statusUsage
	for _, cmd := range root.Commands() {
		if run := cmd.RunE; run != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				if err := checkDurations(cmd); err != nil {
					return err
				}
				status = statusFailed
				return run(cmd, args)
			}
		}
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil || isClosedPipe(err) && status == statusUsage {
		return statusDone
	}
	if chosen, ok := errors.AsType[statusError](err); ok {
		status = chosen.status
	} else if failure, ok := errors.AsType[gate.Failure](err); ok {
		if status = statusNoVerdict; failure.Met {
			status = statusGateMet
		}
	} else if _, ok := errors.AsType[*fs.PathError](err); ok {
		status = statusFailed // Cobra could not print a completion script
	}
	message := wording.OneLine(err.Error())
	switch {
	case status == statusUsage:
		message += fmt.Sprintf("; see %s --help", cmd.CommandPath())
	case errors.Is(err, snapfile.ErrLimit) && cmd.Flags().Lookup(raiseLimitsFlag) != nil:
		message += "; if you trust the input, use --" + raiseLimitsFlag + " 4 (or more)"
	case status == statusFailed && errors.Is(err, context.Canceled):
		message = "interrupted"
	}
	fmt.Fprintln(root.ErrOrStderr(), "leakhunt:", message)
	return status
}

// checkDurations holds for every command, since no flag has a use for a negative time.
func checkDurations(cmd *cobra.Command) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if d, _ := cmd.Flags().GetDuration(flag.Name); d < 0 { // zero for a flag of another type
			err = usageErrorf("--%s cannot be negative", flag.Name)
		}
	})
	return err
}
