package pipeline

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
)

// A watermark is an offset that only rises, and that can be waited for.
type watermark struct {
	offset atomic.Int64

	mu        sync.Mutex
	listeners []*watermarkListener
}

// A watermarkListener fires once, and is removed as it does.
type watermarkListener struct {
	offset  int64
	reached chan struct{}
}

func (w *watermark) advance(offset int64) {
	w.offset.Store(offset)
	w.fire()
}

// await returns once the watermark has reached offset.
func (w *watermark) await(ctx context.Context, offset int64) error {
	if w.offset.Load() >= offset {
		return nil
	}
	listener := w.register(offset)
	select {
	case <-listener.reached:
		return nil
	case <-ctx.Done():
		w.unregister(listener)
		return ctx.Err()
	}
}

func (w *watermark) register(offset int64) *watermarkListener {
	listener := &watermarkListener{offset: offset, reached: make(chan struct{})}
	w.mu.Lock()
	w.listeners = append(w.listeners, listener)
	w.mu.Unlock()
	// The last advance there will ever be may have come since the caller looked.
	w.fire()
	return listener
}

func (w *watermark) unregister(listener *watermarkListener) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.listeners = slices.DeleteFunc(w.listeners, func(l *watermarkListener) bool { return l == listener })
}

func (w *watermark) fire() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.listeners = slices.DeleteFunc(w.listeners, func(l *watermarkListener) bool {
		due := l.offset <= w.offset.Load()
		if due {
			close(l.reached)
		}
		return due
	})
}
