package capture

import (
	"context"
	"path"
	"strings"

	"github.com/leakhunt/leakhunt/profile"
)

// Fetch returns one snapshot from a URL: the profile that the URL itself
// names, or else a snapshot of the pprof server at that address. It never
// pauses a process. Credentials come from the URL or the environment.
func Fetch(ctx context.Context, url string) (*profile.Snapshot, error) {
	t, err := openTarget(Options{URL: url}, nil)
	if err != nil {
		return nil, err
	}
	defer t.close()
	c := t.endpoint.client
	var fileErr error
	if c.address.mayNameProfile() {
		s, err := c.profile(ctx, c.address.path, c.address.query)
		if !isAbsent(err) {
			return s, withoutFlags(err)
		}
		fileErr = err
	}
	s, err := t.take(ctx, false, func(string) {})
	if fileErr != nil && isAbsent(err) {
		return nil, withoutFlags(fileErr)
	}
	return s, withoutFlags(err)
}

// mayNameProfile reports whether the URL is worth asking for as it stands: a
// saved file, a goroutine profile, or a delta.
func (a address) mayNameProfile() bool {
	switch path.Base(a.path) {
	case "heap", "allocs":
		return a.query.Has("seconds")
	case "pprof", "profile", "trace": // the last two would start the CPU profiler or the tracer
		return false
	}
	return a.path != "" && !strings.HasSuffix(a.path, "/")
}
