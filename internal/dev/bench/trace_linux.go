package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/leakhunt/leakhunt/internal/base/await"
	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/dev/subject"
)

// A traceRun is one default capture of a program that writes a map a million times a second.
type traceRun struct {
	label string
	off   bool
	// signal, unless zero, is sent to leakhunt while its watchpoints are set.
	signal syscall.Signal
}

// traceRow compares the work that the program does in a second of CPU time, which leaves
// out the pauses. A hit is handled on the thread that makes it, so it counts.
func (b *bench) traceRow(ctx context.Context) error {
	if err := subject.Build(ctx, ".", b.path("hotmap"), "./internal/dev/bench/testdata/hotmap"); err != nil {
		return err
	}
	var untraced pace
	for i, run := range []traceRun{
		{label: "--no-trace", off: true},
		{label: "traced"},
		{label: "leakhunt killed in mid-trace", signal: syscall.SIGKILL},
		{label: "leakhunt stopped in mid-trace", signal: syscall.SIGSTOP},
	} {
		rate, err := b.writesPerSecond(ctx, run, b.path(fmt.Sprint("trace-", i)))
		if err != nil {
			return fmt.Errorf("%s: %w", run.label, err)
		}
		if b.line(run.label, "%.0f writes a second, and %.0f in the median quarter second", rate.mean, rate.median); run.off {
			untraced = rate
			continue
		}
		// Two runs differ by a few percent, so each run's mean is compared with its own median. A watchpoint that
		// stayed on would lower the median too, a hundredfold, so the untraced run sets a floor.
		usual := max(rate.median, 0.9*untraced.median)
		b.atMost("  work lost", 100*(untraced.mean/untraced.median-rate.mean/usual), 1, "%")
	}
	return nil
}

// A pace is in writes for each second of CPU time.
type pace struct{ mean, median float64 }

// paceOf reads the program's work four times a second, until the end.
func paceOf(ctx context.Context, url string, end time.Time) (pace, error) {
	first, err := readWork(ctx, url)
	between := func(a, b workReading) float64 { return float64(b.steps-a.steps) / (b.cpu - a.cpu).Seconds() }
	var rates []float64
	last := first
	for err == nil && (len(rates) == 0 || time.Now().Before(end)) {
		before := last
		if err = await.Time(ctx, 250*time.Millisecond); err == nil {
			last, err = readWork(ctx, url)
		}
		rates = append(rates, between(before, last))
	}
	if err != nil {
		return pace{}, err
	}
	slices.Sort(rates)
	return pace{between(first, last), rates[len(rates)/2]}, nil
}

func (b *bench) writesPerSecond(ctx context.Context, run traceRun, dir string) (pace, error) {
	target, err := subject.Start(ctx, b.path("hotmap"))
	if err != nil {
		return pace{}, err
	}
	defer target.Stop()
	interval := time.Duration(b.scaled(int(capture.DefaultInterval)))
	cmd := exec.CommandContext(ctx, b.leakhunt, "capture", "--pid", strconv.Itoa(target.PID), "-o", dir,
		"-n", strconv.Itoa(capture.DefaultCount), "--interval", interval.String(), "--no-trace="+strconv.FormatBool(run.off))
	if err := cmd.Start(); err != nil {
		return pace{}, err
	}
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }() // it has done its part

	end := time.Now().Add(capture.DefaultCount * interval)
	var signalling errgroup.Group
	signalling.Go(func() error {
		switch traced := awaitWatchpoints(ctx, cmd.Process.Pid, end); {
		case traced == run.off:
			return fmt.Errorf("watchpoints seen: %v, want %v; tracing needs root or CAP_PERFMON", traced, !run.off)
		case run.signal != 0:
			return cmd.Process.Signal(run.signal)
		}
		return nil
	})
	rate, err := paceOf(ctx, target.URL, end)
	return rate, errors.Join(err, signalling.Wait())
}

// awaitWatchpoints reports whether leakhunt sets any before the end.
func awaitWatchpoints(ctx context.Context, pid int, end time.Time) bool {
	const poll = 5 * time.Millisecond // on a busy map they are set for 25 ms at a time
	for time.Now().Before(end) && await.Time(ctx, poll) == nil {
		if hasPerfEvents(pid) {
			return await.Time(ctx, poll) == nil // they are opened first, and then switched on
		}
	}
	return false
}

func hasPerfEvents(pid int) bool {
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	return slices.ContainsFunc(descriptors, func(path string) bool {
		link, _ := os.Readlink(path)
		return link == "anon_inode:[perf_event]"
	})
}

// A workReading is what testdata/hotmap has done so far.
type workReading struct {
	steps int64
	cpu   time.Duration
}

func readWork(ctx context.Context, url string) (r workReading, err error) {
	reply, err := request(ctx, http.MethodGet, url)
	if err == nil {
		_, err = fmt.Sscan(reply, &r.steps, &r.cpu)
	}
	return r, err
}
