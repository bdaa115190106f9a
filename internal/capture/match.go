package capture

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"runtime"

	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/restart"
)

const noteTryPID = "try-pid"

// listener returns the local process that accepted the last request, or nil.
func (t *target) listener() *proc.Process {
	where := t.endpoint.LocalAddress()
	if where == "" {
		return nil
	}
	p, err := proc.FindListener(where)
	if err != nil {
		return nil
	}
	return p
}

// match decides whether s, from the endpoint, is of t.process. Figures of two
// processes in one snapshot would show growth that neither has.
func (t *target) match(ctx context.Context, s *snapshot.Snapshot) error {
	switch {
	case t.graphs != nil:
		if why := t.conflict(ctx, s); why != "" {
			return fmt.Errorf("%s and pid %d are different processes: %s; correct --pid, or give only one of the two",
				t.endpoint, t.process.Info().PID, why)
		}
	case t.process != nil && !t.serves(ctx, t.process.Info(), s):
		_ = t.process.Close()
		t.process = nil
	case t.process != nil && gobin.Supports(t.process.Info().GoVersion) && (runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64"):
		s.Notes = append(s.Notes, snapshot.Note{Code: noteTryPID, Message: fmt.Sprintf(
			"the server runs on this machine: add --pid %d to see which field holds the memory, at the cost of a short pause", t.process.Info().PID)})
	}
	t.matched = true
	return nil
}

// conflict says why s cannot be of the process that the user named, if it cannot.
func (t *target) conflict(ctx context.Context, s *snapshot.Snapshot) string {
	named := t.process.Info()
	if t.endpoint.Balanced() {
		return "the URL is answered by several processes in turn"
	}
	if listener := t.listener(); listener != nil {
		defer listener.Close()
		switch info := listener.Info(); {
		case info.PID == named.PID && !isOtherProgram(named, s):
			return ""
		case info.PID != named.PID && t.serves(ctx, info, s):
			return fmt.Sprintf("the URL is served by pid %d (%s)", info.PID, info.Program)
		}
	}
	// The URL may still lead to the process, through a proxy or into a container.
	if isOtherProgram(named, s) {
		return fmt.Sprintf("the URL is served by %q, and the pid is %q", s.Target.Program, named.Program)
	}
	if isOtherRun(named, s) {
		return "they started at different times"
	}
	if same, known := t.sameArguments(ctx, named.PID); known && !same {
		return "their command lines differ"
	}
	return ""
}

// serves reports whether the listener is the server itself. A port-forward is
// often written in Go, and may even be the same executable.
func (t *target) serves(ctx context.Context, listener proc.Info, s *snapshot.Snapshot) bool {
	if t.endpoint.Balanced() || isOtherProgram(listener, s) {
		return false
	}
	if same, known := t.sameArguments(ctx, listener.PID); known {
		return same
	}
	return s.Target.Program == listener.Program && !isOtherRun(listener, s)
}

// isOtherProgram reports whether s is known to be of another executable.
func isOtherProgram(info proc.Info, s *snapshot.Snapshot) bool {
	return !info.ProgramIsGuess && s.Target.Program != "" && s.Target.Program != info.Program
}

// isOtherRun reports whether s is of a process that started at another time.
func isOtherRun(info proc.Info, s *snapshot.Snapshot) bool {
	return restart.Between(&snapshot.Snapshot{Target: snapshot.Target{StartTime: info.StartTime}}, s)
}

// sameArguments compares the server's command line with a process's, and keeps neither.
func (t *target) sameArguments(ctx context.Context, pid int) (same, known bool) {
	local, err := commandLine(pid)
	if err != nil {
		return false, false
	}
	return t.endpoint.HasCommandLine(ctx, local)
}

func commandLine(pid int) (string, error) {
	line, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return string(bytes.TrimRight(line, "\x00")), err
}
