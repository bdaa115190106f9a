package pod

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/leakhunt/leakhunt/internal/base/await"
	"github.com/leakhunt/leakhunt/internal/read/proc"
)

const (
	// minRoomBytes is for reading the executable, which comes before any estimate of a graph.
	minRoomBytes = 48 << 20
	// companionBytes allows for the shell and the pause's helper, which run beside the agent.
	companionBytes = 8 << 20
	// unseenBytes is for what the pod is charged and the gauge does not see, such as the agent's code.
	// A process that filled slowly was killed with about 10 MiB of room on the gauge.
	unseenBytes = 16 << 20
	// watchEvery catches a process that grows by tens of megabytes a second, but no burst.
	watchEvery = 100 * time.Millisecond
	// A reading costs half a dozen files. Where that is over watchShare of the CPU budget, the next waits
	// longer: at most one watchEvery for each tickBytes of room, which such a process cannot take in that time.
	watchShare, tickBytes = 0.1, 10 << 20
	// maxTicks keeps some readings within leaveTime.
	maxTicks = 20
	// leaveTime is how early the agent leaves a pod that is filling. It ends only after a round
	// trip through kubectl, and a pod near its limit is slow, since the kernel takes back its code pages.
	leaveTime = 5 * time.Second
)

// A quantity is a number of bytes or of cores, which Kubernetes writes as "128Mi", "1G", "1e9", "0.5" or,
// in thousandths, "500m".
type quantity float64

func (q *quantity) UnmarshalText(text []byte) error {
	number, thousandths := strings.CutSuffix(string(text), "m")
	value, err := strconv.ParseFloat(number, 64)
	if err != nil {
		var whole uint64
		whole, err = humanize.ParseBytes(number)
		value = float64(whole)
	}
	if thousandths {
		value /= 1000
	}
	if err != nil || !(value >= 0) {
		return fmt.Errorf("%q is not a quantity", text)
	}
	*q = quantity(min(value, 1<<55)) // A sum of them must fit an int64.
	return nil
}

// coresOf returns the container's CPU limit, or else the pod's own. It is zero if there is neither.
func (p *podObject) coresOf(target container) float64 {
	return float64(cmp.Or(target.Resources.Limits.CPU, p.Spec.Resources.Limits.CPU))
}

// A share is what a container and a debug container may use together. A debug container has
// no limit of its own, and cannot see the pod's; at that, the kernel kills the largest process.
type share struct {
	Limited bool
	Bytes   int64
}

// shareOf counts the other containers as full, since their use cannot be seen either.
// One without a limit is counted at its request.
func (p *podObject) shareOf(target container) share {
	var sum, others quantity
	allLimited := true
	for _, c := range p.lasting() {
		limit := c.Resources.Limits.Memory
		sum, allLimited = sum+limit, allLimited && limit > 0
		if c.Name != target.Name {
			others += cmp.Or(limit, c.Resources.Requests.Memory)
		}
	}
	switch ofPod := p.Spec.Resources.Limits.Memory; {
	case ofPod > 0:
		return share{true, int64(max(0, ofPod-others))}
	case allLimited: // An init container can only raise the kubelet's limit above this sum.
		return share{true, int64(sum - others)}
	}
	return share{}
}

// A gauge measures what the process and the agent leave of their share.
type gauge struct {
	shareBytes  int64
	budgetCores float64
	target      *proc.Process
	own         *proc.RSSMeter
}

// measure returns what the process uses, and the room that is left. Both are zero if unknown.
func (g gauge) measure() (usedBytes, roomBytes int64) {
	theirs, err := g.target.Memory()
	if err != nil {
		return 0, 0
	}
	_, ownBytes := g.own.Read()
	usedBytes = max(theirs.ChargedBytes, theirs.AnonRSSBytes)
	return usedBytes, max(0, g.shareBytes-usedBytes-ownBytes-companionBytes)
}

func (g gauge) roomBytes() int64 {
	_, room := g.measure()
	return room
}

// watch stops a capture when the process is about to need the memory that the agent holds.
func (g gauge) watch(ctx context.Context, stop context.CancelCauseFunc) {
	var recent recentUse
	for ticks := 1; await.Time(ctx, time.Duration(ticks)*watchEvery) == nil; {
		began := time.Now()
		used, room := g.measure()
		ticks = g.ticksFor(room, time.Since(began))
		if room <= unseenBytes+recent.add(used) && g.target.Alive() {
			stop(shortage{obstaclef("the pod is about to reach its memory limit, so leakhunt left to give its own memory back")})
		}
		for range ticks - 1 {
			recent.add(used) // It stands for the readings that are left out.
		}
	}
}

func (g gauge) ticksFor(roomBytes int64, reading time.Duration) int {
	affordable := int64(math.Ceil(reading.Seconds() / (watchShare * g.budgetCores) / watchEvery.Seconds()))
	return int(max(1, min(affordable, (roomBytes-unseenBytes)/tickBytes, maxTicks)))
}

// recentUse has the readings of the last leaveTime.
type recentUse []int64

// add returns how far the new reading is above the lowest of them.
func (r *recentUse) add(usedBytes int64) (riseBytes int64) {
	*r = append((*r)[max(0, len(*r)-int(leaveTime/watchEvery)):], usedBytes)
	return usedBytes - slices.Min(*r)
}
