package pod

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/read/endpoint"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const noteForwarded = "port-forward"

// captureForwarded takes profiles from the pod's pprof port, and says why it has nothing better.
func (v *visit) captureForwarded(ctx context.Context, o capture.Options, why obstacle) ([]*snapshot.Snapshot, error) {
	const giveURL = "give the port that serves pprof, as in `leakhunt capture :6060 --pod NAME`"
	guessed := o.URL == ""
	if port := v.pod.pprofPort(v.container); guessed && port == 0 {
		return nil, fmt.Errorf("%w; for profiles through a port-forward instead, %s", why, giveURL)
	} else if guessed {
		o.URL = fmt.Sprintf(":%d", port)
	}
	port, metricsPort := endpoint.LoopbackPort(o.URL), endpoint.LoopbackPort(cmp.Or(o.MetricsURL, o.URL))
	v.Status.Step("opening a port-forward")
	local, closeForward, err := v.forward(ctx, slices.Compact([]int{port, metricsPort}))
	if err != nil {
		return nil, fmt.Errorf("%w; and a port-forward failed too: %w", why, err)
	}
	o.URL = endpoint.AtLocalPort(o.URL, local[port])
	if o.MetricsURL != "" {
		o.MetricsURL = endpoint.AtLocalPort(o.MetricsURL, local[metricsPort])
	}
	o.Notes = append(o.Notes, snapshot.Note{Code: noteForwarded, Message: fmt.Sprintf(
		"profiles come through a port-forward to port %d, so the field that holds the memory cannot be named: %v", port, why)})
	o.HowEnded = func() error { return v.awaitEnd(ctx, endPatience) }
	snapshots, err := capture.Run(ctx, o)
	said := closeForward()
	if err == nil || ctx.Err() != nil {
		return snapshots, err
	}
	if said != nil || guessed && endpoint.IsFailure(err) { // The usual advice is for a server on this machine.
		return nil, fmt.Errorf("port %d of pod %s gave no profile: %s; %s", port, v.fullName(), endpoint.Cause(cmp.Or(said, err)), giveURL)
	}
	return nil, fmt.Errorf("port %d of pod %s: %w", port, v.fullName(), err)
}

// forward returns the local port for each of the pod's. stop returns kubectl's complaint, if it made one.
func (v *visit) forward(ctx context.Context, ports []int) (local map[int]int, stop func() error, err error) {
	ctx, cancel := context.WithCancel(ctx)
	c := v.kubectl.portForward(ctx, ports)
	stdout, err := c.StdoutPipe()
	if err := cmp.Or(err, c.Start()); err != nil {
		cancel()
		return nil, nil, err
	}
	stop = func() error {
		cancel()
		if err := c.Wait(); len(c.stderr.lines()) > 0 {
			return c.explain(err)
		}
		return nil
	}
	local = map[int]int{}
	for lines := bufio.NewScanner(stdout); len(local) < len(ports) && lines.Scan(); {
		var here, there int
		if _, err := fmt.Sscanf(lines.Text(), "Forwarding from 127.0.0.1:%d -> %d", &here, &there); err == nil && slices.Contains(ports, there) {
			local[there] = here
		}
	}
	if len(local) < len(ports) {
		defer cancel()
		return nil, nil, cmp.Or(c.explain(c.Wait()), errors.New("kubectl ended without opening a port"))
	}
	go func() { _, _ = io.Copy(io.Discard, stdout) }() // It prints a line for each connection.
	return local, stop, nil
}
