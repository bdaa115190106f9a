package sites

import (
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/analyze/internal/goroutines"
	"github.com/leakhunt/leakhunt/profile"
)

// profilerCalls start the names of the calls that take a profile or a trace.
// pprof.Do and trace.WithRegion are not among them: they run the user's code.
var profilerCalls = []string{
	"net/http/pprof.", "runtime/pprof.StartCPUProfile", "runtime/pprof.profileWriter", "runtime/pprof.(*Profile).WriteTo",
	"runtime/pprof.WriteHeapProfile", "runtime/trace.Start.", "runtime/trace.(*traceMultiplexer).",
}

// A CPU profile and a trace take some 5 MiB, and as much again until a collection.
// Far beyond that, the program keeps what it profiles.
const mostProfilerBytes = 64 << 20

func inProfiler(f *profile.Frame) bool {
	if !strings.HasPrefix(f.Function, "runtime/") && !strings.HasPrefix(f.Function, "net/http/") {
		return false
	}
	return f.Function == "runtime/trace.Start" ||
		slices.ContainsFunc(profilerCalls, func(call string) bool { return strings.HasPrefix(f.Function, call) })
}

// withoutProfiler drops the buffers that taking the profiles cost.
func (s *sampler) withoutProfiler(tracks []*track) []*track {
	var own []*track
	tracks = slices.DeleteFunc(tracks, func(t *track) bool {
		// In a series, a stack that never changes cannot become a suspect.
		is := (s.w.Size() == 1 || t.bytes.Range() > 0) && slices.ContainsFunc(t.stack, inProfiler)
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
	makesGoroutine := func(f *profile.Frame) bool { return f.Function == "runtime.malg" }
	for _, g := range groups {
		if len(g.tracks) > 0 && slices.ContainsFunc(g.tracks[0].stack, makesGoroutine) {
			goroutines.Unnamed(g.Candidate)
		}
	}
}
