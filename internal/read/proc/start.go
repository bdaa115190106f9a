package proc

import (
	"errors"
	"fmt"
	"io"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// outputDelay is how long output is awaited from a process that outlives the
// program and holds its pipes.
const outputDelay = time.Second

// A Command says what to run. Its standard input is empty.
type Command struct {
	// Args holds the program, which is looked up in PATH, and its arguments.
	Args []string
	// Env and Dir default to leakhunt's own.
	Env []string
	Dir string
	// Output to a nil writer is dropped.
	Stdout, Stderr io.Writer
}

// Exit says how a program ended.
type Exit struct {
	// Code is -1 if Signal ended it.
	Code   int
	Signal syscall.Signal
}

// String returns "exit status 3" or "signal: killed".
func (e Exit) String() string {
	if e.Signal != 0 {
		return "signal: " + e.Signal.String()
	}
	return fmt.Sprintf("exit status %d", e.Code)
}

// A Program is a command that leakhunt started. Neither it nor its children
// outlive leakhunt, however leakhunt ends.
type Program struct {
	pid  int
	done chan struct{}
	exit Exit
	stop sync.Once
	runner
}

// Start runs a command. The caller must Stop it, even after it has ended.
func Start(command Command) (*Program, error) {
	if len(command.Args) == 0 {
		return nil, errors.New("there is no program to start")
	}
	cmd := exec.Command(command.Args[0], command.Args[1:]...)
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = command.Env, command.Dir, command.Stdout, command.Stderr
	p := &Program{done: make(chan struct{})}
	err := errors.Unwrap(cmd.Err)
	if cmd.Err == nil {
		err = p.start(cmd)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot start %s: %w", command.Args[0], err)
	}
	return p, nil
}

// PID returns the command's own pid, which may be a wrapper's; see Members.
func (p *Program) PID() int { return p.pid }

// Done is closed when the command has ended and, unless it left processes
// behind, all its output is written.
func (p *Program) Done() <-chan struct{} { return p.done }

// Wait waits for Done.
func (p *Program) Wait() Exit {
	<-p.done
	return p.exit
}

// Stop ends the command and all that it started: SIGTERM, then SIGKILL for what
// is left after grace. Windows has no such request, and ends them at once.
func (p *Program) Stop(grace time.Duration) Exit {
	p.stop.Do(func() { p.end(grace) })
	return p.Wait()
}

// A Role is what a process is to a capture of the command that started it.
type Role int

// The roles.
const (
	// RoleOther is a program in another language, of which only the size can be seen.
	RoleOther Role = iota
	// RoleScript is a shell or a build tool that may start one program after another, as `go test` does.
	RoleScript
	// RoleTool is `go run`, a compiler, or whatever else a build tool runs.
	RoleTool
	// RoleProgram is a Go or Java program.
	RoleProgram
)

// A Member is a live process that another has started, directly or not.
type Member struct {
	PID  int
	Role Role
}
