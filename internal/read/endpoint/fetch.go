package endpoint

import (
	"context"
	"path"
	"strings"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// Fetch returns the profile that the URL itself names, or else the snapshot that
// take takes. Its errors advise no flag of a capture.
func (e *Endpoint) Fetch(ctx context.Context, take func() (*snapshot.Snapshot, error)) (*snapshot.Snapshot, error) {
	c := e.client
	var fileErr error
	if c.address.mayNameProfile() {
		s, err := c.profile(ctx, c.address.path, c.address.query)
		if !isAbsent(err) {
			return s, withoutFlags(err)
		}
		fileErr = err
	}
	s, err := take()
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
