// Package leaktest fails a test if an operation keeps memory or goroutines each
// time it runs, and says which field holds them.
//
//	func TestSubscribeLeavesNothingBehind(t *testing.T) {
//		bus := NewBus()
//		leaktest.Check(t, func() { bus.Subscribe(handler).Close() })
//	}
//
// It needs no TestMain, no installed program and no special permission. It measures
// the whole process, so do not use it in a parallel test. It does not see memory
// outside the Go heap, nor a collection that fills room which it already has.
package leaktest

import (
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

// An Option adjusts a [Check].
type Option func(*settings)

type settings struct {
	ignore       []string
	allowedBytes int64
	warmupCalls  int
	calls        int
	// noGraph stands in for a platform without heap graphs, in tests.
	noGraph bool
}

// Ignore accepts the growth of known suspects, as leakhunt's --ignore does. A pattern
// is a suspect's id, or its holder or allocating function with "*" for any text.
// Holders are known only on linux/amd64, so a portable test names the function.
func Ignore(patterns ...string) Option {
	return func(s *settings) { s.ignore = append(s.ignore, patterns...) }
}

// Allow accepts growth of the heap by up to this many bytes a call, on average.
func Allow(bytesPerCall int64) Option {
	return func(s *settings) { s.allowedBytes = max(bytesPerCall, 0) }
}

// Warmup makes this many calls before anything is measured: enough to fill a cache.
func Warmup(calls int) Option {
	return func(s *settings) { s.warmupCalls = calls }
}

// Calls measures about this many calls, however long they take, and as many again
// if they leak. Twice as many find a leak half the size.
func Calls(calls int) Option {
	return func(s *settings) { s.calls = calls }
}

// checking keeps two checks from counting each other's memory.
var checking sync.Mutex

// Check calls op over and over, on the calling goroutine, and fails the test if
// something is kept for each call. It finds 50 bytes a call, and less if op is
// quick. If op is too slow for that, it logs what it could have missed.
func Check(t testing.TB, op func(), options ...Option) {
	t.Helper()
	checking.Lock()
	defer checking.Unlock()
	// Until the end, or what only op refers to would be freed before the last count.
	defer runtime.KeepAlive(op)
	r := &runner{op: op}
	for _, option := range options {
		option(&r.settings)
	}
	rounds := r.screen()
	if !r.suspicious(rounds) {
		if caveat := r.caveat(rounds); caveat != "" {
			t.Log(caveat)
		}
		return
	}
	found, err := r.diagnose(t.TempDir(), lastGain(rounds, 2))
	switch {
	case err != nil:
		t.Errorf("leaktest: memory grows with each call, but it could not be examined: %v", err)
	case found.leaks():
		t.Error(found.report())
	}
}

// leaks reports whether the test should fail. The exact counts say whether anything grows. The
// analysis can accept that growth, as ignored or as levelling off.
func (l *diagnosis) leaks() bool {
	if !l.grew {
		return false
	}
	if l.graphErr == nil && l.result.Verdict == analyze.NoLeak {
		// If no suspect explains it, growth that goes on is still a leak, spread over many holders.
		return len(l.result.Suspects) == 0 && l.goesOn
	}
	// Profiles are samples, too rough to clear what the counts have shown.
	isAccused := func(s analyze.Suspect) bool { return !s.Ignored && s.Confidence != analyze.Low }
	if slices.ContainsFunc(l.result.Suspects, isAccused) {
		return true
	}
	ignoredBytes := plumbing.Of(l.result).IgnoredGrowthBytes
	return 2*ignoredBytes < l.gain.heapBytes || ignoredBytes == 0
}
