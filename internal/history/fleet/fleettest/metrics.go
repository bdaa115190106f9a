package fleettest

import (
	"fmt"
	"io"
	"strconv"
	"strings"
)

// An Exporter is a source of metrics.
type Exporter int

// The exporters. They may be combined.
const (
	ClientGolang Exporter = 1 << iota
	CAdvisor
)

var escapeLabel = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// WriteMetrics writes what Prometheus would have scraped in Kubernetes, as OpenMetrics without its end.
func WriteMetrics(w io.Writer, processes []*Process, namespace string, from Exporter) {
	var line []byte
	for _, p := range processes {
		write := func(name, labels string, value func(Scrape) float64) {
			head := fmt.Sprintf(`%s{namespace="%s",pod="%s",%s} `, name, namespace, escapeLabel.Replace(p.Pod), labels)
			for _, s := range p.Scrapes {
				line = strconv.AppendInt(append(line[:0], head...), int64(value(s)), 10)
				line = append(strconv.AppendInt(append(line, ' '), s.Unix, 10), '\n')
				_, _ = w.Write(line) // the caller's Flush reports an error
			}
		}
		started := func(Scrape) float64 { return float64(p.Started.Unix()) }
		if from&ClientGolang != 0 {
			const released = 30 * MiB
			labels := fmt.Sprintf(`job="%s",instance="%s"`, escapeLabel.Replace(p.Service.Name), escapeLabel.Replace(p.Address))
			write("go_memstats_heap_alloc_bytes", labels, func(s Scrape) float64 { return s.HeapAlloc })
			write("go_goroutines", labels, func(s Scrape) float64 { return s.Goroutines })
			write("go_memstats_sys_bytes", labels, func(s Scrape) float64 { return s.Runtime + released })
			write("go_memstats_heap_released_bytes", labels, func(Scrape) float64 { return released })
			write("process_resident_memory_bytes", labels, func(s Scrape) float64 { return s.Resident })
			write("process_start_time_seconds", labels, started)
		}
		if from&CAdvisor != 0 {
			const node = `job="kubelet",instance="node.invalid:10250",`
			labels := fmt.Sprintf(node+`container="app",id="/kubepods/%d"`, p.Started.Unix())
			write("container_memory_rss", labels, func(s Scrape) float64 { return s.Resident - 20*MiB })
			write("container_memory_working_set_bytes", labels, func(s Scrape) float64 { return s.Resident })
			write("container_spec_memory_limit_bytes", labels, func(Scrape) float64 { return p.Service.Limit * MiB })
			// The pod's own cgroup and its sandbox are no instances.
			write("container_memory_working_set_bytes", node+`id="/kubepods"`, func(s Scrape) float64 { return s.Resident + MiB })
			write("container_memory_working_set_bytes", node+`container="POD",id="/kubepods/pause"`, func(Scrape) float64 { return MiB })
		}
	}
}
