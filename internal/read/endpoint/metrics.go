package endpoint

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	// maxGauges is several times what etcd or Prometheus serve.
	maxGauges         = 1000
	maxGaugeNameBytes = 200
	// maxMetricsBytes holds some 150,000 series; parsing takes ten times as much.
	maxMetricsBytes = 16 << 20
)

// metrics is what a Prometheus page says about its process.
type metrics struct {
	gauges    map[string]float64
	memory    snapshot.Memory
	startTime time.Time
	runtime   string
}

type families map[string]*dto.MetricFamily

func parseMetrics(body []byte) (metrics, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	// Hand-written pages often break a rule somewhere. The parser stops there,
	// at the same line every time, and what came before is good. Its error
	// would quote labels.
	all, _ := parser.TextToMetricFamilies(bytes.NewReader(body))
	page := families(all)
	m := metrics{gauges: page.gauges(), memory: page.memory(), runtime: page.goVersion()}
	if seconds := page.single("process_start_time_seconds"); seconds > 0 && seconds < 1<<40 {
		m.startTime = time.UnixMilli(int64(math.Round(seconds * 1000)))
	}
	if len(m.gauges) == 0 && m.memory == (snapshot.Memory{}) && m.startTime.IsZero() {
		return metrics{}, errors.New("the reply has no Prometheus gauges")
	}
	return m, nil
}

func (page families) memory() snapshot.Memory {
	size := func(name string) int64 {
		// No limit is written as the largest int64.
		if value := page.single(name); value > 0 && value < 1<<62 {
			return int64(value)
		}
		return 0
	}
	return snapshot.Memory{
		HeapAllocBytes:    size("go_memstats_heap_alloc_bytes"),
		HeapSysBytes:      size("go_memstats_heap_sys_bytes"),
		HeapReleasedBytes: size("go_memstats_heap_released_bytes"),
		StackBytes:        size("go_memstats_stack_inuse_bytes"),
		SysBytes:          size("go_memstats_sys_bytes"),
		TotalAllocBytes:   size("go_memstats_alloc_bytes_total"),
		RSSBytes:          size("process_resident_memory_bytes"),
		RuntimeLimitBytes: size("go_gc_gomemlimit_bytes"),
		Descriptors:       snapshot.Descriptors{Open: size("process_open_fds"), Limit: size("process_max_fds")},
	}
}

// single returns zero unless the metric has exactly one series: several would
// be several processes.
func (page families) single(name string) float64 {
	if series := page[name].GetMetric(); len(series) == 1 {
		return valueOf(series[0])
	}
	return 0
}

func valueOf(m *dto.Metric) float64 {
	return m.GetGauge().GetValue() + m.GetUntyped().GetValue() + m.GetCounter().GetValue()
}

func (page families) goVersion() string {
	for _, series := range page["go_info"].GetMetric() {
		for _, label := range series.GetLabel() {
			if label.GetName() == "version" && strings.HasPrefix(label.GetValue(), "go1") {
				version, _, _ := strings.Cut(label.GetValue(), " ")
				return version
			}
		}
	}
	return ""
}

func (page families) gauges() map[string]float64 {
	gauges := map[string]float64{}
	for name, family := range page {
		if !isApplicationGauge(name, family.GetType()) || page.isUntypedDistribution(name) {
			continue
		}
		sum, seen := 0.0, false
		for _, series := range family.GetMetric() {
			if value := valueOf(series); isFinite(value) {
				sum, seen = sum+value, true
			}
		}
		if seen && isFinite(sum) {
			gauges[name] = sum
		}
	}
	if len(gauges) > maxGauges {
		// The order is by name alone, so that every snapshot keeps the same ones.
		names := slices.SortedFunc(maps.Keys(gauges), func(a, b string) int {
			return cmp.Or(cmp.Compare(strings.Count(b, "bytes"), strings.Count(a, "bytes")), cmp.Compare(a, b))
		})
		for _, name := range names[maxGauges:] {
			delete(gauges, name)
		}
	}
	return gauges
}

// isUntypedDistribution recognises the rest of a summary or histogram on a page
// without TYPE lines. A "_count" that stands alone is often a true gauge.
func (page families) isUntypedDistribution(name string) bool {
	base := strings.TrimSuffix(name, "_count")
	return page[name].GetType() == dto.MetricType_UNTYPED && (page[base+"_sum"] != nil || page[base+"_bucket"] != nil)
}

func isFinite(value float64) bool { return !math.IsNaN(value) && !math.IsInf(value, 0) }

// isApplicationGauge leaves out counters, which always climb, and the runtime's
// measures of memory, which climb with any leak and so say nothing of its kind.
func isApplicationGauge(name string, kind dto.MetricType) bool {
	switch {
	case len(name) > maxGaugeNameBytes:
		return false
	case name == "go_goroutines", name == "go_threads", name == "process_open_fds":
		return true
	case strings.HasPrefix(name, "go_") && !strings.HasPrefix(name, "go_sql_"), isProcessMetric(name):
		return false
	case kind == dto.MetricType_UNTYPED:
		return !slices.ContainsFunc([]string{"_total", "_sum", "_bucket", "_created"}, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
	default:
		return kind == dto.MetricType_GAUGE
	}
}

func isProcessMetric(name string) bool {
	rest, ok := strings.CutPrefix(name, "process_")
	return ok && (strings.Contains(rest, "_memory_") || rest == "start_time_seconds" || rest == "max_fds")
}
