package capture

import (
	"cmp"
	"time"

	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/memlimit"
)

const (
	// The next graph or poll waits for this many times what the last one took. So graphs get a
	// two-hundredth of a core, and polls a five-hundredth of the time.
	graphRestFactor = 200
	pollRestFactor  = 500
	// The first earlyGraphs of a process do not wait like that, so that a watch never sees less than a
	// capture. Later, a graph is due at the latest when the time watched has grown by half: graphs then
	// always span over half of the snapshots.
	earlyGraphs = DefaultCount
	// pollEvery is quick enough to see most of a burst before the OOM killer does.
	pollEvery = 2 * time.Second
	// A jump in memory triggers a snapshot. It is a quarter above the most that a snapshot of this
	// process has seen, so even endless growth triggers only a few dozen times. A rise under
	// minJumpBytes is taken for the collector's ordinary swing.
	jumpShare    = 0.25
	minJumpBytes = 16 << 20
	// From dangerShare of the cgroup's limit, a watch that has profiles takes no graphs: there is no
	// room for a pause or for our own memory.
	dangerShare = 0.9
	// Once use falls under rearmShare of the limit, the limitAlarms can fire again. It is well under the
	// lowest, so that use that hovers around one alarm fires it only once.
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

	// patience is how long profiles wait for a graph.
	patience time.Duration

	snapshotAt, pollAt time.Time
	// triggerAt is the earliest time for a snapshot outside the schedule.
	triggerAt time.Time
	trigger   Reason
	// graphBegan is zero unless a graph is being read.
	graphBegan time.Time
	processState
}

// processState is what a policy forgets at a restart.
type processState struct {
	// usedBytes is the latest reading, and seenBytes the highest at a snapshot.
	usedBytes, seenBytes int64
	nearest              memlimit.Limit
	inDanger             bool
	alarmsRung           int

	graphsTaken  int
	firstGraphAt time.Time
	// graphAt is when the next graph is due. restedAt is when the waits that graphRestFactor asks for,
	// after all graphs so far, will be over.
	graphAt, restedAt time.Time
}

func newPolicy(s *schedule, profiles, graphs bool, patience time.Duration) *policy {
	return &policy{schedule: s, profiles: profiles, graphs: graphs, patience: patience, snapshotAt: s.slot, pollAt: s.slot}
}

func (p *policy) next(now time.Time) step {
	poll, graphing := step{at: latest(now, p.pollAt)}, !p.graphBegan.IsZero()
	if graphing && !p.profiles {
		return poll
	}
	next := step{at: p.snapshotAt, reason: Scheduled}
	if !p.profiles {
		next.at = latest(next.at, p.graphAt)
	}
	if p.trigger != "" && p.triggerAt.Before(next.at) {
		next = step{at: p.triggerAt, reason: p.trigger}
	}
	if graphing {
		next.at = latest(next.at, p.graphBegan.Add(p.patience))
	}
	if next.at.After(now) && p.pollAt.Before(next.at) {
		return poll
	}
	next.at = latest(now, next.at)
	graphDue := p.graphs && !graphing && !next.at.Before(p.graphAt)
	// With nothing else to take, whether a graph is safe is left to its own
	// check of the memory that it needs.
	next.graph = !p.profiles || graphDue && !p.inDanger
	return next
}

// polled records a reading, which is empty if the poll failed.
func (p *policy) polled(now time.Time, cost time.Duration, m snapshot.Memory) {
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
	if p.nearest.Share() < rearmShare {
		p.alarmsRung = 0
	}
}

func (p *policy) read(m snapshot.Memory) bool {
	resident := memlimit.ResidentBytes(m)
	if resident == 0 {
		return false
	}
	// A poll cannot see the live heap, so all that is resident stands in for it.
	p.usedBytes, p.nearest = resident, memlimit.Nearest(m, resident-m.StackBytes)
	p.inDanger = memlimit.OfProcess(m).Share() >= dangerShare
	return true
}

func (p *policy) alarmsDue() (n int) {
	for _, share := range limitAlarms {
		if p.nearest.Share() >= share {
			n++
		}
	}
	return n
}

// saw records the figures of a snapshot, which are empty if it failed.
func (p *policy) saw(m snapshot.Memory) {
	p.read(m)
	p.seenBytes, p.alarmsRung = max(p.seenBytes, p.usedBytes), max(p.alarmsRung, p.alarmsDue())
}

// took records a step whose profiles ended now. If it has a graph, that begins.
func (p *policy) took(now time.Time, done step, cost time.Duration, m snapshot.Memory) {
	p.saw(m)
	p.trigger, p.pollAt, p.triggerAt = "", now.Add(pollEvery), now.Add(cost)
	if done.graph {
		p.graphBegan = now
	}
	if p.schedule.began(p.snapshotAt, done.at); done.reason != Scheduled {
		p.schedule.slot = done.at
	}
	p.snapshotAt = p.schedule.next(now)
}

// graphed records that a graph ended now, even if it failed. It took that much CPU time, and the budget
// allows no other before affordableAt.
func (p *policy) graphed(now time.Time, cost time.Duration, affordableAt time.Time) {
	began := p.graphBegan
	p.graphBegan, p.firstGraphAt = time.Time{}, cmp.Or(p.firstGraphAt, began)
	p.graphsTaken++
	// The waits add up, so a graph that was taken early delays later ones.
	p.restedAt = latest(p.restedAt, began).Add(cost * graphRestFactor)
	if p.graphsTaken >= earlyGraphs {
		p.graphAt = began.Add(min(p.restedAt.Sub(began), began.Sub(p.firstGraphAt)/2))
	}
	if p.graphAt = latest(p.graphAt, affordableAt); !p.profiles {
		p.triggerAt = latest(now.Add(now.Sub(began)), affordableAt)
	}
}

// forget drops the levels and the graphs of a process that has been replaced.
func (p *policy) forget() { p.processState, p.trigger = processState{}, "" }

// restarted schedules a snapshot of the new process at once.
func (p *policy) restarted(now time.Time) {
	p.forget()
	p.schedule.slot, p.snapshotAt = now, now
}
