package query

import (
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

// A metric is one thing that is asked for. Those of the process come first.
type metric int

const (
	heap metric = iota
	javaHeap
	javaUsedHeap
	goroutines
	processRSS
	runtimeTotal
	processStart
	processStartChanges
	containerRSS
	workingSet
	containerStart
	metrics
)

// A window writes expressions that have the server reduce a length of time to one number. Unlike a
// bare metric, they do not repeat a container's last sample after it has gone.
type window struct {
	selector Selector
	length   time.Duration
}

func (w window) over(function, name string, more ...matcher) string {
	return fmt.Sprintf("%s(%s%s[%s])", function, name, w.selector.and(more...), model.Duration(w.length))
}

func (w window) lowest(name string, more ...matcher) string {
	return w.over("min_over_time", name, more...)
}
func (w window) mean(name string) string { return w.over("avg_over_time", name) }
func (w window) latest(name string, more ...matcher) string {
	return w.over("last_over_time", name, more...)
}

// ofContainers leaves out what cAdvisor also reports: each pod, its sandbox and every cgroup above.
// Outside Kubernetes, a container is a cgroup with a name.
func (w window) ofContainers(function, name string) string {
	return firstOf(
		w.over(function, name, matcher{"container", "!=", ""}, matcher{"container", "!=", "POD"}),
		w.over(function, name, matcher{"container", "=", ""}, matcher{"pod", "=", ""}, matcher{"name", "!=", ""}),
	)
}

func firstOf(expressions ...string) string { return strings.Join(expressions, " or ") }

// merged aggregates over labels that name a part of a process, so that what is left names the process.
func merged(aggregation, labels, expression string) string {
	return fmt.Sprintf("%s without (%s) (%s)", aggregation, labels, expression)
}

// The labels that exporters add to a process's own, and their matchers for a JVM's heap.
const (
	otelScope       = "otel_scope_name,otel_scope_version,otel_scope_schema_url"
	otelPools       = otelScope + ",jvm_memory_type,jvm_memory_pool_name"
	micrometerPools = "area,id"
)

var heapArea, otelHeap = matcher{"area", "=", "heap"}, matcher{"jvm_memory_type", "=", "heap"}

func expressions(w window) [metrics]string {
	return [metrics]string{
		heap: firstOf(
			w.lowest("go_gc_heap_live_bytes"), w.lowest("go_memstats_heap_alloc_bytes"), w.lowest("go_memstats_heap_inuse_bytes"),
			merged("max", otelScope, firstOf(w.lowest("process_runtime_go_mem_heap_alloc_bytes"), heapFromGoal(w))),
		),
		// These are zero until the first collection.
		javaHeap: firstOf(
			w.lowest("jvm_gc_live_data_size_bytes")+" > 0",
			merged("sum", "pool", w.lowest("jvm_memory_pool_collection_used_bytes"))+" > 0",
			merged("sum", otelPools, w.lowest("jvm_memory_used_after_last_gc_bytes", otelHeap))+" > 0",
		),
		javaUsedHeap: firstOf(
			merged("sum", micrometerPools, firstOf(w.lowest("jvm_memory_used_bytes", heapArea), w.lowest("jvm_memory_bytes_used", heapArea))),
			merged("sum", otelPools, w.lowest("jvm_memory_used_bytes", otelHeap)),
		),
		goroutines: firstOf(
			w.lowest("go_goroutines"),
			merged("max", otelScope, firstOf(w.lowest("go_goroutine_count"), w.lowest("process_runtime_go_goroutines"))),
		),
		// Means can be subtracted from one another, which minima cannot.
		processRSS:          w.mean("process_resident_memory_bytes"),
		runtimeTotal:        w.mean("go_memstats_sys_bytes") + " - " + w.mean("go_memstats_heap_released_bytes"),
		processStart:        w.over("max_over_time", "process_start_time_seconds"),
		processStartChanges: w.over("changes", "process_start_time_seconds") + " > 1",
		containerRSS:        w.ofContainers("avg_over_time", "container_memory_rss"),
		workingSet:          w.ofContainers("avg_over_time", "container_memory_working_set_bytes"),
		containerStart:      w.ofContainers("max_over_time", "container_start_time_seconds"),
	}
}

// heapFromGoal undoes GOGC, since OpenTelemetry gives only the collector's goal. Near GOMEMLIMIT the
// goal stands still whatever the heap does, and is left out. The limit also counts stacks and the
// runtime's own memory, for which a quarter is allowed.
func heapFromGoal(w window) string {
	goal := w.lowest("go_memory_gc_goal_bytes")
	return fmt.Sprintf("(%s / (1 + %s / 100) unless %s > 0.75 * %s)", goal, w.latest("go_config_gogc_percent"), goal, w.latest("go_memory_limit_bytes"))
}

// runtimeLimit is GOMEMLIMIT, or the most that a JVM's largest pool may hold.
func runtimeLimit(w window) string {
	return firstOf(
		w.latest("go_gc_gomemlimit_bytes"), w.latest("jvm_gc_max_data_size_bytes"),
		merged("max", micrometerPools, firstOf(w.latest("jvm_memory_max_bytes", heapArea), w.latest("jvm_memory_bytes_max", heapArea))),
		merged("max", otelPools, firstOf(w.latest("go_memory_limit_bytes"), w.latest("jvm_memory_limit_bytes", otelHeap))),
	)
}
