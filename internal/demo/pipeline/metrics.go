package pipeline

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// metricsHandler serves the process's metrics and those of the current pipeline.
func metricsHandler(current func() *Pipeline) http.Handler {
	gauge := func(name, help string, read func() float64) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Namespace: "pipeline", Name: name, Help: help}, read)
	}
	counter := func(name, help string, read func() float64) prometheus.Collector {
		return prometheus.NewCounterFunc(prometheus.CounterOpts{Namespace: "pipeline", Name: name, Help: help}, read)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		gauge("client_listeners", "Listeners registered with the change-log client.",
			func() float64 { return float64(current().client.listenerCount()) }),
		gauge("buffer_bytes", "Bytes in the source's buffer.",
			func() float64 { return float64(current().sink.buffer.bytes.Load()) }),
		gauge("sink_queue_depth", "Records waiting for the sink.",
			func() float64 { return float64(current().sink.channel.depth()) }),
		gauge("store_uncommitted_bytes", "Bytes written to the state store since the last commit.",
			func() float64 { return float64(current().store.UncommittedBytes()) }),
		counter("sink_records_total", "Records written by the sink.",
			func() float64 { return float64(current().sink.written.Load()) }),
		counter("dead_letters_total", "Changes filed as dead letters.",
			func() float64 { return float64(current().deadLetters.filed.Load()) }),
	)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true})
}
