package pipeline

import (
	"context"
	"errors"
	"expvar"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"runtime/debug"
	"sync/atomic"
	"time"
)

// requestGrace is how long a request may take to arrive, or to finish at shutdown.
const requestGrace = 2 * time.Second

// A Server runs a pipeline, and serves its profiles and metrics on loopback.
type Server struct {
	config   Config
	listener net.Listener
	pipeline atomic.Pointer[Pipeline]
}

// Listen builds a pipeline and takes a free port. Call [Server.Run] next.
func Listen(config Config) (*Server, error) {
	pipeline, err := newPipeline(config)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, errors.Join(fmt.Errorf("listen on loopback: %w", err), pipeline.store.Close())
	}
	s := &Server{config: config, listener: listener}
	s.pipeline.Store(pipeline)
	return s, nil
}

// URL returns the base of /debug/pprof/, /debug/vars and /metrics.
func (s *Server) URL() string {
	return "http://" + s.listener.Addr().String()
}

// Run works until ctx ends. At the memory cap it drops the pipeline, with all
// that it holds, and starts a new one.
func (s *Server) Run(ctx context.Context) error {
	ctx, fail := context.WithCancel(ctx)
	defer fail()
	// Requests read the pipeline, so they stop first.
	parts := []*part{startPart("http", s.serveHTTP, fail), startPart("pipeline", s.supervise, fail)}
	<-ctx.Done()
	return stopParts(parts, s.config.Logger)
}

func (s *Server) supervise(ctx context.Context) error {
	for {
		if err := s.pipeline.Load().run(ctx); !errors.Is(err, errMemoryCap) {
			return err
		}
		fresh, err := newPipeline(s.config)
		if err != nil {
			return err
		}
		s.pipeline.Store(fresh)
		debug.FreeOSMemory()
		s.config.Logger.Warn("memory cap reached; starting over", "cap_bytes", s.config.MemoryCapBytes)
	}
}

func (s *Server) serveHTTP(ctx context.Context) error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	mux.Handle("GET /debug/vars", expvar.Handler())
	mux.Handle("GET /metrics", metricsHandler(s.pipeline.Load))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: requestGrace}

	failed := make(chan error, 1)
	go func() { failed <- server.Serve(s.listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.Background(), requestGrace)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}
