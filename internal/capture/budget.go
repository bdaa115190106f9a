package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/await"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/read/proc"
)

// ownLimitBytes is leakhunt's own GOMEMLIMIT, as it was started.
var ownLimitBytes = sync.OnceValue(func() int64 { return debug.SetMemoryLimit(-1) })

// leakhunt's own GOGC is low, since it often runs inside its target's memory limit. On real servers, most of
// its heap is tables from the executable, which stay for the whole capture. Paced graphs have time to
// collect more often, and most often beside a large copy, which is the peak of a capture.
const quickGCPercent, pacedGCPercent, peakGCPercent = 50, 25, 10

func setGCPercent(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}

// A budget sets leakhunt's own memory limit to what is in use plus the estimate for one graph. Without
// it, garbage could grow as large as the tables that are kept from the executable.
type budget struct {
	bound      memoryBound
	inUseBytes int64
	graphBytes atomic.Int64
}

func newBudget(bound memoryBound) *budget {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return &budget{bound: bound, inUseBytes: int64(stats.Sys - stats.HeapIdle)}
}

func (b *budget) allow(graphBytes int64) {
	b.graphBytes.Store(graphBytes)
	b.apply()
}

func (b *budget) apply() {
	debug.SetMemoryLimit(min(b.bound.heapLimitBytes(), b.inUseBytes+b.graphBytes.Load()))
}

func (b *budget) lift() { debug.SetMemoryLimit(b.bound.heapLimitBytes()) }

// watch returns a context that ends with errNearBound if leakhunt comes near its bound. Meanwhile it
// leaves Go's heap only what the graph's arrays, which lie outside it, do not take.
func (b *budget) watch(ctx context.Context) (_ context.Context, stop func()) {
	if b.bound == 0 {
		return ctx, func() {}
	}
	return await.Trouble(ctx, boundPoll, func() error {
		if b.apply(); b.bound.isNear() {
			return errNearBound
		}
		return nil
	})
}

// MinMaxMemoryBytes is the lowest [Options.MaxMemoryBytes]. leakhunt's own code is up to 25 MiB of its
// RSS, and the tables of a large executable take 20 MiB before anything can be estimated.
const MinMaxMemoryBytes = 96 << 20

const (
	// The tables of an executable grow by about 1 MiB in boundPoll.
	boundPoll = 10 * time.Millisecond
	// boundMarginBytes is how far under its bound leakhunt gives up, since a step takes a moment to stop.
	boundMarginBytes = 16 << 20
)

var errNearBound = errors.New("leakhunt is near --max-memory")

// A memoryBound is the most RSS that leakhunt may have, in bytes. Zero is no bound.
type memoryBound int64

func (m memoryBound) String() string { return "--max-memory " + units.Bytes(int64(m)) }

func (m memoryBound) usableBytes() int64 { return int64(m) - boundMarginBytes }

func (m memoryBound) isNear() bool { return m != 0 && readOwnMemory().rssBytes > m.usableBytes() }

// roomBytes counts Go's idle heap as room, since it is used again or given back.
func (m memoryBound) roomBytes() int64 {
	if m == 0 {
		return math.MaxInt64
	}
	own := readOwnMemory()
	return max(0, m.usableBytes()-own.rssBytes+own.idleBytes)
}

// heapLimitBytes has the collector work harder before the bound is near.
func (m memoryBound) heapLimitBytes() int64 {
	if m == 0 {
		return ownLimitBytes()
	}
	own := readOwnMemory()
	outsideGoBytes := max(0, own.rssBytes-own.goBytes)
	return min(ownLimitBytes(), max(0, m.usableBytes()-boundMarginBytes/2-outsideGoBytes))
}

// checkBetweenGraphs fails once the snapshots that are kept have used up the bound.
func (m memoryBound) checkBetweenGraphs() error {
	if m == 0 {
		return nil
	}
	if debug.SetMemoryLimit(m.heapLimitBytes()); m.isNear() {
		debug.FreeOSMemory()
	}
	if m.isNear() {
		return fmt.Errorf("the snapshots so far leave no room under %s; raise it, or keep fewer", m)
	}
	return nil
}

// ownMemory is leakhunt's RSS, the part of it that Go's runtime holds, and the part of that which is idle.
type ownMemory struct{ rssBytes, goBytes, idleBytes int64 }

// readOwnMemory takes the runtime's figure for the RSS where there is no /proc.
func readOwnMemory() ownMemory {
	samples := []metrics.Sample{
		{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}, {Name: "/memory/classes/heap/free:bytes"},
	}
	metrics.Read(samples)
	total, released, free := samples[0].Value.Uint64(), samples[1].Value.Uint64(), samples[2].Value.Uint64()
	goBytes := int64(total - released)
	return ownMemory{rssBytes: cmp.Or(proc.OwnRSSBytes(), goBytes), goBytes: goBytes, idleBytes: int64(free)}
}
