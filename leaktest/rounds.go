package leaktest

import (
	"fmt"
	"runtime"
	"slices"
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

	// leastDescriptors is more than a client keeps idle.
	leastDescriptors = 10

	// The rounds go on to enoughCalls, which find 50 bytes a call, and then for fineTime to fineCalls,
	// which find 2. A quick operation gets up to cheapCalls in cheapTime, for a leak in few of its calls.
	enoughCalls           = 2048
	fineCalls, fineTime   = 32 << 10, 2 * time.Second
	cheapCalls, cheapTime = 1 << 20, 200 * time.Millisecond
	// What has gained plainBytes gets only until fineCalls or cheapTime to level off, as a cache does. The
	// round in progress and diagnose can each double the time taken.
	plainBytes = 4 * leastBytes
	// After longestTime, no new round begins, even short of enoughCalls.
	longestTime = 5 * time.Second
	// Steady growth of this much in one round ends the rounds, so that a fast leak cannot exhaust memory.
	mostBytes, mostGoroutines = 32 << 20, 1000
	// Nor its descriptors, of which a process may have as few as 1,024.
	mostDescriptors = 128

	// shapeRounds is the fewest rounds that can tell a leak from one jump in size.
	shapeRounds = 3
	// grace is how long work that a call left behind may take to end.
	grace, gracePolls = 250 * time.Millisecond, 10
)

// A runner calls the operation, and counts what is live.
type runner struct {
	settings
	op func()
	// made counts the calls since the warm-up, and calling is the time that they took without the counts.
	made           int
	calling        time.Duration
	peakGoroutines int
	// descriptors adds up those that the calls have left open, also if a collection then closed them.
	descriptors, descriptorsAfterGC int
}

// A tally is what was live after some calls, or the difference between two such.
type tally struct {
	calls                   int
	heapBytes               int64
	goroutines, descriptors int
}

func (t tally) minus(earlier tally) tally {
	return tally{t.calls - earlier.calls, t.heapBytes - earlier.heapBytes, t.goroutines - earlier.goroutines, t.descriptors - earlier.descriptors}
}

func (r *runner) call(times int) {
	began := time.Now()
	for range times {
		r.op()
		r.peakGoroutines = max(r.peakGoroutines, runtime.NumGoroutine())
	}
	r.made += times
	r.calling += time.Since(began)
}

// count is exact. It collects twice, since pools and finalizers keep memory through one collection.
func (r *runner) count() tally {
	if !slices.Contains(r.ignore, descriptorsName) {
		r.descriptors += r.descriptorsLeft()
	}
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	goroutines := runtime.NumGoroutine()
	r.peakGoroutines = max(r.peakGoroutines, goroutines)
	r.descriptorsAfterGC = openDescriptors()
	return tally{r.made, int64(stats.HeapAlloc) - goroutineRecordBytes*int64(r.peakGoroutines), goroutines, r.descriptors}
}

// matters reports whether a gain is more than noise, and more than is allowed.
func (r *runner) matters(gain tally) bool {
	return gain.heapBytes >= leastBytes+r.allowedBytes*int64(gain.calls) || gain.goroutines >= leastGoroutines
}

// screen runs rounds that each double the number of calls. Slices and maps grow by
// doubling at most, so a leak gains in every such round, and a warm-up does not.
func (r *runner) screen() []tally {
	r.call(max(r.warmupCalls, 1))
	r.made, r.calling = 0, 0
	began := time.Now()
	const mostRounds = 64
	r.descriptorsAfterGC = openDescriptors()
	rounds := append(make([]tally, 0, mostRounds), r.count())
	for {
		r.call(max(r.made, 1))
		if rounds = append(rounds, r.count()); len(rounds) > shapeRounds && r.isEnough(rounds, time.Since(began)) {
			return rounds
		}
	}
}

func (r *runner) isEnough(rounds []tally, elapsed time.Duration) bool {
	gain := lastGain(rounds, 1)
	steadily := r.matters(gain) && r.matters(lastGain(rounds[:len(rounds)-1], 1))
	switch both := lastGain(rounds, 2); {
	case steadily && (gain.heapBytes >= mostBytes || gain.goroutines >= mostGoroutines),
		leaksDescriptors(rounds) && gain.descriptors >= mostDescriptors:
		return true
	case r.calls > 0:
		return r.made >= r.calls
	case r.made < enoughCalls:
		return elapsed >= longestTime
	case r.matters(both) && both.heapBytes >= plainBytes:
		return r.made >= fineCalls || r.calling >= cheapTime
	case r.made < fineCalls:
		return r.calling >= fineTime
	}
	return r.made >= cheapCalls || r.calling >= cheapTime
}

// levelsOff goes on doubling the calls while that is cheap, and reports whether a round gained nothing.
// A cache whose limit could not be read does so once it is full.
func (r *runner) levelsOff(gain tally) bool {
	for r.calls == 0 && gain.heapBytes < mostBytes && r.calling < fineTime && r.made <= cheapCalls {
		before := r.count()
		r.call(r.made)
		if gain = r.count().minus(before); !r.matters(gain) {
			return true
		}
	}
	return false
}

func lastGain(rounds []tally, n int) tally {
	return rounds[len(rounds)-1].minus(rounds[len(rounds)-1-n])
}

// suspicious reports whether the growth at the end of the rounds stays. It looks at the last two, because
// a slice or map grows in jumps, and one round can miss them.
func (r *runner) suspicious(rounds []tally) bool {
	return r.matters(lastGain(rounds, 2)) && r.matters(r.settledGain(rounds[len(rounds)-shapeRounds]))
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

// caveat says what a check that passed could have missed.
func (r *runner) caveat(rounds []tally) string {
	calls := int64(lastGain(rounds, 2).calls)
	floor := units.Bytes(leastBytes/calls+r.allowedBytes) + " a call"
	if leastBytes < 10*calls && r.allowedBytes == 0 {
		floor = fmt.Sprintf("%s in %s calls", units.Bytes(leastBytes), units.Count(calls))
	}
	return fmt.Sprintf("leaktest: passed after %s calls; a leak under %s would not show, and leaktest.Calls finds a smaller one",
		units.Count(int64(r.made)), floor)
}
