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

	"github.com/leakhunt/leakhunt/internal/await"
	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/cmd/subject"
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
	if err := subject.Build(ctx, ".", b.path("hotmap"), "./internal/cmd/bench/testdata/hotmap"); err != nil {
		return err
	}
	var untraced float64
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
		if b.line(run.label, "%.0f writes a second", rate); run.off {
			untraced = rate
		} else {
			b.atMost("work lost", 100*(1-rate/untraced), 1, "%")
		}
	}
	return nil
}

func (b *bench) writesPerSecond(ctx context.Context, run traceRun, dir string) (float64, error) {
	target, err := subject.Start(ctx, b.path("hotmap"))
	if err != nil {
		return 0, err
	}
	defer target.Stop()
	interval := time.Duration(b.scaled(int(capture.DefaultInterval)))
	cmd := exec.CommandContext(ctx, b.leakhunt, "capture", "--pid", strconv.Itoa(target.PID), "-o", dir,
		"-n", strconv.Itoa(capture.DefaultCount), "--interval", interval.String(), "--no-trace="+strconv.FormatBool(run.off))
	before, err := readWork(target.URL)
	if err = errors.Join(err, cmd.Start()); err != nil {
		return 0, err
	}
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }() // it has done its part

	end := time.Now().Add(capture.DefaultCount * interval)
	traced := awaitWatchpoints(ctx, cmd.Process.Pid, end)
	if traced && run.signal != 0 {
		err = cmd.Process.Signal(run.signal)
	}
	err = errors.Join(err, await.Time(ctx, time.Until(end)))
	if err == nil && traced == run.off {
		err = fmt.Errorf("watchpoints seen: %v, want %v; tracing needs root or CAP_PERFMON", traced, !run.off)
	}
	after, readErr := readWork(target.URL)
	return float64(after.steps-before.steps) / (after.cpu - before.cpu).Seconds(), errors.Join(err, readErr)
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

func readWork(url string) (r workReading, err error) {
	reply, err := http.Get(url)
	if err != nil {
		return r, err
	}
	defer reply.Body.Close()
	_, err = fmt.Fscan(reply.Body, &r.steps, &r.cpu)
	return r, err
}
