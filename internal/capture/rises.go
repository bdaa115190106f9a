package capture

import (
	"context"
	"time"

	"github.com/leakhunt/leakhunt/internal/capture/recorder"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/memlimit"
)

const (
	// lookShare is how full a cgroup may be for a snapshot in a spike. Beyond it, the process needs every
	// moment and byte to get through.
	lookShare = 0.7
	// A snapshot that falls due then is put off by a step at a time, up to mostPutOff.
	putOffStep, mostPutOff = 200 * time.Millisecond, 5 * time.Second
)

// record starts the recorder, if it has not been started, and shows it the figures that were just read.
func (t *target) record(m snapshot.Memory) {
	if t.rises == nil || t.endpoint != nil && t.endpoint.Balanced() {
		return
	}
	if t.recorder == nil {
		var mostCores float64
		if budget := BudgetCores(t.quotaCores()); budget < cpuShare {
			mostCores = recorderShare * budget
		}
		t.recorder = recorder.Start(t.process, t.rises, mostCores)
		if g, ok := t.graphs.(*grapher); ok {
			g.recorder = t.recorder
		}
	}
	if m.RSSBytes > 0 {
		t.recorder.Observe(m.RSSBytes)
	} else {
		t.recorder.Observe(memlimit.ResidentBytes(m))
	}
}

// mayLook reports whether a snapshot now would not make a spike worse. A JVM's dump always would.
func (t *target) mayLook() bool {
	return t.process != nil && t.ended() == nil && !t.process.Info().JVM && !t.isCramped()
}

func (t *target) isCramped() bool {
	m := t.measure()
	return m.LimitBytes > 0 && float64(m.ChargedBytes) >= lookShare*float64(m.LimitBytes)
}

// sleep waits until a deadline, and saves the rises meanwhile. It returns early if the process has ended
// or, with look set, when a rise has lasted and there is room for a snapshot of it. It returns late while
// one climbs with no room.
func (s *session) sleep(ctx context.Context, until time.Time) (look bool, err error) {
	timer := time.NewTimer(time.Until(until))
	defer timer.Stop()
	for {
		changed := false
		s.offTurn(func() {
			select {
			case <-s.history.rises.Changed():
				changed = true
			case <-timer.C:
			case <-ctx.Done():
			}
		})
		switch {
		case changed:
			s.history.saveRises()
			s.tell("", nil)
			if s.target.graphs != nil && s.target.ended() != nil {
				return false, ctx.Err()
			}
			if s.history.rises.TakeLook() && s.pending == nil && s.target.mayLook() {
				return true, ctx.Err()
			}
		case ctx.Err() != nil, time.Since(until) > mostPutOff, !s.target.recorder.IsClimbing(), !s.target.isCramped():
			return false, ctx.Err()
		default:
			timer.Reset(putOffStep)
		}
	}
}

func (h *history) saveRises() {
	if h.writer != nil {
		_ = h.writer.SetRises(h.rises.Rises()) // save tries again
	}
}

// blameLastRise is for an OOM kill that no recorder saw: it was killed too, or the process is not local.
func (h *history) blameLastRise() {
	const lastStep = 5 * time.Second // a snapshot any later shows that the process outlived the rise
	rises := h.rises.Rises()
	if len(rises) == 0 || len(h.snapshots) == 0 {
		return
	}
	r, seen := rises[len(rises)-1], h.snapshots[len(h.snapshots)-1].Time
	if r.EndTime.IsZero() && seen.Sub(r.TopTime) < lastStep {
		r.Fatal, r.OutOfMemory, r.EndTime = true, true, latest(seen, r.TopTime)
		h.rises.Put(r)
	}
}

func (h *history) lastRiseEnd() (end time.Time) {
	for _, r := range h.rises.Rises() {
		end = latest(end, r.EndTime)
	}
	return end
}
