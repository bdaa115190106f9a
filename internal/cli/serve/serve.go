// Package serve offers a watch's latest report, and its holders as Prometheus metrics, over HTTP.
// A request is answered from what was last published, so it costs the target nothing.
package serve

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/report"
)

// clientPatience frees what a client that has stalled holds.
const clientPatience = 30 * time.Second

// Address completes what the user gave. A port without a host is on loopback.
func Address(given string) (string, error) {
	if !strings.Contains(given, ":") {
		given = ":" + given
	}
	host, port, err := net.SplitHostPort(given)
	if _, notPort := strconv.ParseUint(port, 10, 16); err != nil || notPort != nil {
		return "", errors.New("give a port such as 9464 for loopback, or HOST:PORT such as 0.0.0.0:9464")
	}
	return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port), nil
}

// A Server serves the report at / and the metrics at /metrics.
type Server struct {
	listener net.Listener
	http     *http.Server

	latest atomic.Pointer[figures]
}

// Listen starts a server at an [Address]. It must be closed.
func Listen(address string) (*Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address", err)
	}
	s, registry, routes := &Server{listener: listener}, prometheus.NewRegistry(), http.NewServeMux()
	s.latest.Store(&figures{})
	registry.MustRegister(prometheus.CollectorFunc(func(metrics chan<- prometheus.Metric) { s.latest.Load().collect(metrics) }))
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	routes.HandleFunc("GET /{$}", s.servePage)
	s.http = &http.Server{Handler: routes, ReadTimeout: clientPatience, WriteTimeout: clientPatience}
	go func() { _ = s.http.Serve(listener) }() // it ends with Close
	return s, nil
}

// URL is where the report is.
func (s *Server) URL() string { return "http://" + s.listener.Addr().String() + "/" }

// Close ends all connections.
func (s *Server) Close() { _ = s.http.Close() }

// Publish replaces what is served. The result must be that of the snapshots, and is shown as it is now.
// Only one goroutine may call it.
func (s *Server) Publish(result *analyze.Result, snapshots []*snapshot.Snapshot) error {
	var page bytes.Buffer
	if err := report.Write(&page, result, report.Options{Format: report.HTML}); err != nil {
		return err
	}
	s.latest.Store(s.latest.Load().next(page.Bytes(), result, snapshots))
	return nil
}

func (s *Server) servePage(w http.ResponseWriter, _ *http.Request) {
	page := s.latest.Load().page
	if page == nil {
		http.Error(w, "The first snapshot is still being taken.", http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	_, _ = w.Write(page) // the client has gone
}
