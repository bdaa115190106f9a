package capture

import (
	"os"
	"runtime"
	"runtime/debug"
	"sync"
)

// ownLimitBytes is leakhunt's own GOMEMLIMIT, as it was started.
var ownLimitBytes = sync.OnceValue(func() int64 { return debug.SetMemoryLimit(-1) })

// collectSooner lowers leakhunt's own GOGC, since it often runs inside its target's memory limit. On
// real servers, most of its heap is tables from the executable, which stay for the whole capture.
var collectSooner = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(25)
	}
})

// A budget sets leakhunt's own memory limit to what is in use plus the estimate for one graph. Without
// it, garbage could grow as large as the tables that are kept from the executable.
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
