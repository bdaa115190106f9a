package pipeline

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/await"
)

const (
	deadLetterCapacity = 16
	deadLetterLatency  = 200 * time.Millisecond
)

// A deadLetterWorker files the changes that cannot be processed. That is slow,
// so it has one goroutine of its own and never holds up the stream thread.
type deadLetterWorker struct {
	pending chan Event
	filed   atomic.Int64
}

func newDeadLetterWorker() *deadLetterWorker {
	return &deadLetterWorker{pending: make(chan Event, deadLetterCapacity)}
}

// offer reports whether there was room for the event.
func (w *deadLetterWorker) offer(event Event) bool {
	select {
	case w.pending <- event:
		return true
	default:
		return false
	}
}

// run files events until it is stopped, and then those that are left.
func (w *deadLetterWorker) run(ctx context.Context) error {
	for ctx.Err() == nil || len(w.pending) > 0 {
		select {
		case <-w.pending:
			_ = await.Time(ctx, deadLetterLatency) // stands in for a call to a remote topic
			w.filed.Add(1)
		case <-ctx.Done():
		}
	}
	return nil
}
