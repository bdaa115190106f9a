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
	if json.Unmarshal(body, &vars) != nil || vars.MemStats.Sys <= 0 {
		return snapshot.Memory{}, errNoMemStats
	}
	stats := vars.MemStats
	return snapshot.Memory{
		HeapAllocBytes: stats.HeapAlloc, HeapSysBytes: stats.HeapSys, HeapReleasedBytes: stats.HeapReleased,
		StackBytes: stats.StackInuse, SysBytes: stats.Sys, TotalAllocBytes: stats.TotalAlloc,
	}, nil
}
