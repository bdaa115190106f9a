package recorder

import (
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/goheap/profiles"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// Sizes here are of anonymous memory: mapped files come and go, and get no one killed.
const (
	// A climb is followed in steps of a twentieth, so that the last reading has 95% of the peak.
	leastStepBytes, stepParts = 4 << 20, 20
	// A climb is notable from a tenth. That is enough to be what kills a process that was nearly full.
	leastNotableBytes, notableParts = 16 << 20, 10
	// A climb is large from a half. Under 64 MiB, healthy servers do that with one request or collection.
	leastLargeBytes, largeParts = 64 << 20, 2
	// A climb is fast if it would be large within fastTime. A slower one is for snapshots to show.
	fastTime = 30 * time.Second
	// A climb is over after stallTime without moving, and is polled closely for closeTime after each step.
	stallTime, closeTime = 3 * time.Second, 300 * time.Millisecond
	// A large rise that is lastingTime old may still be there when a snapshot comes.
	lastingTime = time.Second
	// Go collects at least every two minutes. What outlasts two collections has stayed.
	stayedTime = 5 * time.Minute
	// A death within deathTime of the last step is put down to the climb.
	deathTime = 2 * time.Second
	// The level is renewed, and rises are reviewed, every reviewEvery.
	reviewEvery = time.Second

	// A record takes up to recordCost to read. The next reading waits for so many times what the last one
	// cost: in calm, while a rise is waited out, and in a climb.
	recordCost                        = time.Microsecond
	calmRest, waitingRest, climbsRest = 1000, 200, 3
)

// Records are a process's allocation records. See [profiles.Records].
type Records interface {
	Read() ([]profiles.Counts, error)
	Stack(index int) snapshot.Stack
	Len() int
}

type sample struct {
	time                time.Time
	rssBytes, anonBytes int64
}

func (s sample) isStepAbove(earlier, scale sample) bool {
	return s.anonBytes-earlier.anonBytes >= share(scale.anonBytes, stepParts, leastStepBytes)
}

// A tracker finds rises in samples of RSS. It is told the time.
type tracker struct {
	log  *Log
	pid  int
	born time.Time
	// records is nil where there are none to read.
	records Records
	readAt  time.Time

	// level is the lowest sample since the last review outside a climb.
	last, level sample
	reviewedAt  time.Time
	// calm has the last two readings outside a climb. A climb is measured from the older, because one
	// large allocation is recorded before its pages are touched.
	calm [2]reading
	// climb is the rise that is still climbing, and open are the large ones that have not been seen to end.
	climb *rise
	open  []*rise
}

func share(bytes, parts, leastBytes int64) int64 { return max(bytes/parts, leastBytes) }

func (t *tracker) observe(s sample) {
	if s.rssBytes == 0 {
		return
	}
	if t.level.rssBytes == 0 || t.climb == nil && s.anonBytes < t.level.anonBytes {
		t.level = s
	}
	if t.climb == nil && s.isStepAbove(t.level, t.level) {
		t.climb = &rise{from: t.level, step: t.level, moved: s, before: t.calm[0], born: t.born, Rise: snapshot.Rise{
			PID: t.pid, Time: t.last.time.Round(0), Poll: s.time.Sub(t.last.time), FromBytes: t.level.rssBytes,
		}}
	}
	if t.last = s; t.climb != nil {
		t.follow(t.climb, s)
	}
	if s.time.Sub(t.reviewedAt) >= reviewEvery {
		t.review(s)
	}
}

func (t *tracker) isClimbingFast(now time.Time) bool {
	return t.climb != nil && now.Sub(t.climb.step.time) < closeTime
}

func (t *tracker) follow(r *rise, s sample) {
	if r.sawRSS(s); s.isStepAbove(r.moved, r.from) {
		r.moved = s
	}
	if s.isStepAbove(r.step, r.step) {
		r.step, r.unread = s, true
	}
	if !r.unread || !r.isNotable() || !t.mayRead(s.time, climbsRest) {
		return
	}
	r.unread = false
	r.climbed(t.read(s.time), t.records)
	if !r.isLarge() {
		return
	}
	if !slices.Contains(t.open, r) {
		t.open = append(t.open, r)
	}
	// It is saved each time it grows by a quarter, in case leakhunt is killed with the process.
	if t.log.Put(r.result()); r.Bytes() >= r.savedBytes+r.savedBytes/4 {
		r.savedBytes = r.Bytes()
		t.log.announce()
	}
}

func (t *tracker) mayRead(now time.Time, rest int) bool {
	return t.records == nil || now.Sub(t.readAt) >= time.Duration(rest*t.records.Len())*recordCost
}

// read returns no counts where there are none.
func (t *tracker) read(now time.Time) reading {
	if t.records == nil {
		return reading{time: now}
	}
	t.readAt = now
	counts, err := t.records.Read()
	if err != nil {
		return reading{time: now}
	}
	return reading{now, counts}
}

// review ends the climb and the rises that are over, and renews the level.
func (t *tracker) review(s sample) {
	t.reviewedAt = s.time
	if r := t.climb; r != nil && (r.hasStalled(s.time) || !r.isLarge() && r.isOrdinary(s.time)) {
		t.climb = nil
	}
	now := reading{time: s.time}
	if len(t.open) > 0 && t.mayRead(s.time, waitingRest) || t.climb == nil && t.mayRead(s.time, calmRest) {
		now = t.read(s.time)
	}
	t.open = slices.DeleteFunc(t.open, func(r *rise) bool { return t.settle(r, s, now) })
	if t.climb != nil {
		return
	}
	if t.level = s; now.counts != nil {
		if t.calm = [2]reading{t.calm[1], now}; t.calm[0].counts == nil {
			t.calm[0] = now
		}
	}
}

// settle brings an open rise up to date, and reports whether it needs no more attention.
func (t *tracker) settle(r *rise, s sample, now reading) bool {
	before := r.result()
	if r == t.climb && now.counts != nil {
		r.climbed(now, t.records)
	}
	isGone := r.isGone(s, now)
	if isGone {
		r.EndTime = s.time.Round(0)
	} else if r == t.climb && !r.looked && s.time.Sub(r.Time) >= lastingTime && !r.isUsual() {
		r.looked = true
		t.log.askLook(s.time)
	}
	if t.log.Put(r.result()); isGone || before.Heap != nil && before.Heap.Calmed != r.heap.Calmed {
		t.log.announce()
	}
	if isGone && r == t.climb {
		t.climb = nil
	}
	return isGone || r != t.climb && s.time.Sub(r.step.time) > stayedTime
}

// died blames the rise that the process was in, if any. The kernel may try to reclaim memory for a
// while before it kills, so an OOM kill may follow a stall, and then a last climb that explains little.
func (t *tracker) died(now time.Time, outOfMemory bool) {
	r := t.climb
	if outOfMemory && len(t.open) > 0 && (r == nil || !r.isLarge() && !r.isExplained()) {
		if latest := t.open[len(t.open)-1]; now.Sub(latest.step.time) < fastTime {
			r = latest
		}
	}
	t.climb, t.open = nil, nil
	defer t.log.announce()
	if r == nil {
		return
	}
	if outOfMemory && r.isNotable() || r.isLarge() && now.Sub(r.TopTime) < deathTime {
		r.Fatal, r.OutOfMemory, r.EndTime = true, outOfMemory, now.Round(0)
		r.PeakBytes = max(r.PeakBytes, t.last.rssBytes)
		t.log.Put(r.result())
	}
}
