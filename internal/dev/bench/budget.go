package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/await"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/dev/subject"
	"github.com/leakhunt/leakhunt/internal/read/proc"
)

// drivenServers has the package of each server in testdata/servers that is measured.
var drivenServers = [][2]string{{"gitea", "gitea=1.25.5"}, {"vault", "vault=2.0.1"}, {"temporal", "temporalio-cli=1.7.0"}}

// By settling, a server's start-up is over.
const settling = 20 * time.Second

// budgetRow measures what a capture with default flags costs a real server, and a large busy process.
func (b *bench) budgetRow(ctx context.Context) error {
	var errs []error
	for _, s := range drivenServers {
		errs = append(errs, b.withServer(ctx, s, 10*time.Minute, func(pid int) error { return b.captureCost(ctx, s[0], pid) }))
	}
	return errors.Join(append(errs, b.pausedShare(ctx))...)
}

func (b *bench) withServer(ctx context.Context, server [2]string, life time.Duration, use func(pid int) error) error {
	command, err := subject.Driver(ctx, filepath.Join("testdata", "servers", server[0]+".py"), server[1:], b.work, life)
	if err != nil {
		return err
	}
	running, err := subject.Start(ctx, command[0], command[1:]...)
	if err != nil {
		return err
	}
	defer running.Stop()
	if err := await.Time(ctx, settling); err != nil {
		return err
	}
	return use(running.PID)
}

// captureBriefly takes a capture that waits for nothing, and returns its graphs.
func (b *bench) captureBriefly(ctx context.Context, leakhunt string, pid int) (cost, []graphSnapshot, error) {
	folder := b.path("capture")
	defer os.RemoveAll(folder)
	var out bytes.Buffer
	c, err := measure(ctx, &out, leakhunt, "capture", "--pid", strconv.Itoa(pid), "--max-time", "0", "-o", folder, "--format", "json")
	if err != nil {
		return cost{}, nil, err
	}
	var report struct{ Snapshots []graphSnapshot }
	if err := json.Unmarshal(out.Bytes(), &report); err != nil {
		return cost{}, nil, fmt.Errorf("leakhunt's report: %w", err)
	}
	var graphs []graphSnapshot
	for _, s := range report.Snapshots {
		if s.Basis == "graph" {
			graphs = append(graphs, s)
		}
	}
	if len(graphs) < 2 {
		return cost{}, nil, fmt.Errorf("leakhunt read %d heap graphs", len(graphs))
	}
	return c, graphs, nil
}

func (b *bench) captureCost(ctx context.Context, name string, pid int) error {
	process, err := proc.Open(pid)
	if err != nil {
		return err
	}
	defer process.Close()
	own, err := process.Memory()
	if err != nil {
		return err
	}
	ours, graphs, err := b.captureBriefly(ctx, b.leakhunt, pid)
	if err != nil {
		return err
	}
	b.line(name, "RSS %s", units.Bytes(own.RSSBytes))
	b.line("  leakhunt", "%v, %.1f s of CPU, %d graphs", ours, ours.cpu.Seconds(), len(graphs))
	b.atMost("peak RSS / the server's, or 128 MiB", ratio(ours.peakRSSBytes, max(own.RSSBytes, 128<<20)), 1, "x")
	if b.released == "" {
		return nil
	}
	theirs, _, err := b.captureBriefly(ctx, b.released, pid)
	if err != nil {
		return err
	}
	b.line("  the release", "%v, %.1f s of CPU", theirs, theirs.cpu.Seconds())
	b.atLeast("the release's CPU / leakhunt's", ratio(theirs.cpu, ours.cpu), 2.5)
	return nil
}

func (b *bench) pausedShare(ctx context.Context) error {
	program := b.path("busy-server")
	if err := subject.Build(ctx, filepath.Join("testdata", "faults", "busy-server"), program); err != nil {
		return err
	}
	running, err := subject.Start(ctx, program, "-mb", strconv.Itoa(b.scaled(400)), "-fixed")
	if err != nil {
		return err
	}
	defer running.Stop()
	c, graphs, err := b.captureBriefly(ctx, b.leakhunt, running.PID)
	if err != nil {
		return err
	}
	var pausedMillis float64
	for _, g := range graphs {
		pausedMillis += g.PauseMS
	}
	b.line("a busy heap, with 20,000 goroutines", "%v, %d graphs", c, len(graphs))
	b.atMost("time paused", 100*pausedMillis/float64(c.wall.Milliseconds()), 0.6, "%")
	return nil
}

// watchRow watches Vault for an hour, at the default interval.
func (b *bench) watchRow(ctx context.Context) error {
	length := time.Duration(b.scaled(int(time.Hour)))
	return b.withServer(ctx, drivenServers[1], length+10*time.Minute, func(pid int) error {
		if err := resetPeakRSS(); err != nil {
			return err
		}
		timed, cancel := context.WithTimeout(ctx, length)
		defer cancel()
		cmd := exec.CommandContext(timed, b.leakhunt, "watch", "--pid", strconv.Itoa(pid), "-o", b.path("watch"))
		cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
		start := time.Now()
		report, err := cmd.Output()
		if timed.Err() == nil || cmd.ProcessState == nil || !cmd.ProcessState.Success() {
			return fmt.Errorf("the watch ended too soon, or failed: %w", err)
		}
		c := costOf(cmd.ProcessState, start)
		headline, _, _ := bytes.Cut(report, []byte("\n"))
		b.line("vault", "%v; %s", c, headline)
		b.atMost("share of a core", 100*ratio(c.cpu, c.wall), 2, "%")
		return nil
	})
}
