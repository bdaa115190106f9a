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

	"github.com/leakhunt/leakhunt/internal/dev/subject"
)

const (
	warmUp = time.Second
	// A case ends itself after two minutes.
	captureTimeout = 100 * time.Second
)

// watch starts a program and returns leakhunt's report on it.
func watch(ctx context.Context, opts options, r run, work string) report {
	folder := filepath.Join(cmp.Or(opts.keepDir, filepath.Join(work, "captures")), r.folder())
	if err := makeRoom(folder); err != nil {
		return failure(err.Error())
	}
	rec := recipeFor(opts, r, work)
	program, err := subject.Start(ctx, rec.program, rec.args...)
	if err != nil {
		return failure(err.Error())
	}
	defer program.Stop()
	time.Sleep(warmUp)
	return ask(ctx, opts.leakhunt, captureArgs(opts, program.PID, program.URL, folder), textFile(r, work))
}

// makeRoom removes an earlier capture, and nothing else.
func makeRoom(folder string) error {
	if exists(filepath.Join(folder, "manifest.json")) {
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
	args = append(args, "-n", "12", "--interval", "1s", "-o", folder)
	// The last of a repeated flag wins, so these can replace -n and --interval.
	return append(args, opts.captureFlags...)
}

// replay returns leakhunt's report on a kept capture.
func replay(ctx context.Context, opts options, r run, work string) report {
	return ask(ctx, opts.leakhunt, []string{"analyze", filepath.Join(opts.replayDir, r.folder())}, textFile(r, work))
}

func textFile(r run, work string) string { return filepath.Join(work, r.folder()+".txt") }

// ask runs leakhunt and reads its report, as JSON and as text.
func ask(ctx context.Context, leakhunt string, args []string, textFile string) report {
	ctx, cancel := context.WithTimeout(ctx, captureTimeout)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, leakhunt, append(args, "--format", "json", "--report", textFile)...)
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
	text, err := os.ReadFile(textFile)
	if err != nil {
		return failure(err.Error())
	}
	rep.text = string(text)
	return rep
}
