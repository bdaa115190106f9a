package pipeline

import (
	"context"
	"time"

	"golang.org/x/time/rate"
)

// every calls step at each interval, until it fails or ctx ends.
func every(ctx context.Context, interval time.Duration, step func() error) error {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
			if err := step(); err != nil {
				return err
			}
		}
	}
}

// newBandwidth paces bytes by the clock. It starts with no credit, and makes up
// for as much as a second that was lost to a busy machine.
func newBandwidth(bytesPerSecond float64) *rate.Limiter {
	burst := max(int(bytesPerSecond), rowBytes)
	limiter := rate.NewLimiter(rate.Limit(bytesPerSecond), burst)
	limiter.AllowN(time.Now(), burst)
	return limiter
}
