package capture

import (
	"cmp"
	"context"
	"net/url"
	"time"

	"github.com/leakhunt/leakhunt/profile"
)

// addFigures adds the runtime's memory figures and the gauges. It runs right
// after the collection and reads RSS with them, because the gap between the
// two is what shows native growth.
func (e *endpoint) addFigures(ctx context.Context, s *profile.Snapshot, measure func()) {
	stats := e.readExpvar(ctx)
	measure()
	page := e.readMetrics(ctx)
	if stats.SysBytes == 0 {
		stats = page.memory
	}
	if stats.SysBytes == 0 {
		// The runtime reads its figures before it writes the text, so RSS is
		// read before too.
		measure()
		stats = e.readHeapText(ctx)
	}
	stats.RSSBytes, stats.RuntimeLimitBytes = page.memory.RSSBytes, page.memory.RuntimeLimitBytes
	s.Memory, s.Gauges = stats, page.gauges
	s.Target.StartTime, s.Target.Runtime = page.startTime, cmp.Or(page.runtime, s.Target.Runtime)
}

// readExpvar and its fellows return zeros if the route has nothing.
func (e *endpoint) readExpvar(ctx context.Context) (m profile.Memory) {
	e.ask(ctx, &e.expvar, func() error {
		return e.client.get(ctx, request{route: rootOf(e.folder) + "/debug/vars", timeout: figuresTimeout,
			decode: func(body []byte) (err error) { m, err = parseExpvar(body); return err }})
	})
	return m
}

func (e *endpoint) readMetrics(ctx context.Context) (m metrics) {
	route := rootOf(e.folder) + "/metrics"
	if e.metricsClient != e.client {
		route = e.metricsClient.address.path
	}
	e.ask(ctx, &e.metrics, func() error {
		return e.metricsClient.get(ctx, request{route: route, timeout: figuresTimeout, maxBytes: maxMetricsBytes,
			decode: func(body []byte) (err error) { m, err = parseMetrics(body); return err }})
	})
	return m
}

func (e *endpoint) readHeapText(ctx context.Context) (m profile.Memory) {
	e.ask(ctx, &e.heapText, func() error {
		return e.client.get(ctx, request{route: e.folder + "/heap", params: url.Values{"debug": {"1"}},
			decode: func(body []byte) (err error) { m, err = parseHeapTrailer(body); return err }})
	})
	return m
}

const (
	// replicaProbes is enough to come round again behind a balancer with three
	// replicas, and to miss more of them only if they answer in order of size.
	replicaProbes = 3
	// probeBudget stops the probes early when each is a large text profile.
	probeBudget = 2 * time.Second
)

// alternates reports whether successive requests reach different processes,
// which shows as a total of allocated bytes that falls. The series alone may
// not tell: with an even number of requests in a snapshot, two replicas would
// serve every heap profile from one and every figure from the other.
func (e *endpoint) alternates(ctx context.Context, s *profile.Snapshot) bool {
	last := s.Memory.TotalAllocBytes
	if last == 0 {
		return false
	}
	for i, start := 0, time.Now(); i < replicaProbes && time.Since(start) < probeBudget; i++ {
		var m profile.Memory
		switch {
		case e.expvar.worked:
			m = e.readExpvar(ctx)
		case e.heapText.worked:
			m = e.readHeapText(ctx)
		default:
			page := e.readMetrics(ctx)
			m = page.memory
		}
		if m.TotalAllocBytes != 0 && m.TotalAllocBytes < last {
			e.notes = append(e.notes, profile.Note{Code: "load-balancer", Message: e.client.address.String() +
				" is answered by several processes in turn, so only heap profiles were taken; capture from one replica, by its own address or a port-forward"})
			return true
		}
		last = max(last, m.TotalAllocBytes)
	}
	return false
}

// keepHeapOnly keeps what came in one reply, and so from one process. The profile's
// own total of allocated bytes tells the replicas apart.
func keepHeapOnly(s *profile.Snapshot) {
	s.Memory, s.Gauges = profile.Memory{}, nil
	s.Target = profile.Target{Program: s.Target.Program, BuildID: s.Target.BuildID}
	for _, site := range s.Heap.Sites {
		s.Memory.TotalAllocBytes += site.AllocatedBytes
	}
}

// poll reads the figures that cost the target little, or none if it serves
// none. It fails only if nothing listens any more.
func (e *endpoint) poll(ctx context.Context) (profile.Memory, error) {
	if e.balanced {
		return profile.Memory{}, nil
	}
	e.client.down = nil
	if page := e.readMetrics(ctx); page.memory.RSSBytes > 0 || page.memory.SysBytes > 0 {
		return page.memory, nil
	}
	m := e.readExpvar(ctx)
	return m, e.client.down
}
