package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/await"
	"github.com/leakhunt/leakhunt/internal/dev/subject"
)

const (
	// A default capture goes on for three minutes, and that of a real server on a busy machine for far longer.
	captureTimeout = 10 * time.Minute
	stepInterval   = time.Second
)

// watch runs a program and returns leakhunt's report on it.
func watch(ctx context.Context, opts options, r run, command []string, work string) report {
	captureDir := filepath.Join(cmp.Or(opts.keepDir, filepath.Join(work, "captures")), r.name)
	if err := makeRoom(captureDir); err != nil {
		return failure(err.Error())
	}
	target := append([]string{"--"}, command...)
	if r.givesURL || r.givesPID {
		program, err := subject.Start(ctx, command[0], command[1:]...)
		if err != nil {
			return failure(err.Error())
		}
		defer program.Stop()
		if r.stepped {
			program.StepEvery(stepInterval)
		}
		_ = await.Time(ctx, r.wait) // after an interrupt, ask fails too
		target = r.attachArgs(program.PID, program.URL)
	}
	return ask(ctx, opts.leakhunt, r.command, append(captureFlags(opts, r, captureDir), target...), captureDir, textFile(r, work))
}

// makeRoom removes an earlier capture, and nothing else.
func makeRoom(folder string) error {
	if exists(filepath.Join(folder, "manifest.json")) {
		return os.RemoveAll(folder)
	}
	return os.MkdirAll(filepath.Dir(folder), 0o755)
}

func (r run) attachArgs(pid int, url string) []string {
	var args []string
	if r.givesURL {
		args = append(args, url)
	}
	if r.givesPID {
		args = append(args, "--pid", strconv.Itoa(pid))
	}
	return args
}

func captureFlags(opts options, r run, captureDir string) []string {
	// The last of a repeated flag wins, so the user's can replace the run's own.
	return slices.Concat([]string{"-o", captureDir}, r.flags, opts.captureFlags)
}

// replay returns leakhunt's report on a kept capture.
func replay(ctx context.Context, opts options, r run, work string) report {
	captureDir := filepath.Join(opts.replayDir, r.name)
	return ask(ctx, opts.leakhunt, "analyze", append(analysisFlags(r.flags), captureDir), captureDir, textFile(r, work))
}

// analysisFlags picks the flags that bear on how a capture is judged, and not on how it is taken.
func analysisFlags(flags []string) []string {
	var picked []string
	for i, flag := range flags {
		switch name, _, joined := strings.Cut(flag, "="); name {
		case "--fail-on-leak":
			picked = append(picked, flag)
		case "--ignore", "--fail-on-growth":
			picked = append(picked, flag)
			if !joined && i+1 < len(flags) {
				picked = append(picked, flags[i+1])
			}
		}
	}
	return picked
}

func textFile(r run, work string) string { return filepath.Join(work, r.name+".txt") }

// reportingStatuses are success and those of the --fail-on flags.
var reportingStatuses = []int{0, 3, 4}

// ask runs leakhunt and reads its report, as JSON and as text.
func ask(ctx context.Context, leakhunt, command string, args []string, captureDir, textFile string) report {
	ctx, cancel := context.WithTimeout(ctx, captureTimeout)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, leakhunt, append([]string{command, "--format", "json", "--report", textFile}, args...)...)
	cmd.Stderr = &stderr
	// SIGTERM lets leakhunt end a program that it started.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 15 * time.Second
	out, err := cmd.Output()
	if ctx.Err() != nil {
		return failure(fmt.Sprintf("no report within %v", captureTimeout))
	}
	status := cmd.ProcessState.ExitCode()
	if !slices.Contains(reportingStatuses, status) {
		return failure(cmp.Or(strings.TrimSpace(stderr.String()), err.Error()))
	}
	text, err := os.ReadFile(textFile)
	if err != nil {
		return failure(err.Error())
	}
	rep := parseReport(out, string(text))
	rep.status, rep.capture = status, os.DirFS(captureDir)
	return rep
}
