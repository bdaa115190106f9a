package capture

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"github.com/leakhunt/leakhunt/profile"
)

var errNoMemStats = errors.New("the reply has no memory statistics")

// parseExpvar reads only "memstats". The command line beside it, and whatever
// else the program publishes, is never decoded.
func parseExpvar(body []byte) (profile.Memory, error) {
	var vars struct {
		MemStats struct{ HeapAlloc, HeapSys, HeapReleased, StackInuse, Sys, TotalAlloc int64 }
	}
	if json.Unmarshal(body, &vars) != nil || vars.MemStats.Sys <= 0 {
		return profile.Memory{}, errNoMemStats
	}
	stats := vars.MemStats
	return profile.Memory{
		HeapAllocBytes: stats.HeapAlloc, HeapSysBytes: stats.HeapSys, HeapReleasedBytes: stats.HeapReleased,
		StackBytes: stats.StackInuse, SysBytes: stats.Sys, TotalAllocBytes: stats.TotalAlloc,
	}, nil
}

// parseHeapTrailer reads the lines such as "# Sys = 123" that end a text heap
// profile.
func parseHeapTrailer(body []byte) (profile.Memory, error) {
	var m profile.Memory
	fields := map[string]*int64{
		"HeapAlloc": &m.HeapAllocBytes, "HeapSys": &m.HeapSysBytes, "HeapReleased": &m.HeapReleasedBytes,
		"Stack": &m.StackBytes, "Sys": &m.SysBytes, "TotalAlloc": &m.TotalAllocBytes,
	}
	_, trailer, _ := bytes.Cut(body, []byte("# runtime.MemStats"))
	for line := range strings.Lines(string(trailer)) {
		words := strings.Fields(line)
		if len(words) < 4 || fields[words[1]] == nil {
			continue
		}
		if n, err := strconv.ParseInt(words[3], 10, 64); err == nil {
			*fields[words[1]] = n
		}
	}
	if m.SysBytes <= 0 || m.StackBytes <= 0 { // Stack comes last of these
		return profile.Memory{}, errNoMemStats
	}
	return m, nil
}
