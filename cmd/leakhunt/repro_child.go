package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/leakhunt/leakhunt/internal/pipeline"
	"github.com/leakhunt/leakhunt/internal/proc"
)

const (
	pipelineCommand = "repro-pipeline"
	// servingSpeed leaves people minutes, not seconds, before the memory cap.
	servingSpeed = 0.2
	// pipelineGrace is far more than the pipeline takes to shut down.
	pipelineGrace = 3 * time.Second
)

// The leaks of the reference pipeline, as the command line names them.
const (
	leakListeners   = "listeners"
	leakChannel     = "channel"
	leakUncommitted = "uncommitted"
)

var leakChoices = []cobra.Completion{
	cobra.CompletionWithDesc(leakListeners, "finished tasks stay registered as listeners"),
	cobra.CompletionWithDesc(leakChannel, "an unlimited channel in front of a slow sink"),
	cobra.CompletionWithDesc(leakUncommitted, "off-heap writes pile up while commits are skipped"),
}

// A scenario is one run of the reference pipeline.
type scenario struct {
	// leak is empty for all three.
	leak  string
	fixed bool
	serve bool
}

// parseArgs takes the name of the leak, if there is one.
func (s *scenario) parseArgs(_ *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return nil
	case len(args) > 1:
		return usageErrorf("name one leak, or none for all three")
	case !slices.Contains([]string{leakListeners, leakChannel, leakUncommitted}, args[0]):
		return usageErrorf("%q is not one of %s, %s, %s", args[0], leakListeners, leakChannel, leakUncommitted)
	}
	s.leak = args[0]
	return nil
}

// args is the command line on which the child runs this scenario.
func (s scenario) args() []string {
	args := []string{pipelineCommand, fmt.Sprint("--fixed=", s.fixed), fmt.Sprint("--serve=", s.serve)}
	if s.leak != "" {
		args = append(args, s.leak)
	}
	return args
}

// config keeps what sets a leak off even when the leak is fixed, so that the
// two runs differ only in the fix.
func (s scenario) config() pipeline.Config {
	has := func(leak string) bool { return s.leak == "" || s.leak == leak }
	config := pipeline.DefaultConfig()
	config.SlowSink, config.LongRebalance = has(leakChannel), has(leakUncommitted)
	if !s.fixed {
		config.Faults = pipeline.Faults{
			KeepListeners:          has(leakListeners),
			UnlimitedChannel:       has(leakChannel),
			IgnoreUncommittedLimit: has(leakUncommitted),
		}
	}
	if s.serve {
		config.Speed = servingSpeed
	}
	return config
}

// String completes "the pipeline with ...".
func (s scenario) String() string {
	name := "its three leaks"
	if s.leak != "" {
		name = "its " + s.leak + " leak"
	}
	if s.fixed {
		return name + " fixed"
	}
	return name
}

// newPipelineCommand is the child's side of repro.
func newPipelineCommand() *cobra.Command {
	var s scenario
	cmd := &cobra.Command{
		Use:    pipelineCommand,
		Short:  "Run the reference pipeline and print its URL",
		Hidden: true,
		Args:   s.parseArgs,
		RunE:   func(cmd *cobra.Command, _ []string) error { return runPipeline(cmd, s) },
	}
	cmd.Flags().BoolVar(&s.fixed, "fixed", false, "switch the fixes on")
	cmd.Flags().BoolVar(&s.serve, "serve", false, "run slowly, log, and permit tracing")
	return cmd
}

func runPipeline(cmd *cobra.Command, s scenario) error {
	config := s.config()
	if s.serve {
		config.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
		if err := proc.PermitTracing(); err != nil {
			config.Logger.Warn("--pid may be refused", "error", err)
		}
	}
	// The user's GOGC=off must not let garbage alone reach the cap.
	debug.SetGCPercent(100)
	debug.SetMemoryLimit(config.MemoryCapBytes)
	server, err := pipeline.Listen(config)
	if err != nil {
		return err
	}
	fmt.Fprintln(cmd.OutOrStdout(), server.URL())
	return server.Run(cmd.Context())
}

// A pipelineChild is the reference pipeline in a process of its own.
type pipelineChild struct {
	*proc.Program
	url string
}

// startPipeline returns once the child listens. The caller must Stop it.
func startPipeline(ctx context.Context, s scenario, stderr io.Writer) (*pipelineChild, error) {
	executable, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("cannot find leakhunt's own executable to run the pipeline: %w", err)
	}
	stdout, childStdout := io.Pipe()
	defer stdout.Close()
	program, err := proc.Start(proc.Command{Args: append([]string{executable}, s.args()...), Stdout: childStdout, Stderr: stderr})
	if err != nil {
		return nil, err
	}
	go func() {
		select {
		case <-ctx.Done():
			childStdout.CloseWithError(ctx.Err())
		case <-program.Done():
			childStdout.CloseWithError(pipelineEnded(program))
		}
	}()
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		program.Stop(0)
		return nil, err
	}
	return &pipelineChild{Program: program, url: strings.TrimSpace(line)}, nil
}

func pipelineEnded(program *proc.Program) error {
	return fmt.Errorf("the pipeline ended early (%s); run the command again", program.Wait())
}
