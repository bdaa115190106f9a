package recorder

import (
	"cmp"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/goheap/profiles"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	// mostSites leaves the analyser enough to join the stacks that differ only inside a library.
	mostSites = 16
	// A process has no usual load until it is leastAge old.
	leastAge = 2 * time.Second
	// A rise is gone when under a third of it is left. What grows by appending leaves half as garbage.
	goneParts = 3
	// Its stacks have calmed when they allocate at under a tenth of their rate in the climb.
	calmParts = 10
)

// A reading has the counts of each stack, or none.
type reading struct {
	time   time.Time
	counts []profiles.Counts
}

// of returns zeros for a stack that had not allocated yet.
func (r reading) of(stack int) profiles.Counts {
	if stack < len(r.counts) {
		return r.counts[stack]
	}
	return profiles.Counts{}
}

// A gain is what one stack added to a rise.
type gain struct {
	stack int
	bytes int64
}

// A rise is a [snapshot.Rise] that is being recorded.
type rise struct {
	snapshot.Rise
	heap snapshot.HeapRise
	born time.Time
	// from is the level before it, and step the sample at its latest step. Steps grow with RSS, so moved
	// is the latest sample that rose by as much as the first step.
	from, step, moved sample
	// unread is set if the records have not been read since that step.
	unread     bool
	savedBytes int64
	// looked is set once a snapshot of it has been asked for.
	looked bool

	// before is the reading that gains are measured from, and gains are those at the top, largest first.
	before reading
	gains  []gain
	stacks map[int]snapshot.Stack
	// allocated is what those stacks had allocated beyond the usual, as of the top and of the latest review.
	atTop, atReview allocated
}

type allocated struct {
	time  time.Time
	bytes int64
}

func (r *rise) isNotable() bool {
	return r.Bytes() >= share(r.from.anonBytes, notableParts, leastNotableBytes)
}

func (r *rise) largeBytes() int64 { return share(r.from.anonBytes, largeParts, leastLargeBytes) }

func (r *rise) isLarge() bool { return r.Bytes() >= r.largeBytes() }

// isExplained reports whether the stacks that were blamed account for it.
func (r *rise) isExplained() bool { return r.heap.UnusualBytes > r.Bytes()/goneParts }

// isUsual reports whether the heap only fills up under its usual load.
func (r *rise) isUsual() bool { return r.heap.UnusualBytes < r.heap.TotalBytes/4 }

// hasStalled reports whether the climb is over. RSS also stands while a request fills what a collection has freed.
func (r *rise) hasStalled(now time.Time) bool {
	return now.Sub(r.moved.time) > stallTime && now.Sub(r.TopTime) > stallTime
}

// isOrdinary reports whether a climb is slow or usual, so that a spike on top of it should count from its own start.
func (r *rise) isOrdinary(now time.Time) bool {
	isSlow := float64(r.Bytes())/now.Sub(r.Time).Seconds() < float64(r.largeBytes())/fastTime.Seconds()
	return isSlow || r.isUsual() && now.Sub(r.step.time) > closeTime
}

func (r *rise) result() snapshot.Rise {
	result := r.Rise
	if result.TopTime = cmp.Or(r.TopTime, r.step.time.Round(0)); r.stacks != nil {
		result.Heap = new(r.heap)
	}
	return result
}

// unusualBytes is what a stack has allocated since the reading before the rise, beyond its average until then.
func (r *rise) unusualBytes(stack int, now reading) int64 {
	before := r.before.of(stack).AllocatedBytes
	usual := float64(before) * now.time.Sub(r.before.time).Seconds() / max(r.before.time.Sub(r.born), leastAge).Seconds()
	return now.of(stack).AllocatedBytes - before - int64(usual)
}

// blame returns a stack's part in the rise. One that allocates at under twice its usual rate only looks
// large because a collection is late, unless its objects now last, as when requests pile up.
func (r *rise) blame(stack int, now reading) int64 {
	const lastingParts = 5 // what a profile shows is two collections old, so it has a quarter of what doubles at each
	counts, before := now.of(stack), r.before.of(stack)
	bytes := counts.InUseBytes - before.InUseBytes
	if counts.SurvivedBytes-before.SurvivedBytes > bytes/lastingParts {
		return bytes
	}
	if unusual := r.unusualBytes(stack, now); 2*unusual > counts.AllocatedBytes-before.AllocatedBytes {
		return min(bytes, unusual)
	}
	return 0
}

// sawRSS raises the peak. RSS goes on rising after a spike's top, since the collector now waits for twice
// as much of the usual garbage, and that does not count.
func (r *rise) sawRSS(s sample) {
	if !r.isExplained() || r.isUntouched() || s.time.Sub(r.TopTime) < reviewEvery {
		r.PeakBytes = max(r.PeakBytes, r.FromBytes+s.anonBytes-r.from.anonBytes)
	}
}

