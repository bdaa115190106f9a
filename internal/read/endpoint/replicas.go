package endpoint

import (
	"context"
	"time"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	// replicaProbes requests go once round a balancer with three replicas. More replicas are missed only
	// if each answer happens to have a higher total than the one before.
	replicaProbes = 3
	// probeBudget stops the probes early when each is a large text profile.
	probeBudget = 2 * time.Second
)

// alternates reports whether successive requests reach different processes,
// which shows as a total of allocated bytes that falls. The series alone may
// not tell: with an even number of requests in a snapshot, two replicas would
// serve every heap profile from one and every figure from the other.
func (e *Endpoint) alternates(ctx context.Context, s *snapshot.Snapshot) bool {
	last := s.Memory.TotalAllocBytes
	if last == 0 {
		return false
	}
	for i, start := 0, time.Now(); i < replicaProbes && time.Since(start) < probeBudget; i++ {
		var m snapshot.Memory
		switch {
		case e.expvar.worked:
			m = e.readExpvar(ctx)
		case e.heapText.worked:
			m = e.readHeapText(ctx, false)
		default:
			m = e.readMetrics(ctx).memory
		}
		if m.TotalAllocBytes != 0 && m.TotalAllocBytes < last {
			e.notes = append(e.notes, snapshot.Note{Code: "load-balancer", Message: e.client.address.String() +
				" is answered by several processes in turn, so only heap profiles were taken; capture from one replica, by its own address or a port-forward"})
			return true
		}
		last = max(last, m.TotalAllocBytes)
	}
	return false
}

// keepHeapOnly keeps what came in one reply, and so from one process. The profile's
// own total of allocated bytes tells the replicas apart.
func keepHeapOnly(s *snapshot.Snapshot) {
	s.Memory, s.Gauges = snapshot.Memory{}, nil
	s.Target = snapshot.Target{Program: s.Target.Program, BuildID: s.Target.BuildID}
	for _, site := range s.Heap.Sites {
		s.Memory.TotalAllocBytes += site.AllocatedBytes
	}
}
