package capture

import (
	"time"

	"github.com/leakhunt/leakhunt/profile"
)

const (
	// Graphs get a twentieth of a core, and polls a hundredth of the time.
	graphRestFactor = 20
	pollRestFactor  = 100
	// pollEvery is quick enough to see most of a burst before the OOM killer does.
	pollEvery = 2 * time.Second
	// A jump is a quarter above the most that a snapshot of this process has
	// seen, so even endless growth triggers only a few dozen times. Under
	// minJumpBytes it is the collector's ordinary swing.
	jumpShare    = 0.25
	minJumpBytes = 16 << 20
	// dangerShare of a limit leaves no room for a pause or for our own memory.
	dangerShare = 0.9
	// rearmShare is far enough under the lowest alarm that hovering stays quiet.
	rearmShare = 0.6
)

// limitAlarms are the shares of the limit at which a snapshot is taken at once.
var limitAlarms = []float64{0.8, 0.9, 0.97}

// A Reason says why a watch took a snapshot.
type Reason string

// The reasons.
const (
	Scheduled Reason = "scheduled"
	Jumped    Reason = "memory jumped"
	NearLimit Reason = "near the limit"
)

// A step is what a watch does next: a poll if it has no reason, else a snapshot.
type step struct {
	at     time.Time
	reason Reason
	graph  bool
}

// A policy decides when a watch polls and takes snapshots. It is told the time
// and does no I/O.
type policy struct {
	schedule *schedule
	// profiles and graphs say what the target can give.
	profiles, graphs bool

	snapshotAt, pollAt, graphAt time.Time
	// triggerAt is the earliest time for a snapshot outside the schedule.
	triggerAt time.Time
	trigger   Reason
	// usedBytes is the latest reading, and seenBytes the highest at a snapshot.
	usedBytes, seenBytes, limitBytes int64
	alarmsRung                       int
}

func newPolicy(s *schedule, profiles, graphs bool) *policy {
	return &policy{schedule: s, profiles: profiles, graphs: graphs, snapshotAt: s.slot, pollAt: s.slot}
}

func (p *policy) next(now time.Time) step {
	next := step{at: p.snapshotAt, reason: Scheduled}
	if !p.profiles {
		next.at = latest(next.at, p.graphAt)
	}
	if p.trigger != "" && p.triggerAt.Before(next.at) {
		next = step{at: p.triggerAt, reason: p.trigger}
	}
	if next.at.After(now) && p.pollAt.Before(next.at) {
		return step{at: latest(now, p.pollAt)}
	}
	next.at = latest(now, next.at)
	// With nothing else to take, whether a graph is safe is left to its own
	// check of the memory that it needs.
	next.graph = !p.profiles || p.graphs && !next.at.Before(p.graphAt) && p.shareOfLimit() < dangerShare
	return next
}

func (p *policy) shareOfLimit() float64 {
	if p.limitBytes == 0 {
		return 0
	}
	return float64(p.usedBytes) / float64(p.limitBytes)
}

// polled takes in a reading, which is empty if the poll failed.
func (p *policy) polled(now time.Time, cost time.Duration, m profile.Memory) {
	p.pollAt = now.Add(max(pollEvery, cost*pollRestFactor))
	if !p.read(m) {
		return
	}
	if p.seenBytes > 0 && p.usedBytes-p.seenBytes >= max(minJumpBytes, int64(jumpShare*float64(p.seenBytes))) {
		p.trigger = Jumped
	}
	if p.alarmsDue() > p.alarmsRung {
		p.trigger = NearLimit
	}
	if p.shareOfLimit() < rearmShare {
		p.alarmsRung = 0
	}
}

func (p *policy) read(m profile.Memory) bool {
	used, limit := usage(m)
	if used > 0 {
		p.usedBytes, p.limitBytes = used, limit
	}
	return used > 0
}

func (p *policy) alarmsDue() (n int) {
	for _, share := range limitAlarms {
		if p.shareOfLimit() >= share {
			n++
		}
	}
	return n
}

// took takes in a snapshot that ended now, and its figures unless it failed.
func (p *policy) took(now time.Time, done step, cost time.Duration, m profile.Memory) {
	p.read(m)
	p.trigger, p.seenBytes, p.alarmsRung = "", max(p.seenBytes, p.usedBytes), max(p.alarmsRung, p.alarmsDue())
	p.pollAt, p.triggerAt = now.Add(pollEvery), now.Add(cost)
	if done.graph {
		// A graph taken early borrows its time from later ones.
		p.graphAt = latest(p.graphAt, now.Add(-cost)).Add(cost * graphRestFactor)
	}
	if done.reason != Scheduled || done.at.Sub(p.snapshotAt) > p.schedule.interval/2 {
		p.schedule.slot = now.Add(-cost)
	}
	p.snapshotAt = p.schedule.next(now)
}

// restarted forgets the old process's levels and looks at the new one at once.
func (p *policy) restarted(now time.Time) {
	*p = *newPolicy(p.schedule, p.profiles, p.graphs)
	p.schedule.slot, p.snapshotAt = now, now
}

// usage returns the memory in use and the limit on it, zero where unknown. The
// cgroup's limit comes first: it kills, where GOMEMLIMIT only slows.
func usage(m profile.Memory) (usedBytes, limitBytes int64) {
	usedBytes, limitBytes = m.RSSBytes, m.LimitBytes
	if usedBytes == 0 {
		usedBytes = m.SysBytes - m.HeapReleasedBytes
	}
	if limitBytes == 0 {
		limitBytes = m.RuntimeLimitBytes
	}
	return usedBytes, limitBytes
}
