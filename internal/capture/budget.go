package capture

import (
	"os"
	"runtime"
	"runtime/debug"
	"sync"
)

// ownLimitBytes is leakhunt's own GOMEMLIMIT, as it was started.
var ownLimitBytes = sync.OnceValue(func() int64 { return debug.SetMemoryLimit(-1) })

// collectSooner is for a process that reads Go heaps, often inside its target's memory limit.
// On real servers it takes 20 MiB off the peak. Less than this costs half as much time again.
var collectSooner = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
})

// A budget holds leakhunt's collector to what the guard allowed a graph. Left
// alone, it lets garbage grow as large as all that is kept from the executable.
type budget struct{ inUseBytes int64 }

func newBudget() budget {
	collectSooner()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return budget{inUseBytes: int64(stats.Sys - stats.HeapIdle)}
}

func (b budget) allow(graphBytes int64) {
	debug.SetMemoryLimit(min(ownLimitBytes(), b.inUseBytes+graphBytes))
}

func (budget) lift() { debug.SetMemoryLimit(ownLimitBytes()) }
