package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/capture"
)

// checkGuard compares the memory that a graph of the process took with the estimate by which a capture decides
// that a graph fits (the guard). No report has the estimate, so it comes from this source tree.
func (b *bench) checkGuard(ctx context.Context, pid int, took cost) error {
	// What leakhunt takes to start is spent before the guard looks at what is free.
	idle, err := measure(ctx, nil, b.leakhunt, "--version")
	if err != nil {
		return err
	}
	// The estimate is made in a child. Memory that it left resident here would count in the peak RSS of
	// every later child.
	var estimate bytes.Buffer
	self, err := os.Executable()
	if err == nil {
		_, err = measure(ctx, &estimate, self, guardCommand, strconv.Itoa(pid))
	}
	estimateBytes, parseErr := strconv.ParseInt(estimate.String(), 10, 64)
	if err = cmp.Or(err, parseErr); err != nil {
		return fmt.Errorf("asking the guard: %w", err)
	}
	tookBytes := took.peakRSSBytes - idle.peakRSSBytes
	if tookBytes <= 0 {
		return errors.New("a graph seems to take no memory, so the peaks that were measured are the benchmark's own")
	}
	b.line("  the guard", "expects %s; the graph took %s", units.Bytes(estimateBytes), units.Bytes(tookBytes))
	b.atLeast("the guard's estimate / real peak", ratio(estimateBytes, tookBytes), 1)
	return nil
}

// guardCommand is the first argument of the child that checkGuard starts.
const guardCommand = "ask-the-guard"

func printEstimate(pidText string) error {
	pid, err := strconv.Atoi(pidText)
	if err != nil {
		return err
	}
	var estimateBytes int64
	_, err = capture.Run(context.Background(), capture.Options{PID: pid, Count: 1, MaxPause: ampleBudget, Progress: func(p capture.Progress) {
		estimateBytes = max(estimateBytes, p.GraphNeedsBytes)
	}})
	fmt.Print(estimateBytes)
	return err
}
