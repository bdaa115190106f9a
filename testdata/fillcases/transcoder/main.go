// A transcoder registers a histogram for each job in go-metrics, until the job's
// deadline of 150 seconds. It detaches the job's context from the request, which
// drops the deadline too, so none is ever unregistered. The twin puts it back.
package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/rcrowley/go-metrics"

	"fieldcases/harness"
)

const (
	jobTimeout = 150 * time.Second
	reservoir  = 1028 // the size in the library's examples
)

type transcoder struct {
	stats metrics.Registry
}

// detach returns a context for work that outlives its request.
func detach(request context.Context) (context.Context, context.CancelFunc) {
	ctx := context.WithoutCancel(request)
	if deadline, ok := request.Deadline(); ok && harness.Fixed {
		return context.WithDeadline(ctx, deadline)
	}
	return context.WithCancel(ctx)
}

func (t *transcoder) startJob(request context.Context, id int) {
	ctx, release := detach(request)
	name := fmt.Sprintf("job.%d.frame_bytes", id)
	frames := metrics.NewRegisteredHistogram(name, t.stats, metrics.NewUniformSample(reservoir))
	context.AfterFunc(ctx, func() {
		defer release()
		t.stats.Unregister(name)
	})
	for range 900 {
		frames.Update(rand.Int64N(40_000))
	}
}

func (t *transcoder) handleUpload(n int) {
	ctx, cancel := context.WithTimeout(context.Background(), jobTimeout)
	defer cancel()
	t.startJob(ctx, n)
}

func main() {
	harness.Init()
	harness.Run(40, (&transcoder{stats: metrics.NewRegistry()}).handleUpload)
}
