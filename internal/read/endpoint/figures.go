package endpoint

import (
	"cmp"
	"context"
	"net/url"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// addFigures adds the runtime's memory figures and the gauges. It runs right
// after the collection and reads RSS with them, because the gap between the
// two is what shows native growth.
func (e *Endpoint) addFigures(ctx context.Context, s *snapshot.Snapshot, measure func()) {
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
		stats = e.readHeapText(ctx, false)
	}
	stats.HeapAllocBytes = e.countLiveHeap(ctx, stats.HeapAllocBytes)
	stats.RSSBytes, stats.RuntimeLimitBytes = page.memory.RSSBytes, page.memory.RuntimeLimitBytes
	stats.Descriptors = page.memory.Descriptors
	s.Memory, s.Gauges = stats, page.gauges
	s.Target.StartTime, s.Target.Runtime = page.startTime, cmp.Or(page.runtime, s.Target.Runtime)
}

// readExpvar, like the other readers here, returns zeros if the route has nothing.
func (e *Endpoint) readExpvar(ctx context.Context) (m snapshot.Memory) {
	e.ask(ctx, &e.expvar, func() error {
		return e.client.get(ctx, request{route: rootOf(e.folder) + "/debug/vars", timeout: figuresTimeout,
			decode: func(body []byte) (err error) { m, err = parseExpvar(body); return err }})
	})
	return m
}

func (e *Endpoint) readMetrics(ctx context.Context) (m metrics) {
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

func (e *Endpoint) readHeapText(ctx context.Context, collect bool) (m snapshot.Memory) {
	params := url.Values{"debug": {"1"}}
	if collect {
		params.Set("gc", "1")
	}
	e.ask(ctx, &e.heapText, func() error {
		s, err := e.client.profile(ctx, e.folder+"/heap", params)
		if err != nil {
			return err
		}
		if m = s.Memory; m.SysBytes == 0 {
			return &failure{class: absent, input: s.Source, cause: errNoMemStats.Error()}
		}
		return nil
	})
	return m
}

// Poll reads the figures that cost the target little, or none if it serves
// none. It fails only if nothing listens any more.
func (e *Endpoint) Poll(ctx context.Context) (snapshot.Memory, error) {
	if e.balanced {
		return snapshot.Memory{}, nil
	}
	e.client.down = nil
	if page := e.readMetrics(ctx); page.memory.RSSBytes > 0 || page.memory.SysBytes > 0 {
		return page.memory, nil
	}
	m := e.readExpvar(ctx)
	return m, e.client.down
}
