package capture

import (
	"context"

	"github.com/leakhunt/leakhunt/internal/graph/contents"
	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// Once reads one heap graph of o.PID, under the same guards as a capture, for o.Visitor.
// It saves nothing. If ctx ends during the visit, it waits for that to return.
func Once(ctx context.Context, o Options, warn func(message string)) error {
	p, err := proc.Open(o.PID)
	if err != nil {
		return err
	}
	defer p.Close()
	visit, t := o.Visitor.Visit, &target{process: p}
	// visiting is a lock. The visit holds it while it runs, and Once takes it for good before it
	// returns, so that no visit can start after an interrupt.
	visiting := make(chan struct{}, 1)
	o.Visitor.Visit = func(ctx context.Context, s *snapshot.Snapshot, heap *contents.Heap) error {
		select {
		case visiting <- struct{}{}:
			defer func() { <-visiting }()
		default:
			return ctx.Err()
		}
		new(budget).lift() // it was for the graph alone
		return visit(ctx, t.describeProcess(s, t.measure()), heap)
	}
	_, err = newGraphSource(p, o).read(ctx, Detail{}, reporter{
		step: func(string) {}, needs: func(int64) {}, warn: func(_, message string) { warn(message) },
	})
	visiting <- struct{}{}
	return err
}
