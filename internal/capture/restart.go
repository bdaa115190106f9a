package capture

import (
	"context"
	"time"

	"github.com/leakhunt/leakhunt/internal/proc"
	"github.com/leakhunt/leakhunt/profile"
)

const restartPollEvery = 500 * time.Millisecond

// startTolerance covers the clock's adjustments: start times are computed from
// the time of boot, in whole seconds.
const startTolerance = 2 * time.Second

// restartedBetween reports whether two snapshots, in order, are of different processes.
func restartedBetween(a, b *profile.Snapshot) bool {
	return differ(a.Target.PID, b.Target.PID) || startsDiffer(a.Target, b.Target) ||
		b.Memory.TotalAllocBytes > 0 && b.Memory.TotalAllocBytes < a.Memory.TotalAllocBytes && (a.Graph == nil) == (b.Graph == nil)
}

func startsDiffer(a, b profile.Target) bool {
	return !a.StartTime.IsZero() && !b.StartTime.IsZero() && a.StartTime.Sub(b.StartTime).Abs() > startTolerance
}

// differ reports whether two values are both known and are not equal.
func differ[T comparable](a, b T) bool {
	var unknown T
	return a != unknown && b != unknown && a != b
}

// SinceRestart counts the snapshots of the latest process.
func SinceRestart(snapshots []*profile.Snapshot) int {
	for i := len(snapshots) - 1; i > 0; i-- {
		if restartedBetween(snapshots[i-1], snapshots[i]) {
			return len(snapshots) - i
		}
	}
	return len(snapshots)
}

// A lineage recognises the next run of the process that the user named. Leave
// to pause passes to that run and to no other process.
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
		isNew := info.PID == l.info.PID || info.StartTime.After(l.info.StartTime) && info.StartTime.After(l.lastSeen.Add(-startTolerance))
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
