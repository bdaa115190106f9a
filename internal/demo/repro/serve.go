package repro

import (
	"context"
	"fmt"
	"io"

	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/cli/progress"
)

// Serve keeps the pipeline running for people to practise on. stdout gets only
// the URL and the pid, so that a script can read them.
func Serve(ctx context.Context, s Scenario, stdout io.Writer, view *progress.View) error {
	child, err := startPipeline(ctx, s, view)
	if err != nil {
		return err
	}
	defer child.Stop(pipelineGrace)
	if _, err := fmt.Fprintf(stdout, "url %s\npid %d\n", child.url, child.PID()); err != nil {
		return fmt.Errorf("printing the pipeline's address: %w", err)
	}
	suggestCommands(view, s, child)
	select {
	case <-ctx.Done():
		return nil
	case <-child.Done():
		return pipelineEnded(child.Program)
	}
}

func suggestCommands(w io.Writer, s Scenario, child *pipelineChild) {
	text := fmt.Sprintf("\nRunning %s. In another terminal, try:\n\n", s)
	text += fmt.Sprintf("  leakhunt capture %s\n", child.url)
	if canOpenProcesses {
		text += fmt.Sprintf("  leakhunt capture %s --pid %d\n", child.url, child.PID())
	}
	text += fmt.Sprintf("  leakhunt watch %s --interval 5s\n\n", child.url)
	if !s.Fixed && s.Leak != Spike && s.Leak != Storm {
		text += fmt.Sprintf("In a few minutes it reaches its cap of %s, frees everything and starts\nover, with the same URL and pid. ",
			units.Bytes(s.config().MemoryCapBytes))
	}
	fmt.Fprintln(w, text+"Ctrl-C ends it.")
}
