package main

import (
	"context"
	"fmt"

	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/units"
)

// checkGuard compares what the guard expects a graph of the process to take with
// what one took. No report has the estimate, so it comes from this source tree.
func (b *bench) checkGuard(ctx context.Context, pid int, took cost) error {
	// What leakhunt takes to start is spent before the guard looks at what is free.
	idle, err := measure(ctx, nil, b.leakhunt, "--version")
	if err != nil {
		return err
	}
	var estimateBytes int64
	_, err = capture.Run(ctx, capture.Options{PID: pid, Count: 1, MaxPause: ampleBudget, Progress: func(p capture.Progress) {
		estimateBytes = max(estimateBytes, p.GraphNeedsBytes)
	}})
	if err != nil {
		return fmt.Errorf("asking the guard: %w", err)
	}
	tookBytes := max(1, took.peakRSSBytes-idle.peakRSSBytes)
	b.line("  the guard", "expects %s; the graph took %s", units.Bytes(estimateBytes), units.Bytes(tookBytes))
	b.atLeast("the guard's estimate / real peak", ratio(estimateBytes, tookBytes), 1)
	return nil
}
