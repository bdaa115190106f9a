package proc

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/goexe/gobuild"
)

const (
	followPoll = 25 * time.Millisecond
	// settleTime is how long a child must have run to be followed. It is meant to skip the short-lived
	// tools that a script runs first.
	settleTime = 200 * time.Millisecond
	// loneTime is how long a command in another language must run without a
	// child before it counts as the program rather than a wrapper.
	loneTime = 3 * time.Second
)

var (
	shells = []string{"sh", "ash", "bash", "dash", "zsh", "ksh", "fish", "busybox"}
	// javaTools are the build tools and compilers that run as "java".
	javaTools = []string{"org.codehaus.plexus.classworlds.", "org.apache.maven.wrapper.", "-Dorg.gradle.appname=", "org.gradle.launcher.", "com.sun.tools.javac."}
)

// A role is what a process is to Follow.
type role int

const (
	roleOther role = iota
	roleWrapper
	roleProgram
)

// Follow waits for the real program: the command itself, or the Go or Java
// program behind `go run`, `go test` or a script. When that has ended, another
// call waits for the next one. It wraps [ErrEnded] if none is to come.
func (p *Program) Follow(ctx context.Context) (*Process, error) {
	firstSeen := make(map[int]time.Time)
	lone := time.Now()
	done := p.Done()
	var late <-chan time.Time
	for {
		family := descendants(p.helper.cmd.Process.Pid)
		for _, stat := range family {
			role := roleOf(stat.PID)
			if role == roleProgram && firstSeen[stat.PID].IsZero() {
				firstSeen[stat.PID] = time.Now()
			}
			if role == roleWrapper || stat.PID != p.pid || len(family) > 1 {
				lone = time.Now()
			}
			settled := role == roleProgram && (stat.PID == p.pid || time.Since(firstSeen[stat.PID]) >= settleTime)
			if settled || time.Since(lone) >= loneTime {
				if process, err := Open(stat.PID); err == nil {
					return process, nil
				}
			}
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-done:
			// A script may have left the program to start in the background.
			done, late = nil, time.After(loneTime)
			continue
		case <-time.After(followPoll):
			continue
		case <-late:
		case <-p.helper.gone:
		}
		return nil, fmt.Errorf("%s %w (%s)", p.name, ErrEnded, p.Wait())
	}
}

// LargestWorker returns the pid of the largest Go or Java program that the process has
// started, directly or not, and how many there are.
func (p *Process) LargestWorker() (pid, count int) {
	largestPages := -1
	for _, stat := range descendants(p.info.PID) {
		if stat.PID == os.Getpid() || roleOf(stat.PID) != roleProgram {
			continue
		}
		if count++; stat.RSS > largestPages {
			pid, largestPages = stat.PID, stat.RSS
		}
	}
	return pid, count
}

func roleOf(pid int) role {
	name := executableName(pid)
	if slices.Contains(shells, name) {
		return roleWrapper
	}
	if name == "java" {
		arguments := readText(procPath(pid, "cmdline"))
		if slices.ContainsFunc(javaTools, func(tool string) bool { return strings.Contains(arguments, "\x00"+tool) }) {
			return roleWrapper
		}
		return roleProgram
	}
	build := gobuild.ReadFile(procPath(pid, "exe"))
	switch {
	case build == nil:
		return roleOther
	case strings.HasPrefix(build.Path, "cmd/") && (build.Main.Path == "" || build.Main.Path == "cmd"):
		return roleWrapper // The go command, or one of its tools.
	}
	return roleProgram
}
