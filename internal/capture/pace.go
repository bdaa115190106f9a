package capture

import (
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// After the first graph, leakhunt's work takes at most cpuShare of a core, or of the target's quota if
// that is less, and its pauses at most pauseShare of the target's time. Both are meant to be lost in
// a server's ordinary swings.
const cpuShare, pauseShare = 0.1, 0.01

// Light snapshots take at most lightShare of that work, and the recorder of spikes recorderShare, or they would
// leave none for graphs. Whatever else is done, graphs get leastGraphShare.
const lightShare, recorderShare, leastGraphShare = 0.25, 0.05, 0.15

// BudgetCores returns the CPU that a capture may take beside a target with that quota, or with none (zero).
func BudgetCores(quotaCores float64) float64 {
	if quotaCores <= 0 || quotaCores >= 1 {
		return cpuShare
	}
	// A small quota throttles the target, so some is kept back for what leakhunt's own CPU time does
	// not show: the pause's helper, a debug container's shell, and a graph that is dearer than the last.
	const plannedShare = 0.8
	return plannedShare * cpuShare * quotaCores
}

// A cost is what one graph took, with saving and judging it, and the light snapshots before it.
type cost struct {
	cpu, pause time.Duration
	// studies is set if it read the code of a collection for the first time.
	studies bool
}

// A graph that studies code takes up to studyFactor times the work of another, as measured on Vault.
const studyFactor = 3

// Unused budget is saved up for as long as a default capture lasts.
const savings = DefaultCount * DefaultInterval

// A pace keeps graphs within the budget. It is told the time, and does no I/O.
type pace struct {
	budgetCores float64
	interval    time.Duration

	// paidAt is when the graphs so far have been paid for. It is zero before the first.
	paidAt time.Time
	// rest is how long it takes to pay for the next one, going by the last. restForCPU leaves out its pause.
	rest, restForCPU time.Duration
	// willStudy is set if the next one is to read code for the first time.
	willStudy bool
	// studied is the focus of the latest graph.
	studied []snapshot.Focus
}

func newPace(quotaCores float64, interval time.Duration) pace {
	return pace{budgetCores: BudgetCores(quotaCores), interval: interval}
}

// spent records a graph that began then.
func (p *pace) spent(began time.Time, c cost) {
	isFirst := p.paidAt.IsZero()
	if isFirst {
		c.cpu /= 2 // On real servers, half or more of the first goes into learning the executable.
	}
	forCPU, forPause := time.Duration(float64(c.cpu)/p.budgetCores), time.Duration(float64(c.pause)/pauseShare)
	if isFirst {
		p.paidAt = began
	} else {
		p.paidAt = latest(p.paidAt.Add(max(forCPU, forPause)), began.Add(-savings))
	}
	if c.studies && !isFirst { // the next need not do that again
		forCPU = min(forCPU, p.restForCPU*3/2)
	}
	p.restForCPU, p.rest = forCPU, max(forCPU, forPause)
}

// spentBetween records the work of some time without a graph.
func (p *pace) spentBetween(elapsed, cpu time.Duration) {
	p.paidAt = p.paidAt.Add(time.Duration(min(float64(cpu)/p.budgetCores, (1-leastGraphShare)*float64(elapsed))))
}

// lightRest returns how long it takes to pay for a light snapshot.
func (p *pace) lightRest(cpu time.Duration) time.Duration {
	if p.budgetCores == 0 {
		return 0
	}
	return time.Duration(float64(cpu) / (lightShare * p.budgetCores))
}

// dueAt returns when the next graph is affordable.
func (p *pace) dueAt() time.Time {
	if p.willStudy {
		return p.paidAt.Add(max(p.rest, studyFactor*p.restForCPU))
	}
	return p.paidAt.Add(p.rest)
}

// allowsInterim reports whether to take a graph with some time left until a capture's last. A graph that
// is too dear for every snapshot must leave room for that one, and takes only a quarter of the budget unless
// there is a suspect to look at.
func (p *pace) allowsInterim(now time.Time, left time.Duration, hasSuspect bool) bool {
	due := p.dueAt()
	if p.rest <= p.interval {
		return !now.Before(due)
	}
	if !hasSuspect {
		due = due.Add(3 * p.rest)
	}
	return !now.Before(due) && left >= p.rest
}

// A meter measures the cost of the latest graph.
type meter struct {
	began   time.Time
	pause   time.Duration
	studies bool
}

// charge counts the latest graph against the budget, once, with all the work since the one before.
// It returns what that cost.
func (s *session) charge() cost {
	m := s.meter
	if m == nil || s.pending != nil {
		return cost{}
	}
	c := cost{cpu: proc.OwnCPUTime() - s.chargedCPU, pause: m.pause, studies: m.studies}
	s.meter, s.chargedCPU = nil, s.chargedCPU+c.cpu
	if s.target.pace.budgetCores == 0 {
		s.target.pace = newPace(s.target.quotaCores(), s.target.options.Interval)
	}
	s.target.pace.spent(m.began, c)
	return c
}

// chargeBetween counts the work since the last charge, in which no graph was read, so that the next graph waits for it.
func (s *session) chargeBetween(elapsed time.Duration) {
	if cpu := proc.OwnCPUTime() - s.chargedCPU; s.meter == nil && s.target.pace.budgetCores > 0 {
		s.chargedCPU += cpu
		s.target.pace.spentBetween(elapsed, cpu)
	}
}

// hasNewFocus reports whether the next graph is to look at a collection that the latest did not.
func (s *session) hasNewFocus() bool {
	return slices.ContainsFunc(s.detail.Focus, func(f snapshot.Focus) bool {
		return !slices.ContainsFunc(s.target.pace.studied, func(old snapshot.Focus) bool { return slices.Equal(old.Path, f.Path) })
	})
}

// quotaCores returns zero if the target has no CPU limit.
func (t *target) quotaCores() float64 {
	if t.options.CPUQuotaCores > 0 || t.process == nil {
		return t.options.CPUQuotaCores
	}
	return t.process.CPUQuotaCores()
}

// graphIn returns how long the budget puts off the next graph. The latest may not be charged yet, so
// it is taken to cost what the one before it did.
func (s *session) graphIn() time.Duration {
	if s.meter != nil {
		return s.target.pace.rest
	}
	return max(0, time.Until(s.target.pace.dueAt()))
}

// roseSinceLastGraph reports whether memory has risen by more than its ordinary swing. It goes by the
// runtime's own total where it can, since RSS also rises with garbage.
func (s *session) roseSinceLastGraph() bool {
	if g, ok := s.target.graphs.(*grapher); ok && g.liveBytes > 0 {
		return g.reader.LiveBytes()-g.liveBytes >= minJumpBytes
	}
	snapshots := s.history.snapshots
	for _, s := range slices.Backward(snapshots) {
		if s.Graph != nil {
			return snapshots[len(snapshots)-1].Memory.RSSBytes-s.Memory.RSSBytes >= minJumpBytes
		}
	}
	return false
}
