package main

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/leakhunt/leakhunt/internal/base/await"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

const (
	// defaultLimitsCostBytes is the most that one file within the default limits takes to read.
	defaultLimitsCostBytes = 1 << 30
	// The limits on a file fall no lower than for leastRoomBytes, at which a usual profile is still read.
	leastRoomBytes = 32 << 20
	// Parsers allocate a few megabytes in addressSpacePoll.
	addressSpacePoll = 5 * time.Millisecond
)

// An inputRoom is the memory that there is for reading and judging inputs. The zero value is no bound.
type inputRoom struct {
	bytes    int64
	isUlimit bool
}

// measureRoom heeds only a ulimit if the user has raised the limits: past that, Go's runtime crashes.
func measureRoom(raised bool) inputRoom {
	space, limited := proc.AddressSpaceBytes()
	// What is available heeds a ulimit too, at a later moment, so only a much lower figure has another cause.
	if available, err := proc.AvailableBytes(); err == nil && !raised && (!limited || available < space/2) {
		return inputRoom{max(available, leastRoomBytes), false}
	}
	if limited {
		return inputRoom{max(space, leastRoomBytes), true}
	}
	return inputRoom{}
}

// lower brings the limits on one file down to what fits.
func (r inputRoom) lower(limits snapfile.Limits) snapfile.Limits {
	if r.bytes > 0 {
		share, defaults := float64(r.bytes)/defaultLimitsCostBytes, snapfile.DefaultLimits()
		limits.Bytes = min(limits.Bytes, int64(share*float64(defaults.Bytes)))
		limits.Objects = int(min(float64(limits.Objects), share*float64(defaults.Objects)))
	}
	return limits
}

func (r inputRoom) String() string {
	if r.isUlimit {
		return fmt.Sprintf("ulimit -v or -d leaves leakhunt at most %s; raise that limit", units.Bytes(r.bytes))
	}
	return fmt.Sprintf("only %s of memory is free here; use a larger machine", units.Bytes(r.bytes))
}

// guardMemory has a command that reads inputs end with an error where it would run out of memory.
func (in *inputs) guardMemory(cmd *cobra.Command) {
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("pid") { // a graph has its own guard
			return run(cmd, args)
		}
		in.room = measureRoom(in.limitFactor > 1)
		err := in.room.watch(args, func() error { return run(cmd, args) })
		switch isTight := in.room.bytes > 0 && in.room.bytes < int64(max(in.limitFactor, 1))*defaultLimitsCostBytes; {
		case !isTight || !errors.Is(err, snapfile.ErrLimit):
			return err
		case in.room.isUlimit:
			return fmt.Errorf("%s, because %s", err.Error(), in.room) // not wrapped, since --raise-limits would not help
		default:
			return fmt.Errorf("%w, because %s", err, in.room)
		}
	}
}

// watch leaves work behind when a ulimit is nearly used up, as it can be by many inputs that each fit.
func (r inputRoom) watch(args []string, work func() error) error {
	if !r.isUlimit {
		return work()
	}
	// What is kept back is for the largest single allocation: twice the limit on a file.
	reserveBytes := min(r.bytes, defaultLimitsCostBytes) / 4
	debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), r.bytes-reserveBytes)) // garbage must not use it up
	check := func() error {
		if space, _ := proc.AddressSpaceBytes(); space < reserveBytes {
			return fmt.Errorf("%s: there is not enough memory to go on, because %s", inputNames(args), r)
		}
		return nil
	}
	if err := check(); err != nil {
		return err
	}
	// An interrupt is for the command to answer, so this context is not the command's.
	ctx, stop := await.Trouble(context.Background(), addressSpacePoll, check)
	defer stop()
	_, err := await.Result(ctx, func() (struct{}, error) { return struct{}{}, work() })
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// inputNames repeats only the names of files, since a URL may hold a secret.
func inputNames(args []string) string {
	const maxNames = 2
	names := slices.DeleteFunc(slices.Clone(args), isMissing)
	names = names[:min(len(names), maxNames)]
	switch others := len(args) - len(names); {
	case len(names) == 0:
		return "the input"
	case others > 0:
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), others)
	}
	return strings.Join(names, " and ")
}
