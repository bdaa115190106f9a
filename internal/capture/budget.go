package capture

import (
	"runtime"
	"runtime/debug"
	"sync"
)

// ownLimitBytes is leakhunt's own GOMEMLIMIT, as it was started.
var ownLimitBytes = sync.OnceValue(func() int64 { return debug.SetMemoryLimit(-1) })

// A budget holds leakhunt's collector to what the guard allowed a graph. Left
// alone, it lets garbage grow as large as all that is kept from the executable.
type budget struct{ inUseBytes int64 }

func newBudget() budget {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return budget{inUseBytes: int64(stats.Sys - stats.HeapIdle)}
}

func (b budget) allow(graphBytes int64) {
	debug.SetMemoryLimit(min(ownLimitBytes(), b.inUseBytes+graphBytes))
}

func (budget) lift() { debug.SetMemoryLimit(ownLimitBytes()) }
