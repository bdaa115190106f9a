package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/units"
)

// A cost is what one whole process took.
type cost struct {
	wall, cpu time.Duration
	// peakRSSBytes is the largest of the process and its children.
	peakRSSBytes int64
}

func (c cost) String() string {
	return fmt.Sprintf("%.3f s, peak RSS %s", c.wall.Seconds(), units.Bytes(c.peakRSSBytes))
}

// measure runs a program once. A nil stdout discards its output.
func measure(ctx context.Context, stdout io.Writer, program string, args ...string) (cost, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdout, cmd.Stderr = stdout, &stderr
	if err := resetPeakRSS(); err != nil {
		return cost{}, err
	}
	start := time.Now()
	if err := cmd.Run(); err != nil {
		return cost{}, fmt.Errorf("%s: %w: %s", filepath.Base(program), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return costOf(cmd.ProcessState, start), nil
}

func costOf(ended *os.ProcessState, start time.Time) cost {
	return cost{wall: time.Since(start), cpu: ended.UserTime() + ended.SystemTime(), peakRSSBytes: peakRSSBytes(ended)}
}

// fastest repeats a short command, whose time is mostly noise, and runs a long one once.
func fastest(ctx context.Context, program string, args ...string) (cost, error) {
	const maxRuns, budget = 7, time.Second
	var best cost
	for run, start := 0, time.Now(); run < maxRuns && time.Since(start) < budget; run++ {
		c, err := measure(ctx, nil, program, args...)
		if err != nil {
			return cost{}, err
		}
		if run == 0 || c.wall < best.wall {
			best = c
		}
	}
	return best, nil
}

// A graphSnapshot is a snapshot in leakhunt's JSON report.
type graphSnapshot struct {
	Time        time.Time
	HeapBytes   int64 `json:"heap_bytes"`
	Goroutines  int64
	Basis       string
	Approximate bool
	PauseMS     float64 `json:"pause_ms"`
}

// measureGraph runs a leakhunt command that must read one heap graph.
func (b *bench) measureGraph(ctx context.Context, args ...string) (cost, graphSnapshot, error) {
	c, snapshots, err := b.measureGraphs(ctx, 1, args...)
	if err != nil {
		return cost{}, graphSnapshot{}, err
	}
	return c, snapshots[0], nil
}

func (b *bench) measureGraphs(ctx context.Context, count int, args ...string) (cost, []graphSnapshot, error) {
	var out bytes.Buffer
	c, err := measure(ctx, &out, b.leakhunt, append(args, "--format", "json")...)
	if err != nil {
		return cost{}, nil, err
	}
	snapshots, err := onlyGraphs(out.Bytes(), count)
	return c, snapshots, err
}

// onlyGraphs refuses a report that fell back to profiles, which would look fast.
func onlyGraphs(reportJSON []byte, count int) ([]graphSnapshot, error) {
	var report struct {
		Snapshots []graphSnapshot
		Notes     []struct{ Message string }
	}
	if err := json.Unmarshal(reportJSON, &report); err != nil {
		return nil, fmt.Errorf("leakhunt's report: %w", err)
	}
	graphs := slices.DeleteFunc(report.Snapshots, func(s graphSnapshot) bool { return s.Basis != "graph" })
	if len(graphs) != count {
		return nil, fmt.Errorf("leakhunt read %d of %d heap graphs; its notes: %v", len(graphs), count, report.Notes)
	}
	return graphs, nil
}
