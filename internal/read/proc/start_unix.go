//go:build unix

package proc

import (
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// programHelpers holds the helpers that run programs, so that a process opened
// by its pid alone is still paused by its ancestor.
var programHelpers = struct {
	sync.Mutex
	byPID map[int]*helper
}{byPID: make(map[int]*helper)}

// A runner runs the program as the child of a helper, which kills it when
// leakhunt's end of their pipe closes.
type runner struct{ helper *helper }

func (p *Program) start(cmd *exec.Cmd) error {
	h, err := startHelper(cmd.Stdout, cmd.Stderr)
	if err != nil {
		return err
	}
	started, err := h.call(request{Start: &startRequest{Path: cmd.Path, Dir: cmd.Dir, Args: cmd.Args, Env: cmd.Environ()}}, 0)
	if started.Errno != 0 {
		err = started.Errno
	}
	if err != nil {
		h.close()
		return err
	}
	p.helper, p.pid = h, started.PID
	programHelpers.Lock()
	defer programHelpers.Unlock()
	programHelpers.byPID[h.cmd.Process.Pid] = h
	go p.watch()
	return nil
}

func (p *Program) watch() {
	ended, ok := <-p.helper.exit
	if !ok { // The helper was killed, so its duty falls to us.
		_ = syscall.Kill(-p.pid, syscall.SIGKILL)
		ended = reply{Exit: &Exit{Code: -1, Signal: syscall.SIGKILL}, Last: true}
	}
	if ended.Last {
		<-p.helper.gone
	}
	p.exit = *ended.Exit
	close(p.done)

	<-p.helper.gone
	programHelpers.Lock()
	defer programHelpers.Unlock()
	delete(programHelpers.byPID, p.helper.cmd.Process.Pid)
}

func (p *Program) end(grace time.Duration) {
	if _, err := p.helper.call(request{Terminate: true}, 0); err == nil {
		select {
		case <-p.helper.gone:
		case <-time.After(grace):
		}
	}
	p.helper.close()
}
