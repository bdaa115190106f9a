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
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Build runs go build in dir, with further flags and packages in args. It builds
// with -trimpath, so that a kept capture holds no path of the machine that took it.
func Build(ctx context.Context, dir, output string, args ...string) error {
	return Run(ctx, "go", append([]string{"build", "-C", dir, "-trimpath", "-o", output}, args...)...)
}

// Run runs a tool to its end. An error has the tool's output.
func Run(ctx context.Context, name string, args ...string) error {
	if out, err := exec.CommandContext(ctx, name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(append([]string{name}, args...), " "), err, bytes.TrimSpace(out))
	}
	return nil
}

// Driver installs a server's packages, which are conda-forge's as NAME=VERSION, and returns the command
// that runs it under load. It ends by itself after its life, in case its caller is killed.
func Driver(ctx context.Context, script string, packages []string, work string, life time.Duration) ([]string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	installed := cmp.Or(os.Getenv("ENVS"), filepath.Join(cache, "leakhunt-servers"))
	for _, pinned := range packages {
		name, _, _ := strings.Cut(pinned, "=")
		prefix := filepath.Join(installed, name)
		if _, err := os.Stat(prefix); err == nil {
			continue
		}
		if err := Run(ctx, "micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", pinned); err != nil {
			return nil, err
		}
	}
	return []string{"env", "ENVS=" + installed, "RUN=" + filepath.Join(work, "servers"), "python3", "-B", script, fmt.Sprint(life.Seconds())}, nil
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
