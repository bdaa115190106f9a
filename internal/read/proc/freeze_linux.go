package proc

import (
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Freeze stops every thread. They run again at Resume or when the budget is
// spent, whichever is first, and at once if leakhunt dies or is stopped. With
// no budget, nothing is stopped.
func (p *Process) Freeze(budget time.Duration) (*Pause, error) {
	if err := p.Err(); err != nil {
		return nil, err
	}
	if p.info.PID == os.Getpid() {
		return nil, fmt.Errorf("process %d is leakhunt itself; give the pid of the program to look at", p.info.PID)
	}
	if budget <= 0 {
		return &Pause{resume: func() (time.Duration, bool) { return 0, false }}, nil
	}
	tracer, err := p.readyTracer()
	if err != nil {
		return nil, fmt.Errorf("pause process %d: %w", p.info.PID, err)
	}
	began := time.Now()
	frozen, err := tracer.call(request{Freeze: &freezeRequest{p.info.PID, p.startTicks, budget}}, budget)
	pause := &Pause{threads: frozen.Threads, resume: sync.OnceValues(func() (time.Duration, bool) {
		released, err := tracer.call(request{Resume: true}, 0)
		if err != nil { // The helper was killed; this is an upper bound.
			return min(time.Since(began), max(budget, budget+killGrace)), false
		}
		return released.Stopped, released.Whole
	})}
	if frozen.Errno != 0 && frozen.Errno != unix.ETIMEDOUT {
		err = frozen.Errno
	}
	if err != nil || !p.Alive() {
		pause.Resume() // First, or the diagnosis would find our own tracer.
		return nil, p.checked(err)
	}
	return pause, nil
}

// readyTracer returns the helper that will pause the process. Yama may allow
// only an ancestor to, so a program that we started is paused by its own helper.
func (p *Process) readyTracer() (*helper, error) {
	for pid := p.info.PID; pid > 1; {
		if h := helperWithPID(pid); h != nil {
			return h, nil
		}
		_, stat, err := statOf(pid)
		if err != nil {
			break
		}
		pid = stat.PPID
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tracer != nil {
		if _, err := p.tracer.call(request{Greet: true}, 0); err == nil {
			return p.tracer, nil
		}
		p.tracer.close()
	}
	var err error
	p.tracer, err = startHelper(nil, nil)
	return p.tracer, err
}

func helperWithPID(pid int) *helper {
	programHelpers.Lock()
	defer programHelpers.Unlock()
	return programHelpers.byPID[pid]
}
