// Package leaktest fails a test if an operation keeps memory, goroutines or descriptors each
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
// "descriptors" accepts open descriptors.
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
// something is kept for each call. It finds 2 bytes a call, less if op is quick
// and more if it is slow. A pass logs what it could have missed.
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
	switch {
	case leaksDescriptors(rounds):
		t.Error(descriptorReport(lastGain(rounds, 2)))
		return
	case !r.suspicious(rounds):
		t.Log(r.caveat(rounds))
		return
	}
	found, err := r.diagnose(t.TempDir(), lastGain(rounds, 2))
	switch {
	case err != nil:
		t.Errorf("leaktest: memory grows with each call, but it could not be examined: %v", err)
	case found.leaks() && (!found.mayLevelOff() || !r.levelsOff(found.gain)):
		t.Error(found.report())
	default:
		t.Log(r.caveat(rounds) + found.excuses())
	}
}

// leaks reports whether the test should fail. The exact counts say whether anything grows. The
// analysis can accept that growth, as ignored or as levelling off.
func (l *diagnosis) leaks() bool {
	if !l.grew {
		return false
	}
	open := l.unexcused()
	switch {
	case slices.ContainsFunc(open, func(s analyze.Suspect) bool { return s.Confidence != analyze.Low }):
		return true
	case l.graphErr != nil:
	case len(l.result.Suspects) == 0:
		return l.goesOn // It is spread over many holders.
	default:
		return len(open) > 0 && l.goesOn && l.result.Verdict != analyze.NoLeak
	}
	// Profiles are samples, too rough to clear what the counts have shown.
	ignoredBytes := plumbing.Of(l.result).IgnoredGrowthBytes
	return 2*ignoredBytes < l.gain.heapBytes || ignoredBytes == 0
}

// unexcused leaves out the suspects that are ignored, or fill towards a limit that was read. The verdict
// cannot say that: it also weighs rates by the hour, which mean nothing in a loop.
func (l *diagnosis) unexcused() []analyze.Suspect {
	return slices.DeleteFunc(slices.Clone(l.result.Suspects), func(s analyze.Suspect) bool {
		return s.Ignored || s.Confidence == analyze.Low && s.Bound != nil && s.Bound.Bytes > 0
	})
}

// mayLevelOff reports whether more calls could clear the growth: it has slowed, or something removes.
func (l *diagnosis) mayLevelOff() bool {
	mayRemove := func(s analyze.Suspect) bool { return s.Removers == nil || len(s.Removers) > 0 }
	return l.gain.goroutines < leastGoroutines && (!l.goesOn || slices.ContainsFunc(l.unexcused(), mayRemove))
}
