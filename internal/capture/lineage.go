package capture

import (
	"context"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot/restart"
)

const restartPollEvery = 500 * time.Millisecond

// A lineage recognises the next run of the process that the user named. The user's permission to
// pause extends to that run, and to no other process.
type lineage struct {
	info      proc.Info
	arguments string
	// lastSeen is when a process of the lineage was last known to be alive.
	lastSeen time.Time
}

func lineageOf(info proc.Info) *lineage {
	arguments, _ := commandLine(info.PID) // without it, nothing will match
	return &lineage{info: info, arguments: arguments, lastSeen: time.Now()}
}

func (l *lineage) sameProgram(info proc.Info) bool {
	return info.Program == l.info.Program && info.Module == l.info.Module && info.UID == l.info.UID
}

// successor returns the one new process with the same program, user and
// arguments, or nil. An older one is a sibling, not a restart.
func (l *lineage) successor() *proc.Process {
	var found []int
	for _, info := range proc.Running(l.info.Program) {
		isNew := info.PID == l.info.PID || info.StartTime.After(l.info.StartTime) && info.StartTime.After(l.lastSeen.Add(-restart.StartTimeSlack))
		if !isNew || !l.sameProgram(info) {
			continue
		}
		if arguments, _ := commandLine(info.PID); arguments != "" && arguments == l.arguments {
			found = append(found, info.PID)
		}
	}
	if len(found) != 1 {
		return nil
	}
	p, _ := proc.Open(found[0]) // nil if it has ended already
	return p
}

// reconnect looks once for a target that has died, and reports whether it is back.
func (t *target) reconnect(ctx context.Context, l *lineage) bool {
	t.detach()
	if t.endpoint == nil {
		return t.adopt(l, l.successor())
	}
	s, err := t.take(ctx, false, func(string) {})
	if err != nil || l == nil {
		return err == nil
	}
	if listener := t.process; listener != nil {
		if l.sameProgram(listener.Info()) {
			t.process = nil
			t.adopt(l, listener)
		}
	} else if t.adopt(l, l.successor()) && t.conflict(ctx, s) != "" {
		t.detach()
	}
	return true
}

func (t *target) adopt(l *lineage, p *proc.Process) bool {
	if p != nil {
		*l = *lineageOf(p.Info())
		t.attach(p)
	}
	return p != nil
}
