package trace

import (
	"cmp"
	"slices"

	"github.com/leakhunt/leakhunt/internal/read/trace/perf"
)

// A session is one unbroken period of tracing: some probes on all threads, kept
// for as long as they miss nothing.
type session struct {
	tids   []int
	probes []*perf.Probe
	// early has the hits that were drained but lie after the last batch's
	// until. They go into the next batch.
	early []hit
}

// A hit is a sample of one of a session's probes.
type hit struct {
	perf.Sample
	probe int
}

// begin switches the probes on only once all are open, so that the first has not
// spent its credit before the last begins.
func (s *session) begin(tids []int, specs ...perf.Spec) error {
	s.tids = tids
	for _, spec := range specs {
		probe, err := perf.Open(tids, spec)
		if err != nil {
			s.end()
			return err
		}
		s.probes = append(s.probes, probe)
	}
	s.renew()
	return nil
}

func (s *session) renew() {
	for _, probe := range s.probes {
		probe.Renew()
	}
}

func (s *session) isOpen() bool { return len(s.probes) > 0 }

// end leaves the zero session, on which it does nothing.
func (s *session) end() {
	for _, probe := range s.probes {
		probe.Close()
	}
	*s = session{}
}

// covers reports whether all of the threads have the probes.
func (s *session) covers(tids []int) bool {
	return !slices.ContainsFunc(tids, func(tid int) bool {
		_, found := slices.BinarySearch(s.tids, tid)
		return !found
	})
}

// A batch is the hits of one tick.
type batch struct {
	// hits are in order of time, and are all that happened up to until.
	hits  []hit
	until perf.Time
	// cutOff is set if hits were missed after until.
	cutOff bool
	// cost counts the samples that the process paid for.
	cost float64
}

func (s *session) fetch(now perf.Time) batch {
	b := batch{hits: s.early, until: now}
	for i, probe := range s.probes {
		samples, gap := probe.Drain()
		for _, sample := range samples {
			b.hits = append(b.hits, hit{sample, i})
		}
		if b.cost += float64(len(samples)); gap != 0 {
			b.until, b.cutOff = min(b.until, gap), true
		}
	}
	slices.SortStableFunc(b.hits, func(x, y hit) int { return cmp.Compare(x.Time, y.Time) })
	count, _ := slices.BinarySearchFunc(b.hits, b.until+1, func(h hit, t perf.Time) int { return cmp.Compare(h.Time, t) })
	b.hits, s.early = b.hits[:count], slices.Clone(b.hits[count:])
	return b
}
