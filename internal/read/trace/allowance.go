package trace

import (
	"math/bits"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/trace/perf"
)

// These bound what a trace costs the process. docs/safety.md states them.
const (
	// A hit costs its thread about 11 µs in a virtual machine, so the hits that three
	// foci are allowed in half a minute take a third of a percent of one core. The first
	// focus gets these amounts, and each other a quarter of them.
	burstHits, hitsPerSecond = 5000, 20
	// A fault enters the kernel anyway, so a sample of it costs less than a hit.
	burstFaults, faultsPerSecond = 4000, 40
	// The longest capture is traced throughout, and a long watch for a twentieth of its time.
	burstSeconds, secondsPerSecond = 180, 0.05

	// A credit is how many hits a thread may take before the kernel switches its
	// event off, unless the credit is renewed. totalCredit is shared among the
	// threads. It is the most that one address can be hit after leakhunt has been stopped.
	totalCredit, minCredit, maxCredit = 2048, 4, 128
	// rest is the pause after a session that was cut off. It spreads a busy
	// collection's hits over the whole capture.
	rest = perf.Time(500 * time.Millisecond)
)

// An allowance is a token bucket: it holds up to burst, and refills at perSecond.
type allowance struct {
	left, burst, perSecond float64
	at                     perf.Time
	// spent is set from when nothing is left until a tenth has refilled. That gives a
	// few long sessions instead of many that are too short to be of use.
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
