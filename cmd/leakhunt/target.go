package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/capture/pod"
	"github.com/leakhunt/leakhunt/internal/read/endpoint"
)

const targetHelp = `A URL is :6060, host:6060, a base URL, a custom prefix, the /debug/pprof/heap URL
itself, or unix:PATH. It gives profiles, from any machine, and never pauses the
process. --pid (Linux) gives the heap graph too, which names the field that
holds the memory, at the cost of a pause of at most --max-pause. A JVM stops for
as long as its heap dump takes.

` + endpoint.TokenVariable + " and " + endpoint.UserVariable + " stand in for --token and --user."

const noTraceHelp = "set no watchpoints and sample no page faults to see who adds to what grows"

// targetFlags are the flags that capture and watch share.
type targetFlags struct {
	options    capture.Options
	connection connectionFlags
	maxMemory  sizeFlag
	// podName is empty without --pod, which only capture has.
	podName string
	pod     pod.Target
}

func (t *targetFlags) addFlags(cmd *cobra.Command, interval time.Duration) {
	flags, o := cmd.Flags(), &t.options
	addPIDFlag(cmd, "read the heap graph of the local process `PID|NAME`, pausing it briefly")
	flags.DurationVar(&o.Interval, "interval", interval, "time between snapshots, give or take a fifth")
	flags.DurationVar(&o.MaxPause, "max-pause", capture.DefaultMaxPause, "longest pause for one heap graph; 0 never stops the process")
	flags.Var(&t.maxMemory, "max-memory", "keep leakhunt's own RSS under this, with a leaner heap graph or none")
	flags.BoolVar(&o.NoTrace, "no-trace", false, noTraceHelp)
	flags.StringVarP(&o.Dir, "output", "o", "", "save the snapshots in `DIR` (default leakhunt-DATE-TIME)")
	flags.BoolVar(&o.KeepDumps, "keep-dumps", false, "keep a JVM's heap dumps, which hold the application's data, in DIR/dumps")
	flags.Uint16Var(&o.LimitFactor, raiseLimitsFlag, 1, "multiply the limit on the objects of a Go heap by `N`")
	flags.BoolVar(&o.NoGC, "no-gc", false, "do not force a collection before each heap profile, which may then be stale")
	flags.StringVar(&o.MetricsURL, "metrics", "", "read Prometheus metrics from `URL` (default: /metrics beside the profiles)")

	t.connection.addFlags(cmd, endpoint.DefaultTimeout)

	_ = cmd.MarkFlagDirname("output") // fails only for a flag that does not exist
}

// parse completes the options from the arguments before any "--". Its errors
// quote no argument, since a misplaced one may be a secret.
func (t *targetFlags) parse(cmd *cobra.Command, args []string) (err error) {
	o := &t.options
	o.MaxMemoryBytes = t.maxMemory.bytes
	if cmd.Flags().Changed("pod") {
		err = t.parsePod(cmd)
	} else {
		o.PID, err = pidOf(cmd)
	}
	if err != nil {
		return err
	}
	if o.Access, err = t.connection.parse(); err != nil {
		return err
	}
	switch {
	case len(args) > 1:
		return usageErrorf("%s takes one URL, not %d arguments", cmd.Name(), len(args))
	case len(args) == 1:
		o.URL = args[0]
	case o.Access.Socket != "":
		o.URL = "localhost"
	}
	if err := t.check(cmd); err != nil {
		return err
	}
	if o.Dir == "" {
		o.Dir = newFolderName(time.Now())
	}
	return nil
}

func (t *targetFlags) check(cmd *cobra.Command) error {
	o := &t.options
	switch {
	case o.URL == "" && o.PID == 0 && o.Program == nil && t.podName == "":
		return usageErrorf("%s needs a target: a pprof URL such as :6060, or --pid PID", cmd.Name())
	case o.URL == "" && o.MetricsURL != "":
		return usageErrorf("--metrics needs a pprof URL too")
	case o.Interval <= 0:
		return usageErrorf("--interval must be above 0")
	case o.MaxPause < 0:
		return usageErrorf("--max-pause cannot be negative")
	case t.maxMemory.set && o.MaxMemoryBytes < capture.MinMaxMemoryBytes:
		return usageErrorf("--max-memory must be at least %s", units.Bytes(capture.MinMaxMemoryBytes))
	}
	if err := endpoint.CheckURL(o.URL); o.URL != "" && err != nil {
		return usageErrorf("%w", err)
	}
	if err := endpoint.CheckURL(o.MetricsURL); o.MetricsURL != "" && err != nil {
		return usageErrorf("--metrics: %w", err)
	}
	return nil
}

// newFolderName names a folder after the time, and avoids one that was made in the same second.
func newFolderName(now time.Time) string {
	base := "leakhunt-" + now.Format("20060102-150405")
	name := base
	for n := 2; !isMissing(name); n++ {
		name = fmt.Sprintf("%s-%d", base, n)
	}
	return name
}
