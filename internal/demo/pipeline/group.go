package pipeline

import "time"

// A consumerGroup shares partitions among its members.
type consumerGroup interface {
	// poll takes part in the group's protocol. A rebalance starts and ends only
	// here. It reports whether a partition was taken from this member.
	poll() (revoked bool)
	rebalancing() bool
}

const (
	rebalanceInterval = 3 * time.Second
	briefRebalance    = 100 * time.Millisecond
	longRebalance     = time.Hour
)

// A scheduledGroup stands in for a broker whose members come and go. Each
// rebalance ends by moving a partition.
type scheduledGroup struct {
	inRebalance bool
	// until is when the present rebalance, or the calm between two, is over.
	until time.Time
}

func joinGroup(firstRebalance time.Duration) *scheduledGroup {
	return &scheduledGroup{inRebalance: true, until: time.Now().Add(firstRebalance)}
}

func (g *scheduledGroup) poll() (revoked bool) {
	now := time.Now()
	if now.Before(g.until) {
		return false
	}
	g.inRebalance = !g.inRebalance
	if g.inRebalance {
		g.until = now.Add(briefRebalance)
		return false
	}
	g.until = now.Add(rebalanceInterval)
	return true
}

func (g *scheduledGroup) rebalancing() bool { return g.inRebalance }
