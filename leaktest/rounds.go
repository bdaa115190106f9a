package leaktest

import (
	"fmt"
	"runtime"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/units"
)

const (
	// A healthy process moves by a few KiB between two counts: new threads, timers
	// and the runtime's caches. These are the least gains that the analyser judges.
	leastBytes, leastGoroutines = 32 << 10, 10
	// goroutineRecordBytes allows for the struct that the runtime keeps on the heap for each goroutine.
	// It is reused but never freed, so count subtracts it.
	goroutineRecordBytes = 640

	// Check promises to find a leak of promisedBytes a call. With enoughCalls, such a leak gains more
	// than leastBytes in the last round.
	promisedBytes, enoughCalls = 50, 2048
	// If nothing grows, the rounds go on until cheapCalls or cheapTime, since more calls find smaller leaks.
	cheapCalls, cheapTime = 32 << 10, 100 * time.Millisecond
	// If something grows, it gets until fillingCalls or fillingTime to level off, as a cache does. The
	// round in progress and diagnose can each double the time taken.
	fillingCalls, fillingTime = 32 << 10, 200 * time.Millisecond
	// After longestTime, no new round begins, even short of enoughCalls.
	longestTime = 5 * time.Second
	// Steady growth of this much in one round ends the rounds, so that a fast leak cannot exhaust memory.
	mostBytes, mostGoroutines = 32 << 20, 1000

	// shapeRounds is the fewest rounds that can tell a leak from one jump in size.
	shapeRounds = 3
	// grace is how long work that a call left behind may take to end.
	grace, gracePolls = 250 * time.Millisecond, 10
)

// A runner calls the operation, and counts what is live.
type runner struct {
	settings
	op func()
	// made counts the calls since the warm-up.
	made           int
	peakGoroutines int
}

// A tally is what was live after some calls, or the difference between two such.
type tally struct {
	calls      int
	heapBytes  int64
	goroutines int
}

func (t tally) minus(earlier tally) tally {
	return tally{t.calls - earlier.calls, t.heapBytes - earlier.heapBytes, t.goroutines - earlier.goroutines}
}

func (r *runner) call(times int) {
	for range times {
		r.op()
		r.peakGoroutines = max(r.peakGoroutines, runtime.NumGoroutine())
	}
	r.made += times
}

// count is exact. It collects twice, since pools and finalizers keep memory through one collection.
func (r *runner) count() tally {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	goroutines := runtime.NumGoroutine()
	r.peakGoroutines = max(r.peakGoroutines, goroutines)
	return tally{r.made, int64(stats.HeapAlloc) - goroutineRecordBytes*int64(r.peakGoroutines), goroutines}
}

// matters reports whether a gain is more than noise, and more than is allowed.
func (r *runner) matters(gain tally) bool {
	return gain.heapBytes >= leastBytes+r.allowedBytes*int64(gain.calls) || gain.goroutines >= leastGoroutines
}

// screen runs rounds that each double the number of calls. Slices and maps grow by
// doubling at most, so a leak gains in every such round, and a warm-up does not.
func (r *runner) screen() []tally {
	r.call(max(r.warmupCalls, 1))
	r.made = 0
	began := time.Now()
	const mostRounds = 64
	rounds := append(make([]tally, 0, mostRounds), r.count())
	for {
		r.call(max(r.made, 1))
		if rounds = append(rounds, r.count()); len(rounds) > shapeRounds && r.isEnough(rounds, time.Since(began)) {
			return rounds
		}
	}
}

func (r *runner) isEnough(rounds []tally, elapsed time.Duration) bool {
	gain, grows := lastGain(rounds, 1), r.grows(rounds)
	steadily := r.matters(gain) && r.matters(lastGain(rounds[:len(rounds)-1], 1))
	switch {
	case steadily && (gain.heapBytes >= mostBytes || gain.goroutines >= mostGoroutines):
		return true
	case r.calls > 0:
		return r.made >= r.calls
	case r.made < enoughCalls:
		return elapsed >= longestTime
	case grows:
		return r.made >= fillingCalls || elapsed >= fillingTime
	}
	return r.made >= cheapCalls || elapsed >= cheapTime
}

func lastGain(rounds []tally, n int) tally {
	return rounds[len(rounds)-1].minus(rounds[len(rounds)-1-n])
}

// grows looks at the last two rounds, because a slice or map grows in jumps, and one round can miss them.
func (r *runner) grows(rounds []tally) bool { return r.matters(lastGain(rounds, 2)) }

// suspicious reports whether the growth at the end of the rounds stays.
func (r *runner) suspicious(rounds []tally) bool {
	return r.grows(rounds) && r.matters(r.settledGain(rounds[len(rounds)-shapeRounds]))
}

// settledGain returns the gain since a tally, once goroutines, timers and finalizers
// have had time to finish. It waits longer for as long as the gain keeps falling.
func (r *runner) settledGain(since tally) tally {
	gain := r.count().minus(since)
	for left := gracePolls; left > 0 && r.matters(gain); left-- {
		time.Sleep(grace / gracePolls)
		before := gain
		gain = r.count().minus(since)
		fall := before.minus(gain)
		if fall.heapBytes >= leastBytes || fall.goroutines >= leastGoroutines {
			left = gracePolls
		}
	}
	return gain
}

// caveat says what a check that passed could have missed, if that is more than promised.
func (r *runner) caveat(rounds []tally) string {
	floorBytes := leastBytes / int64(lastGain(rounds, 2).calls)
	if floorBytes <= promisedBytes {
		return ""
	}
	return fmt.Sprintf("leaktest: in %s calls, a leak under %s a call would not show; leaktest.Calls(%d) finds %d B",
		units.Count(int64(r.made)), units.Bytes(floorBytes), enoughCalls, promisedBytes)
}
