package trace

import (
	"math/bits"
	"time"

	"github.com/leakhunt/leakhunt/internal/trace/perf"
)

// These bound what a trace costs the process. docs/safety.md states them.
const (
	// A hit costs its thread about 11 µs in a virtual machine, so all that three foci are
	// allowed in half a minute is a third of a percent of one core. The first focus gets
	// these hits, and each other a quarter as many.
	burstHits, hitsPerSecond = 5000, 20
	// A fault enters the kernel anyway, so a sample of it costs less than a hit.
	burstFaults, faultsPerSecond = 4000, 40
	// The longest capture is traced throughout, and a long watch for a twentieth of its time.
	burstSeconds, secondsPerSecond = 180, 0.05

	// totalCredit is shared among the threads. It is the most that one address can be
	// hit after leakhunt has been stopped.
	totalCredit, minCredit, maxCredit = 2048, 4, 128
	// rest follows a stretch that was cut off, so that a busy collection's hits are
	// spread over the whole capture.
	rest = perf.Time(500 * time.Millisecond)
)

// An allowance is an amount that grows back slowly once it has been used.
type allowance struct {
	left, burst, perSecond float64
	at                     perf.Time
	// spent is set from when nothing is left until a tenth has grown back, which makes
	// for a few stretches that are worth having instead of many that are not.
	spent bool
}

func newAllowance(burst, perSecond float64) allowance {
	return allowance{left: burst, burst: burst, perSecond: perSecond, at: perf.Now()}
}

func (a *allowance) spend(amount float64) { a.left -= amount }

func (a *allowance) isLeft(now perf.Time) bool {
	a.left, a.at = min(a.burst, a.left+a.perSecond*time.Duration(now-a.at).Seconds()), now
	a.spent = a.left <= 0 || a.spent && a.left < a.burst/10
	return !a.spent
}

func creditFor(threads int) int { return min(max(totalCredit/threads, minCredit), maxCredit) }

// bufferFor shares totalBytes of locked memory among the threads, in powers of two.
func bufferFor(threads, totalBytes, minBytes, maxBytes int) int {
	share := min(max(totalBytes/threads, minBytes), maxBytes)
	return 1 << (bits.Len(uint(share)) - 1)
}
