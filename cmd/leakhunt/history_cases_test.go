package main

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/analyze"
)

// A shape gives MiB for each hour of a week, from 0 to weekHours.
type shape func(hour float64) float64

const weekHours = 168

func steady(mib float64) shape { return func(float64) float64 { return mib } }

// ramp is level, and then gains evenly over the last hours.
func ramp(from, gain, hours float64) shape {
	return func(hour float64) float64 { return from + gain*max(0, hour-weekHours+hours)/hours }
}

// A podWeek writes the metrics of one pod. Each is a namespace and a job of its own.
type podWeek struct {
	io.Writer
	name   string
	start  time.Time
	random *rand.Rand
}

func (p podWeek) put(series, labels string, value shape) {
	const scrape = 4 * time.Minute
	for at := time.Duration(0); at <= weekHours*time.Hour; at += scrape {
		fmt.Fprintf(p, "%s{namespace=%q,pod=\"api-0\",%s} %.0f %d\n", series, p.name, labels, value(at.Hours()), p.start.Add(at).Unix())
	}
}

// size writes a metric of the process. Its own labels, if any, end in a comma.
func (p podWeek) size(series, own string, mib shape) {
	if !strings.Contains(own, "container=") {
		own += `container="app",`
	}
	p.put(series, own+fmt.Sprintf(`job=%q,instance="pod.invalid:8080"`, p.name), func(hour float64) float64 { return mib(hour) * (1 << 20) })
}

func (p podWeek) number(series, own string, value shape) {
	p.size(series, own, func(hour float64) float64 { return value(hour) / (1 << 20) })
}

// goProcess writes client_golang's metrics, for a process that restarts after each lifeHours.
func (p podWeek) goProcess(own string, heap shape, lifeHours float64) {
	p.size("go_memstats_heap_alloc_bytes", own, func(h float64) float64 { return heap(h) * (1 + p.random.Float64()/2) })
	p.size("go_memstats_heap_inuse_bytes", own, func(h float64) float64 { return 2 * heap(h) })
	p.size("go_memstats_sys_bytes", own, func(h float64) float64 { return 2.1*heap(h) + 40 })
	p.size("go_memstats_heap_released_bytes", own, steady(30))
	p.size("process_resident_memory_bytes", own, func(h float64) float64 { return 2.1*heap(h) + 30 + p.random.Float64() })
	p.number("go_goroutines", own, steady(50))
	p.number("process_start_time_seconds", own, func(h float64) float64 { return float64(p.start.Unix()) + 3600*lifeHours*math.Floor(h/lifeHours) })
}

func (p podWeek) container(name string, rss shape, limitMiB float64) {
	labels := fmt.Sprintf(`container=%q,job="kubelet",id="/k/%s"`, name, name)
	p.put("container_memory_rss", labels, func(h float64) float64 { return rss(h) * (1 << 20) })
	p.put("container_memory_working_set_bytes", labels, func(h float64) float64 { return (rss(h) + 20) * (1 << 20) })
	p.put("container_spec_memory_limit_bytes", labels, steady(limitMiB*(1<<20)))
}

// pools writes a JVM's metric for its old generation and for a young one.
func (p podWeek) pools(series, own, poolLabel string, old shape) {
	p.size(series, own+poolLabel+`="G1 Old Gen",`, old)
	p.size(series, own+poolLabel+`="G1 Survivor Space",`, steady(4))
}

const (
	neverRestarts = 1000
	otelScope     = `otel_scope_name="runtime",`
	otelHeap      = otelScope + `jvm_memory_type="heap",`
)

