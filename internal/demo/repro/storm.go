package repro

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/pprof"

	"github.com/leakhunt/leakhunt/internal/demo/storm"
)

// runStorm prints its URL only once the storms are over, so that a capture sees none of them.
func runStorm(ctx context.Context, fixed bool, stdout io.Writer) error {
	hub, err := storm.Listen(ctx, fixed)
	if err != nil {
		return err
	}
	if err := hub.Storm(ctx); err != nil {
		return fmt.Errorf("the storm ended early: %w", err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("listen on loopback: %w", err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: pipelineGrace}
	defer server.Close()
	go func() { _ = server.Serve(listener) }() // it ends with the Close above
	fmt.Fprintln(stdout, "http://"+listener.Addr().String())
	return hub.Run(ctx)
}
