package trace

import (
	"slices"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/trace/perf"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	// trialOffset is late in a page, so that it is seldom filled before the watchpoint is
	// set, and where no allocator of 16-byte units has a header.
	trialOffset = pageBytes - 16
	// A word that nobody has written for quietTime belongs to its last writer. One that is written
	// maxTrialHits times is part of a permanent scratch buffer.
	quietTime, maxTrialHits = perf.Time(250 * time.Millisecond), 100
	// These hits come on top of those of the watches.
	burstTrialHits, trialHitsPerSecond = 600, 5
	// Pages are credited to a caller other than the first to touch them only if a majority of the
	// latest maxVotes trials agree, and at least minVotes. In SQLite one trial in five ends on a
	// stale write.
	minVotes, maxVotes = 2, 15
)

// keepers finds out who keeps the pages that a call is the first to touch. Where a small
// leak pushes the top of the C heap up, the first to reach a new page is whoever has the
// most scratch memory. So a trial watches one word of such a page until it falls quiet:
// the last to write it is the one that has kept it.
type keepers struct {
	hits allowance
	// votes has the outcomes of the trials, by the first toucher's caller.
	votes map[string][]touch

	// session is the trial under way, if any. first is the fault that started
	// it, and last the latest write to the watched word.
	session     session
	first, last touch
	trialHits   int
}

func newKeepers() keepers {
	return keepers{hits: newAllowance(burstTrialHits, trialHitsPerSecond), votes: map[string][]touch{}}
}

// try starts a trial of a page that has just been touched, unless one is going on.
func (k *keepers) try(page uint64, first touch, now perf.Time, tids []int) {
	if k.session.isOpen() || !k.hits.isLeft(now) {
		return
	}
	k.first, k.last, k.trialHits = first, touch{time: now}, 0
	k.hits.spend(float64(len(tids))) // setting a watchpoint interrupts a thread too
	// If no debug register is free, the page stays with the first to touch it.
	_ = k.session.begin(tids, perf.Spec{
		Event: perf.Write, Address: page + trialOffset, Bytes: wordBytes, StackBytes: faultStackBytes, Credit: creditFor(len(tids)),
		BufferBytes: bufferFor(len(tids), faultBufferBytes/2, minFaultBufferBytes, maxFaultBufferBytes),
	})
}

// step follows the trial. It takes how to describe a sample, and how to name its caller.
func (k *keepers) step(now perf.Time, describe func(*perf.Sample) touch, callerOf func(touch) string) {
	if !k.session.isOpen() {
		return
	}
	b := k.session.fetch(now)
	k.hits.spend(b.cost)
	if k.trialHits += len(b.hits); len(b.hits) > 0 {
		k.last = describe(&b.hits[len(b.hits)-1].Sample)
	}
	switch {
	case b.cutOff || k.trialHits > maxTrialHits:
		k.session.end()
	case now-k.last.time < quietTime:
		k.session.renew()
	default:
		if k.trialHits == 0 {
			k.last = k.first
		}
		if len(k.last.stack) > 0 && !slices.ContainsFunc(k.last.stack, isFreeing) {
			caller := callerOf(k.first)
			k.votes[caller] = append(k.votes[caller][max(0, len(k.votes[caller])+1-maxVotes):], k.last)
		}
		k.session.end()
	}
}

// isFreeing recognises an allocator that writes its lists into what is given back.
func isFreeing(f *snapshot.Frame) bool {
	return f.Function == "free" || strings.HasPrefix(f.Function, "operator delete")
}

// of returns who keeps the pages of a touch: the one that most trials have shown.
func (k *keepers) of(t touch, callerOf func(touch) string) touch {
	own := callerOf(t)
	votes, counts := k.votes[own], map[string]int{}
	for _, vote := range votes {
		counts[callerOf(vote)]++
	}
	for _, vote := range votes {
		if caller := callerOf(vote); caller != own && counts[caller] >= minVotes && 2*counts[caller] > len(votes) {
			vote.pages = t.pages
			return vote
		}
	}
	return t
}
