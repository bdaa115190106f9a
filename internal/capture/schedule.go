package capture

import (
	"math/rand/v2"
	"time"
)

// jitterShare moves each snapshot by up to a fifth of the interval. At even
// times, a sawtooth whose period is near the interval looks like a ramp.
const jitterShare = 0.2

// A schedule gives the times of snapshots: an even grid, each point moved a
// little. The moves do not add up, so a capture's length stays as promised.
type schedule struct {
	interval time.Duration
	random   *rand.Rand
	// slot is the grid point of the latest snapshot.
	slot time.Time
}

func newSchedule(start time.Time, interval time.Duration, seed uint64) *schedule {
	return &schedule{interval: interval, random: rand.New(rand.NewPCG(seed, 0)), slot: start}
}

// began moves the grid to a snapshot that began far later than it was due.
func (s *schedule) began(due, now time.Time) {
	if now.Sub(due) > s.interval/2 {
		s.slot = now
	}
}

// next returns when to start the next snapshot, given that the last ended now.
// An overrun moves the grid: lost time is never made up with a burst.
func (s *schedule) next(now time.Time) time.Time {
	jitter := time.Duration((2*s.random.Float64() - 1) * jitterShare * float64(s.interval))
	s.slot = s.slot.Add(s.interval)
	if now.After(s.slot) {
		s.slot = now
		return now.Add(jitter.Abs())
	}
	return latest(now, s.slot.Add(jitter))
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
