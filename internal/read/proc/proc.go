// Package proc is leakhunt's view of the operating system: it starts, finds,
// measures, pauses and reads processes. It never writes to a process's memory
// or runs code in it.
//
// Only [Start] works on every platform. The rest needs Linux, and elsewhere
// returns [ErrUnsupported].
package proc

import (
	"errors"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
)

// ErrUnsupported is returned where there is no /proc.
var ErrUnsupported = errors.New("looking inside a process is not supported on this platform, only on Linux; use a pprof URL")

// The ways in which a process ends. Errors wrap them, and name the pid.
var (
	ErrExited = errors.New("has exited")
	// ErrOOMKilled is an inference: the kernel counts its victims but does not
	// name them. An error that wraps it wraps [ErrExited] too.
	ErrOOMKilled = errors.New("probably killed for lack of memory")
	// ErrReplaced means that the pid now runs a new program; [Open] it again.
	ErrReplaced = errors.New("has replaced its program (exec)")
)

// ErrNoListener is wrapped by [FindListener] when no one process can be named.
var ErrNoListener = errors.New("no single local process is known to listen there")

// Info is what does not change while a process runs one program.
type Info struct {
	PID int
	// InnerPID is the pid that the process sees, which differs in a container.
	InnerPID int
	// UID and GID are the effective ids.
	UID, GID int
	// Program is the executable's base name. Without permission to see that,
	// ProgramIsGuess is set and it is the kernel's name for the process, which is
	// cut at 15 bytes, may be a link's, and can be changed by the process.
	Program        string
	ProgramIsGuess bool
	StartTime      time.Time
	// GoVersion and Module, the main module's path, are empty unless the
	// executable can be read and was built by Go.
	GoVersion, Module string
	// Package is the main package's path.
	Package string
	// Version is that module's version or commit, if the build recorded one.
	Version string
	// Race is set for a Go program that was built with the race detector.
	Race bool
	// JVM is set for a Java virtual machine.
	JVM bool
	// GoMemLimitBytes is GOMEMLIMIT as the process was started with it, or zero.
	GoMemLimitBytes int64
}

// Memory is what the kernel accounts to a process.
type Memory struct {
	// AnonRSSBytes is the part of RSSBytes with no file behind it, shared or not.
	RSSBytes, AnonRSSBytes int64
	// LimitBytes is the tightest cgroup limit above the process, or zero.
	// ChargedBytes is what counts against it, less reclaimable file pages.
	LimitBytes, ChargedBytes int64
}

// A Pause is a stopped process.
type Pause struct {
	threads []arch.Thread
	resume  func() (time.Duration, bool)
}

// Threads returns the registers of every thread. It is empty if the budget was
// spent before all had stopped.
func (p *Pause) Threads() []arch.Thread { return p.threads }

// Resume lets the process go. It reports how long it was stopped, and whether
// it stayed stopped until this call. Further calls give the same answer.
func (p *Pause) Resume() (stopped time.Duration, whole bool) { return p.resume() }

// A Refusal is the kernel's refusal to let leakhunt read or pause a process. It names the process
// and the cause, and says what to do.
type Refusal struct{ message string }

func (r *Refusal) Error() string { return r.message }
