package snapfile

import (
	"fmt"
	"slices"
	"strings"

	pprof "github.com/google/pprof/profile"

	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile/internal/bounds"
)

// columns says which of a sample's values is which. A missing one is -1.
type columns struct {
	bytes, objects, allocatedBytes, samples, goroutines int
	leaked                                              bool
	unitBytes                                           int64
}

var unitBytes = map[string]int64{
	"": 1, "b": 1, "byte": 1, "bytes": 1,
	"kb": 1 << 10, "kilobytes": 1 << 10, "mb": 1 << 20, "megabytes": 1 << 20,
}

const (
	columnSamples = "inuse_samples"
	columnLeaked  = "goroutineleak"
)

// columnsOf selects by name: Go's come first, then those of C++ and Node, then
// those of Java and .NET agents.
func columnsOf(types []*pprof.ValueType) (columns, error) {
	names := make([]string, len(types))
	for i, t := range types {
		// No known name is near this long.
		names[i] = strings.ReplaceAll(strings.ToLower(t.Type[:min(len(t.Type), 40)]), "-", "_")
	}
	find := func(wanted ...string) int {
		for _, name := range wanted {
			if i := slices.Index(names, name); i >= 0 {
				return i
			}
		}
		return -1
	}
	c := columns{
		bytes:          find("inuse_space", "space", "inuse_bytes", "inuse_size", "heap_live_size", "heap_space", "live_space", "live_bytes"),
		objects:        find("inuse_objects", "objects", "heap_live_samples", "live_objects"),
		allocatedBytes: find("alloc_space"),
		samples:        find(columnSamples),
		goroutines:     -1,
	}
	switch {
	case c.bytes >= 0:
		unit := types[c.bytes].Unit
		if c.unitBytes = unitBytes[strings.ToLower(unit)]; c.unitBytes == 0 {
			return c, fmt.Errorf("the profile measures memory in %.40q, an unknown unit; export it in bytes", unit)
		}
		return c, nil
	case find("cpu", "cpu_time", "cpu_samples") >= 0:
		return c, bounds.WrongProfile("a CPU profile")
	case find("contentions", "delay") >= 0:
		return c, bounds.WrongProfile("a block or mutex (contention) profile")
	case find("alloc_space", "alloc_size", "alloc_objects", "alloc_in_new_tlab_bytes", "alloc_outside_tlab_bytes", "allocations") >= 0:
		return c, bounds.WrongProfile("an allocation profile (it lacks what is still in use)")
	}
	if c.goroutines = find("goroutine", "goroutines", columnLeaked); c.goroutines < 0 {
		return c, bounds.WrongProfile(fmt.Sprintf("a %.80q profile", strings.Join(names[:min(len(names), 4)], ", ")))
	}
	c.leaked = names[c.goroutines] == columnLeaked
	return c, nil
}

// inBytes saturates, so that the builder sees an impossible value as such.
func (c *columns) inBytes(value int64) int64 {
	bound := 2 * bounds.MaxTotal / c.unitBytes
	return max(-bound, min(value, bound)) * c.unitBytes
}
