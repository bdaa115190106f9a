package pipeline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
)

// A part is a goroutine that is stopped on its own, so that shutdown has an order.
type part struct {
	name   string
	cancel context.CancelFunc
	done   chan error
}

func startPart(name string, run func(context.Context) error, onFailure func()) *part {
	ctx, cancel := context.WithCancel(context.Background())
	p := &part{name: name, cancel: cancel, done: make(chan error, 1)}
	go func() {
		defer close(p.done)
		if err := run(ctx); err != nil && !errors.Is(err, context.Canceled) {
			p.done <- fmt.Errorf("%s: %w", name, err)
			onFailure()
		}
	}()
	return p
}

// stopParts stops each part in turn, and waits for it before the next.
func stopParts(parts []*part, logger *slog.Logger) error {
	var err error
	for _, p := range parts {
		p.cancel()
		err = errors.Join(err, <-p.done)
		logger.Debug("stopped", "part", p.name)
	}
	return err
}
