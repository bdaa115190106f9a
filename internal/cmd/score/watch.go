package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/internal/cmd/subject"
)

const (
	warmUp = time.Second
	// A case ends itself after two minutes.
	captureTimeout = 100 * time.Second
	maxReasonBytes = 200
)

// build compiles the cases into work/bin.
func build(ctx context.Context, opts options, cases []fieldCase, work string) error {
	var args []string
	if opts.mode == modeStripped {
		args = append(args, "-ldflags=-s -w")
	}
	for _, c := range cases {
		args = append(args, "./"+c.Name)
	}
	return subject.Build(ctx, opts.casesDir, filepath.Join(work, "bin")+string(filepath.Separator), args...)
}

// watch starts a program and returns leakhunt's report on it.
func watch(ctx context.Context, opts options, r run, work string) report {
	folder := filepath.Join(cmp.Or(opts.keepDir, work), r.folder())
	if err := makeRoom(folder); err != nil {
		return failure(err.Error())
	}
	var flags []string
	if r.fixed {
		flags = []string{"-fixed"}
	}
	program, err := subject.Start(ctx, filepath.Join(work, "bin", r.Name), flags...)
	if err != nil {
		return failure(err.Error())
	}
	defer program.Stop()
	time.Sleep(warmUp)
	return ask(ctx, opts.leakhunt, captureArgs(opts, program.PID, program.URL, folder))
}

// makeRoom removes an earlier capture, and nothing else.
func makeRoom(folder string) error {
	if _, err := os.Stat(filepath.Join(folder, "manifest.json")); err == nil {
		return os.RemoveAll(folder)
	}
	return os.MkdirAll(filepath.Dir(folder), 0o755)
}

func captureArgs(opts options, pid int, url, folder string) []string {
	args := []string{"capture"}
	if opts.mode != modePIDOnly {
		args = append(args, url)
	}
	if opts.mode != modeURL {
		args = append(args, "--pid", strconv.Itoa(pid))
	}
	if opts.maxPause != "" {
		args = append(args, "--max-pause", opts.maxPause)
	}
	return append(args, "-n", "12", "--interval", "1s", "-o", folder, "--format", "json")
}

// replay returns leakhunt's report on a kept capture.
func replay(ctx context.Context, opts options, r run) report {
	return ask(ctx, opts.leakhunt, []string{"analyze", filepath.Join(opts.replayDir, r.folder()), "--format", "json"})
}

// ask runs leakhunt and reads its report.
func ask(ctx context.Context, leakhunt string, args []string) report {
	ctx, cancel := context.WithTimeout(ctx, captureTimeout)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, leakhunt, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if ctx.Err() != nil {
		return failure(fmt.Sprintf("no report within %v", captureTimeout))
	}
	if err != nil {
		return failure(cmp.Or(strings.TrimSpace(stderr.String()), err.Error()))
	}
	var rep report
	if err := json.Unmarshal(out, &rep); err != nil {
		return failure(err.Error())
	}
	return rep
}

func failure(why string) report {
	return report{Verdict: "error", why: why[max(0, len(why)-maxReasonBytes):]}
}
