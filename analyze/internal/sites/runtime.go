package sites

import (
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/goroutines"
	"github.com/leakhunt/leakhunt/analyze/internal/names"
)

// A CPU profile and a trace take some 5 MiB, and as much again until a collection.
// Far beyond that, the program keeps what it profiles.
const mostProfilerBytes = 64 << 20

// withoutProfiler drops the buffers that taking the profiles cost.
func (s *sampler) withoutProfiler(tracks []*track) []*track {
	var own []*track
	tracks = slices.DeleteFunc(tracks, func(t *track) bool {
		// In a series, a stack that never changes cannot become a suspect.
		is := (s.w.Size() == 1 || t.bytes.Range() > 0) && slices.ContainsFunc(t.stack, names.InProfiler)
		if is {
			own = append(own, t)
		}
		return is
	})
	if bytes := s.sum(own).Values; bytes.Rise() > mostProfilerBytes {
		return append(tracks, own...)
	}
	return tracks
}

// nameGoroutines marks growth in the runtime's records of goroutines, where no
// goroutine profile can say more.
func (s *sampler) nameGoroutines(groups []*group) {
	if goroutines.Total(s.w) != nil {
		return
	}
	for _, g := range groups {
		if len(g.tracks) > 0 && slices.ContainsFunc(g.tracks[0].stack, names.MakesGoroutine) {
			goroutines.Unnamed(g.Candidate)
		}
	}
}