// climbed takes a reading in the climb, and keeps it if it shows more than any before.
func (r *rise) climbed(now reading, records Records) {
	if now.counts == nil {
		if r.stacks == nil {
			r.TopTime = r.step.time.Round(0)
		}
		return
	}
	if r.before.counts == nil {
		r.before = now // the records were found in mid-climb
	}
	var gains []gain
	var totalBytes, unusualBytes int64
	for stack, counts := range now.counts {
		totalBytes += counts.InUseBytes - r.before.of(stack).InUseBytes
		if bytes := r.blame(stack, now); bytes > 0 {
			gains, unusualBytes = append(gains, gain{stack, bytes}), unusualBytes+bytes
		}
	}
	r.heap.TotalBytes = max(r.heap.TotalBytes, totalBytes)
	if !r.isExplained() || r.isUntouched() {
		r.TopTime = r.step.time.Round(0)
	}
	if r.stacks == nil {
		r.stacks = map[int]snapshot.Stack{}
	}
	if r.isNewTop(unusualBytes, now.time) {
		r.keep(gains, unusualBytes, now, records)
	}
}

// isNewTop reports whether the climb has gone on, and has not only drifted up by a few samples.
func (r *rise) isNewTop(unusualBytes int64, now time.Time) bool {
	const noiseParts, sureParts = 50, 4
	gained := unusualBytes - r.heap.UnusualBytes
	isFast := float64(gained)/now.Sub(r.atTop.time).Seconds() > r.climbRate()/calmParts
	return gained > r.heap.UnusualBytes/sureParts || gained > r.heap.UnusualBytes/noiseParts && isFast
}

// climbRate is in bytes a second.
func (r *rise) climbRate() float64 {
	return float64(max(r.atTop.bytes, r.heap.UnusualBytes)) / max(r.atTop.time.Sub(r.Time), climbingPoll).Seconds()
}

// isUntouched reports whether RSS is still catching up with what was allocated at once.
func (r *rise) isUntouched() bool { return r.Bytes() < r.heap.UnusualBytes }

// keep makes a reading the top, unless the process ends before its stacks are read.
func (r *rise) keep(gains []gain, unusualBytes int64, now reading, records Records) {
	slices.SortFunc(gains, func(a, b gain) int { return cmp.Compare(b.bytes, a.bytes) })
	var sites []snapshot.Site
	for _, g := range gains[:min(len(gains), mostSites)] {
		if r.stacks[g.stack] == nil {
			r.stacks[g.stack] = records.Stack(g.stack)
		}
		if r.stacks[g.stack] == nil {
			return
		}
		sites = append(sites, snapshot.Site{Stack: r.stacks[g.stack], Bytes: g.bytes})
	}
	r.TopTime = now.time.Round(0)
	r.gains, r.heap.Sites, r.heap.UnusualBytes, r.heap.Calmed = gains, sites, unusualBytes, false
	_, allocatedBytes := r.measure(now)
	r.atTop = allocated{now.time, allocatedBytes}
	r.atReview = r.atTop
}

// measure returns what the rise's stacks have in use and have allocated, and notes that.
func (r *rise) measure(now reading) (inUseBytes, allocatedBytes int64) {
	var survivedBytes int64
	for _, g := range r.gains {
		counts, before := now.of(g.stack), r.before.of(g.stack)
		inUseBytes += min(counts.InUseBytes-before.InUseBytes, g.bytes)
		survivedBytes += min(counts.SurvivedBytes-before.SurvivedBytes, g.bytes)
		allocatedBytes += r.unusualBytes(g.stack, now)
	}
	r.heap.SurvivedBytes, r.heap.AllocatedBytes = max(r.heap.SurvivedBytes, survivedBytes), max(0, allocatedBytes)
	return inUseBytes, allocatedBytes
}

// isGone reports whether the memory was given back or collected. Garbage under a load that goes on is not gone.
func (r *rise) isGone(s sample, now reading) bool {
	isCollected := false
	if now.counts != nil && len(r.gains) > 0 && now.time.Sub(r.atReview.time) >= reviewEvery/2 {
		inUseBytes, allocatedBytes := r.measure(now)
		lately := float64(allocatedBytes-r.atReview.bytes) / now.time.Sub(r.atReview.time).Seconds()
		r.heap.Calmed, r.atReview = lately < r.climbRate()/calmParts, allocated{now.time, allocatedBytes}
		isCollected = r.isExplained() && r.heap.Calmed && inUseBytes < r.heap.UnusualBytes/goneParts
	}
	return isCollected || s.anonBytes-r.from.anonBytes < r.Bytes()/goneParts
}
