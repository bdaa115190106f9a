package repro

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/internal/demo/pipeline"
	"github.com/leakhunt/leakhunt/internal/read/proc"
)

// pipelineGrace is far more than the pipeline takes to shut down.
const pipelineGrace = 3 * time.Second

// RunPipeline is the child's side: it prints its URL, and runs until ctx ends.
func RunPipeline(ctx context.Context, s Scenario, stdout, stderr io.Writer) error {
	config := s.config()
	if s.Serve {
		config.Logger = slog.New(slog.NewTextHandler(stderr, nil))
		if err := proc.PermitTracing(); err != nil {
			config.Logger.Warn("--pid may be refused", "error", err)
		}
	}
	if s.Leak == Storm {
		return runStorm(ctx, s.Fixed, stdout)
	}
	// The user's GOGC=off must not let garbage alone reach the cap.
	debug.SetGCPercent(100)
	debug.SetMemoryLimit(config.MemoryCapBytes)
	server, err := pipeline.Listen(config)
	if err != nil {
		return err
	}
	fmt.Fprintln(stdout, server.URL())
	return server.Run(ctx)
}

// A pipelineChild is the reference pipeline in a process of its own.
type pipelineChild struct {
	*proc.Program
	url string
}

// startPipeline returns once the child listens. The caller must Stop it.
func startPipeline(ctx context.Context, s Scenario, stderr io.Writer) (*pipelineChild, error) {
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
