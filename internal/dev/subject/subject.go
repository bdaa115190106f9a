// Package subject builds and runs the programs in testdata that the scorer and
// the benchmark point leakhunt at.
package subject

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// Build runs go build in dir, with further flags and packages in args. It builds
// with -trimpath, so that a kept capture holds no path of the machine that took it.
func Build(ctx context.Context, dir, output string, args ...string) error {
	cmd := exec.CommandContext(ctx, "go", append([]string{"build", "-trimpath", "-o", output}, args...)...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("go build in %s: %w\n%s", dir, err, bytes.TrimSpace(out))
	}
	return nil
}

// A Program is running and serves pprof at URL.
type Program struct {
	PID int
	URL string

	cmd    *exec.Cmd
	cancel context.CancelFunc
}

// Start runs a program and waits for its line "READY PID ADDRESS".
func Start(ctx context.Context, path string, args ...string) (*Program, error) {
	ctx, cancel := context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Stderr = os.Stderr
	// SIGTERM lets it remove its files. It is killed if it has not ended after the delay.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		cancel()
		return nil, err
	}
	p := &Program{cmd: cmd, cancel: cancel}
	var address string
	if _, err := fmt.Fscanf(stdout, "READY %d %s\n", &p.PID, &address); err != nil {
		p.Stop()
		return nil, fmt.Errorf("%s printed no READY line: %w", path, err)
	}
	p.URL = "http://" + address
	return p, nil
}

// Stop ends the program and waits for it.
func (p *Program) Stop() {
	p.cancel()
	_ = p.cmd.Wait() // it reports the signal that was just sent
}
