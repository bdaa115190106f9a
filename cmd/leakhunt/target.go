package main

import (
	"cmp"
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
	o.Dir = cmp.Or(o.Dir, newFolderName(time.Now()))
	return t.check(cmd)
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

const podHelp = `With --pod, capture has your kubectl add a debug container to a pod, and reads the
process from there. A URL and --pid then mean what they do inside the pod. Where the
cluster forbids a debug container, it takes profiles through a port-forward.`

func (t *targetFlags) addPodFlags(cmd *cobra.Command) {
	flags, p := cmd.Flags(), &t.pod
	flags.StringVar(&t.podName, "pod", "", "capture a process in the Kubernetes pod `[NAMESPACE/]NAME`, through kubectl")
	flags.StringVarP(&p.Container, "container", "c", "", "with --pod, the `CONTAINER` that runs the process")
	flags.StringVar(&p.Context, "context", "", "with --pod, kubectl's `CONTEXT` (default: the current one)")
	flags.StringVar(&p.Image, "image", pod.DefaultImage, "with --pod, the debug container's `IMAGE`, which needs sh and gzip")
	flags.StringVar(&p.Binary, "pod-binary", "", "with --pod, send in the leakhunt in `FILE`, built for Linux and the node's processor")
}

func (t *targetFlags) parsePod(cmd *cobra.Command) error {
	if err := t.pod.SetName(t.podName); err != nil {
		return usageErrorf("--pod: %w", err)
	}
	pid := cmd.Flags().Lookup("pid")
	if t.pod.Process = pid.Value.String(); pid.Changed && t.pod.Process == "" {
		return usageErrorf("--pid must be a process id, above 0, or a process's name")
	}
	return nil
}

func (t *targetFlags) checkPod(cmd *cobra.Command) error {
	if t.podName == "" {
		for _, name := range []string{"container", "context", "image", "pod-binary"} {
			if cmd.Flags().Changed(name) {
				return usageErrorf("--%s needs --pod", name)
			}
		}
		return nil
	}
	// Each would take a file into the pod, or the application's data out of it.
	for _, name := range []string{"cacert", "cert", "key", "unix-socket", "keep-dumps", showValuesFlag} {
		if cmd.Flags().Changed(name) {
			return usageErrorf("--%s does not work with --pod", name)
		}
	}
	if t.options.Program != nil {
		return usageErrorf("give --pod or a program to start, not both")
	}
	for _, url := range []string{t.options.URL, t.options.MetricsURL} {
		if url != "" && endpoint.LoopbackPort(url) == 0 {
			return usageErrorf("with --pod, a URL names a port of the pod itself, as :6060 or localhost:6060/admin do")
		}
	}
	return nil
}

func newPodAgentCommand() *cobra.Command {
	return &cobra.Command{
		Use:    pod.AgentCommand,
		Short:  "Capture from inside a pod, for a leakhunt outside it",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return pod.RunAgent(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout())
		},
	}
}
