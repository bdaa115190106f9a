package endpoint

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/endpoint/endpointtest"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const metricsPage = `# TYPE queue_bytes gauge
queue_bytes{tenant="` + endpointtest.Secret + `"} 100
queue_bytes{tenant="b"} 20
queue_bytes{tenant="c"} NaN
sessions 3
undeclared_total 9
batch_rows{quantile="0.5"} 3
batch_rows_sum 70
batch_rows_count 7
wait_bucket{le="+Inf"} 5
wait_count 5
session_count 4
never_finite +Inf
# TYPE requests counter
requests 77
# TYPE latency summary
latency{quantile="0.5"} 1
latency_sum 4
latency_count 2
go_goroutines 12
go_info{version="go1.25.5 X:greenteagc"} 1
go_gc_gomemlimit_bytes 5.36870912e+08
go_memstats_sys_bytes 2000
# TYPE go_memstats_alloc_bytes_total counter
go_memstats_alloc_bytes_total 4000
process_resident_memory_bytes 9000
process_start_time_seconds 1.70000000025e+09
`

const heapTrailer = `heap profile: 0: 0 [0: 0] @ heap/1048576

# runtime.MemStats
# Alloc = 1
# TotalAlloc = 6
# Sys = 3000
# HeapAlloc = 2
# HeapSys = 3
# HeapReleased = 4
# Stack = 5 / 50
# NextGC = 7
# PauseNs = [1 2 3]
`

func TestOnlyTheApplicationsGaugesAreKeptWithoutTheirLabels(t *testing.T) {
	fake := endpointtest.New()
	fake.Routes[endpointtest.MetricsRoute] = endpointtest.Reply(metricsPage)
	o := Options{URL: endpointtest.Serve(t, fake)}
	s := mustTake(t, o, 1)[0]
	if want := map[string]float64{"queue_bytes": 120, "sessions": 3, "session_count": 4, "go_goroutines": 12}; !maps.Equal(s.Gauges, want) {
		t.Errorf("gauges %v, want %v", s.Gauges, want)
	}
	if s.Target.Runtime != "go1.25.5" || !s.Target.StartTime.Equal(time.UnixMilli(1700000000250)) {
		t.Errorf("target %+v", s.Target)
	}
	if s.Memory.RSSBytes != 9000 || s.Memory.RuntimeLimitBytes != 512<<20 {
		t.Errorf("figures %+v", s.Memory)
	}
	endpointtest.MustNotBeSaved(t, save(t, s), endpointtest.Secret, "tenant")
}

func TestFiguresComeFromExpvarElseMetricsElseTheTextProfile(t *testing.T) {
	fake := endpointtest.New()
	fake.Routes[endpointtest.MetricsRoute], fake.Routes[endpointtest.HeapTextRoute] = endpointtest.Reply(metricsPage), endpointtest.Reply(heapTrailer)
	for i, route := range []string{endpointtest.ExpvarRoute, endpointtest.MetricsRoute, endpointtest.HeapTextRoute} {
		if got := mustTake(t, Options{URL: endpointtest.Serve(t, fake)}, 1)[0].Memory.SysBytes; got != int64(1000*(i+1)) {
			t.Errorf("Sys is %d, which is not from %s", got, route)
		}
		fake.Remove(route)
	}
}

func TestTheTextProfilesFiguresAreReadWholeOrNotAtAll(t *testing.T) {
	cut, _, _ := strings.Cut(heapTrailer, "# HeapReleased")
	for text, want := range map[string]snapshot.Memory{
		heapTrailer: {HeapAllocBytes: 2, HeapSysBytes: 3, HeapReleasedBytes: 4, StackBytes: 5, SysBytes: 3000, TotalAllocBytes: 6},
		cut:         {},
	} {
		fake := endpointtest.New()
		fake.Remove(endpointtest.ExpvarRoute)
		fake.Routes[endpointtest.HeapTextRoute] = endpointtest.Reply(text)
		if got := mustTake(t, Options{URL: endpointtest.Serve(t, fake)}, 1)[0].Memory; got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestNoMemoryLimitAndSeveralProcessesAreUnknown(t *testing.T) {
	m, err := parseMetrics([]byte(`up 1
go_gc_gomemlimit_bytes 9.223372036854776e+18
process_resident_memory_bytes{job="a"} 1
process_resident_memory_bytes{job="b"} 2
`))
	if err != nil || m.memory != (snapshot.Memory{}) {
		t.Errorf("got %+v, %v", m.memory, err)
	}
}

func TestGaugesAreBoundedAndSizesComeFirst(t *testing.T) {
	var page strings.Builder
	for i := range 3 * maxGauges {
		fmt.Fprintf(&page, "a%d 1\n", i)
	}
	m, err := parseMetrics([]byte(page.String() + "z_pending_bytes 1\n"))
	if err != nil || len(m.gauges) != maxGauges || m.gauges["z_pending_bytes"] != 1 {
		t.Errorf("%d gauges, z_pending_bytes %v, error %v", len(m.gauges), m.gauges["z_pending_bytes"], err)
	}
}

func TestABadLineKeepsTheGaugesBeforeIt(t *testing.T) {
	if m, err := parseMetrics([]byte("queue 4\nbroken{ 1\n")); err != nil || !maps.Equal(m.gauges, map[string]float64{"queue": 4}) {
		t.Errorf("got %v, %v", m.gauges, err)
	}
}

func FuzzFigures(f *testing.F) {
	for _, seed := range []string{metricsPage, heapTrailer, `{"memstats": {"Sys": 1}}`, `{"a.b",c="d"} 1` + "\n", "{} 1\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		m, _ := parseMetrics(body)
		for name, value := range m.gauges {
			if !isFinite(value) || len(name) > maxGaugeNameBytes {
				t.Errorf("kept %q = %v", name, value)
			}
		}
		if m, err := parseExpvar(body); err == nil && m.SysBytes <= 0 {
			t.Errorf("accepted %+v", m)
		}
	})
}

func TestDescriptorsAreReadWithTheirLimit(t *testing.T) {
	m, err := parseMetrics([]byte("process_open_fds 310\nprocess_max_fds 1024\n"))
	if want := (snapshot.Descriptors{Open: 310, Limit: 1024}); err != nil || m.memory.Descriptors != want {
		t.Errorf("got %+v, %v", m.memory, err)
	}
}
