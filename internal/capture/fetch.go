package capture

import (
	"context"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// Fetch returns one snapshot from a URL: the profile that the URL itself
// names, or else a snapshot of the pprof server at that address. It never
// pauses a process. Credentials come from the URL or the environment.
func Fetch(ctx context.Context, url string) (*snapshot.Snapshot, error) {
	t, err := openTarget(Options{URL: url})
	if err != nil {
		return nil, err
	}
	defer t.close()
	return t.endpoint.Fetch(ctx, func() (*snapshot.Snapshot, error) { return t.take(ctx, false, func(string) {}) })
}
