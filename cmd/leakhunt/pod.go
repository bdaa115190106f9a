package main

import (
	"github.com/spf13/cobra"

	"github.com/leakhunt/leakhunt/internal/capture/pod"
	"github.com/leakhunt/leakhunt/internal/read/endpoint"
)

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
