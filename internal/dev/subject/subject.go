// Package subject builds and runs the programs in testdata that the scorer and
// the benchmark point leakhunt at.
package subject

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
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

// A Program is running. URL is where it serves pprof, or empty.
type Program struct {
	PID int
	URL string

	cmd    *exec.Cmd
	stdin  io.Writer
	cancel context.CancelFunc
}

// Start runs a program and waits for its line "[READY] PID [ADDRESS]".
func Start(ctx context.Context, path string, args ...string) (*Program, error) {
	ctx, cancel := context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Stderr = os.Stderr
	// SIGTERM lets it remove its files. It is killed if it has not ended after the delay,
	// which is longer than a server's driver waits for its server.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 15 * time.Second
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := cmp.Or(inErr, outErr, cmd.Start()); err != nil {
		cancel()
		return nil, err
	}
	p := &Program{cmd: cmd, stdin: stdin, cancel: cancel}
	line, _ := bufio.NewReader(stdout).ReadString('\n') // a failure leaves no pid to find
	var address string
	if found, _ := fmt.Sscan(strings.TrimPrefix(line, "READY"), &p.PID, &address); found == 0 {
		p.Stop()
		return nil, fmt.Errorf("%s printed %q instead of READY and its pid", path, line)
	}
	if address != "" {
		p.URL = "http://" + address
	}
	return p, nil
}

// StepEvery gives the program a line of input now, and after each interval until it ends.
func (p *Program) StepEvery(interval time.Duration) {
	go func() {
		for ; ; time.Sleep(interval) {
			if _, err := fmt.Fprintln(p.stdin); err != nil {
				return
			}
		}
	}()
}

// Stop ends the program and waits for it.
func (p *Program) Stop() {
	p.cancel()
	_ = p.cmd.Wait() // it reports the signal that was just sent
}