var (
	// climbing gains 4 MiB/h.
	climbing = ramp(0, 4*weekHours, weekHours)

	historyCases = []struct {
		name    string
		write   func(podWeek)
		verdict analyze.Verdict
		says    string
		// These are of the worst instance, and are checked for a leak.
		mibPerHour, limitMiB float64
		container            string
		instances            int
	}{
		{"healthy", func(p podWeek) { p.goProcess("", steady(100), neverRestarts) }, analyze.NoLeak, "no lasting growth", 0, 0, "", 1},
		{"sudden", func(p podWeek) { p.goProcess("", ramp(200, 800, 1.5), neverRestarts) }, analyze.Inconclusive, "shot up", 0, 0, "", 1},
		{"yesterday", func(p podWeek) { p.goProcess("", ramp(150, 203, 29), neverRestarts) }, analyze.Leak, "the heap keeps", 7, 0, "app", 1},
		{"killed", func(p podWeek) {
			p.goProcess("", func(h float64) float64 { return 50 + 30*math.Mod(h, 10) }, 10)
		}, analyze.Leak, "the heap keeps", 30, 0, "app", 1},
		{"sidecar", func(p podWeek) {
			p.goProcess(`container="proxy",`, climbing, neverRestarts)
			p.container("manager", func(h float64) float64 { return 2.1*climbing(h) + 10 }, 4096)
			p.container("proxy", steady(15), 2048)
		}, analyze.Leak, "the heap keeps", 4, 4096, "manager", 2},
		{"beside-a-larger-container", func(p podWeek) {
			p.goProcess("", climbing, neverRestarts)
			p.container("app", func(h float64) float64 { return 2.1*climbing(h) + 10 }, 2048)
			p.container("database", steady(3000), 4096)
		}, analyze.Leak, "the heap keeps", 4, 2048, "app", 2},
		{"micrometer", func(p podWeek) {
			p.size("jvm_gc_live_data_size_bytes", "", climbing)
			p.size("jvm_gc_max_data_size_bytes", "", steady(1024))
			p.pools("jvm_memory_used_bytes", `area="heap",`, "id", climbing)
			p.container("app", steady(1200), 1400)
		}, analyze.Leak, "the heap keeps", 4, 1024, "app", 1},
		{"jmx", func(p podWeek) {
			p.pools("jvm_memory_pool_collection_used_bytes", "", "pool", climbing)
			p.size("jvm_memory_bytes_used", `area="heap",`, climbing)
			p.size("jvm_memory_bytes_max", `area="heap",`, steady(1024))
			p.size("process_resident_memory_bytes", "", steady(1200))
		}, analyze.Leak, "the heap keeps", 4, 1024, "app", 1},
		{"otel-jvm", func(p podWeek) {
			p.pools("jvm_memory_used_after_last_gc_bytes", otelHeap, "jvm_memory_pool_name", climbing)
			p.pools("jvm_memory_used_bytes", otelHeap, "jvm_memory_pool_name", climbing)
			p.pools("jvm_memory_limit_bytes", otelHeap, "jvm_memory_pool_name", steady(1024))
			p.container("app", steady(1200), 2048)
		}, analyze.Leak, "the heap keeps", 4, 1024, "app", 1},
		{"healthy-jvm", func(p podWeek) {
			p.size("jvm_gc_live_data_size_bytes", "", steady(300))
			p.pools("jvm_memory_used_bytes", `area="heap",`, "id", func(h float64) float64 { return 300 + 50*math.Mod(h, 6) })
			p.container("app", steady(1200), 2048)
		}, analyze.NoLeak, "no lasting growth", 0, 0, "", 1},
		{"uncollected-jvm", func(p podWeek) {
			p.size("jvm_gc_live_data_size_bytes", "", steady(0))
			p.pools("jvm_memory_used_bytes", `area="heap",`, "id", climbing)
			p.container("app", steady(1200), 2048)
		}, analyze.Inconclusive, "whether that is garbage", 0, 0, "", 1},
		{"otel-go", func(p podWeek) {
			p.size("go_memory_gc_goal_bytes", otelScope, func(h float64) float64 { return 3 * climbing(h) })
			p.number("go_config_gogc_percent", otelScope, steady(200))
			p.size("go_memory_limit_bytes", otelScope, steady(4096))
			p.number("go_goroutine_count", otelScope, steady(50))
		}, analyze.Leak, "the heap keeps", 4, 4096, "app", 1},
		{"otel-go-at-its-limit", func(p podWeek) {
			p.size("go_memory_gc_goal_bytes", otelScope, func(h float64) float64 { return min(2*climbing(h), 240) })
			p.number("go_config_gogc_percent", otelScope, steady(100))
			p.size("go_memory_limit_bytes", otelScope, steady(256))
			p.number("go_goroutine_count", otelScope, steady(50))
			p.container("app", steady(256), 2048)
		}, analyze.Leak, "the heap kept", 4, 256, "app", 1},
		{"older-otel-go", func(p podWeek) {
			p.size("process_runtime_go_mem_heap_alloc_bytes", otelScope, climbing)
			p.number("process_runtime_go_goroutines", otelScope, steady(50))
		}, analyze.Leak, "the heap keeps", 4, 0, "app", 1},
	}
)

func TestHistoryOfHardCasesInARealServer(t *testing.T) {
	start := setClock(t).Add(-weekHours * time.Hour)
	write := func(w io.Writer) {
		for _, c := range historyCases {
			c.write(podWeek{w, c.name, start, rand.New(rand.NewPCG(1, 1))})
		}
	}
	onEachServer(t, write, func(t *testing.T, url string) {
		for _, c := range historyCases {
			// The job's selector leaves cAdvisor's series out.
			for label, instances := range map[string]int{"namespace": c.instances, "job": 1} {
				t.Run(c.name+" by "+label, func(t *testing.T) {
					h := judgeHistory(t, url, statusDone, fmt.Sprintf("%s=%q", label, c.name))
					if h.Verdict != c.verdict || len(h.Instances) != instances || !strings.Contains(h.Instances[0].Summary, c.says) {
						t.Fatalf("%s: %+v", h.Verdict, h.Instances)
					}
					if c.verdict != analyze.Leak {
						return
					}
					in := h.Instances[0]
					if perHour := float64(in.GrowthBytesPerSecond) * 3600 / (1 << 20); in.Kind != analyze.HeapGrowth || math.Abs(perHour/c.mibPerHour-1) > 0.2 {
						t.Errorf("%s at %.1f MiB/h, want %g", in.Kind, perHour, c.mibPerHour)
					}
					if in.LimitBytes != int64(c.limitMiB)<<20 || !strings.HasSuffix(h.Command, " -c "+c.container) {
						t.Errorf("a limit of %d MiB, and the command %q", in.LimitBytes>>20, h.Command)
					}
				})
			}
		}
		t.Run("a surge counts as growth, and is drawn", func(t *testing.T) {
			judgeHistory(t, url, statusGateMet, `job="sudden"`, "--fail-on-growth", "500MiB")
			if text, _, _ := runInProcess(t, "history", url, "--match", `job="sudden"`); !strings.Contains(text, "▂█") && !strings.Contains(text, "▃█") {
				t.Error(text)
			}
		})
	})
}
