// Package recorder follows a process's RSS between snapshots. While that rises fast, it reads the
// runtime's allocation records, so that a process which is killed has left its answer behind. It
// never stops the process, and makes it do nothing.
package recorder

import (
	"errors"
	"sync"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/proc"
)

const (
	// Go fills about 1 GiB a second on one core, so a rise is noticed within 40 MiB, and then followed
	// within 5. The waking itself is most of what recording costs.
	calmPoll, climbingPoll = 40 * time.Millisecond, 5 * time.Millisecond
	// Only a new program under the same pid needs this check: one that ends has no RSS.
	aliveEvery = time.Second
	// Under a tight CPU quota, the polls are up to slowestPoll apart.
	slowestPoll = 2 * time.Second
)

// A Recorder records one process. Its methods are safe for concurrent use, and do nothing on nil.
type Recorder struct {
	// process is nil for one that is not local.
	process *proc.Process
	stop    chan struct{}
	polling sync.WaitGroup
	once    sync.Once

	mu      sync.Mutex
	tracker tracker
}

// Start records a local process until it ends, or until [Recorder.Stop]. With a nil process, it knows
// only what it is told by [Recorder.Observe]. Unless mostCores is zero, it polls less often so as to take no more.
func Start(process *proc.Process, log *Log, mostCores float64) *Recorder {
	r := &Recorder{stop: make(chan struct{}), tracker: tracker{log: log}}
	if process == nil {
		return r
	}
	if meter, err := process.OpenRSS(); err == nil {
		r.process, r.tracker.pid, r.tracker.born = process, process.Info().PID, process.Info().StartTime
		r.polling.Go(func() { r.poll(meter, &pacer{mostCores: mostCores}) })
	}
	return r
}

func (r *Recorder) poll(meter *proc.RSSMeter, pace *pacer) {
	defer meter.Close()
	timer, checked := time.NewTimer(0), time.Now()
	for {
		select {
		case <-r.stop:
			return
		case <-timer.C:
		}
		rssBytes, anonBytes := meter.Read()
		now, wait := time.Now(), pace.next(proc.OwnCPUTime)
		if rssBytes == 0 || now.Sub(checked) > aliveEvery {
			if checked = now; r.hasEnded() {
				return
			}
		}
		r.mu.Lock()
		if r.tracker.observe(sample{now, rssBytes, anonBytes}); r.tracker.isClimbingFast(now) {
			wait = climbingPoll
		}
		r.mu.Unlock()
		timer.Reset(wait)
	}
}

// A pacer learns what a poll costs. That is mostly the waking, which only the whole process's CPU time shows, so
// it goes by the cheapest run of polls.
type pacer struct {
	mostCores      float64
	polls          int
	cpu, leastCost time.Duration
}

// next returns the time until the next calm poll.
func (p *pacer) next(ownCPU func() time.Duration) time.Duration {
	const run = 8
	if p.mostCores == 0 {
		return calmPoll
	}
	if p.polls++; p.polls%run == 1 {
		cpu := ownCPU()
		if cost := (cpu - p.cpu) / run; p.polls > run && (p.leastCost == 0 || cost < p.leastCost) {
			p.leastCost = max(cost, 1)
		}
		p.cpu = cpu
	}
	return min(max(calmPoll, time.Duration(float64(p.leastCost)/p.mostCores)), slowestPoll)
}

// hasEnded tells the tracker if the process has exited.
func (r *Recorder) hasEnded() bool {
	err := r.process.Err()
	if errors.Is(err, proc.ErrExited) {
		r.with(func(t *tracker) { t.died(time.Now(), errors.Is(err, proc.ErrOOMKilled)) })
	}
	return err != nil
}

func (r *Recorder) with(use func(*tracker)) {
	if r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		use(&r.tracker)
	}
}

// Use gives it the process's allocation records, once they have been found.
func (r *Recorder) Use(records Records) {
	r.with(func(t *tracker) { t.records, t.readAt = records, time.Time{} })
}

// Observe passes on a reading of a process that is not local.
func (r *Recorder) Observe(rssBytes int64) {
	if r != nil && r.process == nil {
		r.with(func(t *tracker) { t.observe(sample{time.Now(), rssBytes, rssBytes}) })
	}
}

// IsClimbing reports whether RSS is far above its level, and still rising.
func (r *Recorder) IsClimbing() (is bool) {
	r.with(func(t *tracker) { is = t.isClimbingFast(time.Now()) && t.climb.isNotable() })
	return is
}

// Stop takes a last look, and leaves all that it knows in the log. The process must still be open.
func (r *Recorder) Stop() {
	if r == nil {
		return
	}
	r.once.Do(func() {
		close(r.stop)
		if r.polling.Wait(); r.process != nil && !r.hasEnded() {
			r.with(func(t *tracker) { t.review(t.last) })
		}
	})
}
