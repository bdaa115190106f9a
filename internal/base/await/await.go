// Package await waits for things in ways that a context can end at once.
package await

import (
	"context"
	"sync"
	"time"
)

// Time sleeps for d. It returns early, with the context's error, if that ends first.
func Time(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// Result returns what work does, unless the context ends first. Work is then
// left behind, still running, so it must share nothing that its caller goes on to use.
func Result[T any](ctx context.Context, work func() (T, error)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		value, err := work()
		done <- outcome{value, err}
	}()
	select {
	case o := <-done:
		return o.value, o.err
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}

// Trouble calls check once every period. Its context ends with the first error, as its cause.
// stop returns once check is no longer called.
func Trouble(ctx context.Context, period time.Duration, check func() error) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	var checking sync.WaitGroup
	checking.Go(func() {
		for Time(ctx, period) == nil {
			if err := check(); err != nil {
				cancel(err)
			}
		}
	})
	return ctx, func() {
		cancel(nil)
		checking.Wait()
	}
}
