package endpoint

import (
	"encoding/json"
	"errors"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

var errNoMemStats = errors.New("the reply has no memory statistics")

// parseExpvar reads only "memstats". The command line beside it, and whatever
// else the program publishes, is never decoded.
func parseExpvar(body []byte) (snapshot.Memory, error) {
	var vars struct {
		MemStats struct{ HeapAlloc, HeapSys, HeapReleased, StackInuse, Sys, TotalAlloc int64 }
	}
	err := json.Unmarshal(body, &vars)
	stats := vars.MemStats
	if err != nil || stats.Sys <= 0 || min(stats.HeapAlloc, stats.HeapSys, stats.HeapReleased, stats.StackInuse, stats.TotalAlloc) < 0 {
		return snapshot.Memory{}, errNoMemStats
	}
	return snapshot.Memory{
		HeapAllocBytes: stats.HeapAlloc, HeapSysBytes: stats.HeapSys, HeapReleasedBytes: stats.HeapReleased,
		StackBytes: stats.StackInuse, SysBytes: stats.Sys, TotalAllocBytes: stats.TotalAlloc,
	}, nil
}
