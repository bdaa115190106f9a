package goroutines

import (
	"cmp"
	"maps"
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A Tally counts the goroutines that were started with one function.
type Tally struct {
	Function string
	Count    int64
	// Where says where most of them are, as "; most are at ...". It may be empty.
	Where string
}

// Census returns a snapshot's goroutines by function, most first.
func Census(s *snapshot.Snapshot) []Tally {
	counts, commonest := countByEntry(s.Goroutines), map[string]snapshot.GoroutineGroup{}
	for _, g := range s.Goroutines {
		if entry := names.Entry(g.Stack); g.Count > commonest[entry].Count {
			commonest[entry] = g
		}
	}
	var tallies []Tally
	for _, function := range slices.Sorted(maps.Keys(counts)) {
		g := Group{Commonest: commonest[function]}
		tallies = append(tallies, Tally{function, counts[function], g.whereBlocked(s.Target)})
	}
	slices.SortStableFunc(tallies, func(a, b Tally) int { return cmp.Compare(b.Count, a.Count) })
	return tallies
}

// Unnamed marks a candidate as leaked goroutines that are known only by the runtime's records of
// them in a heap profile, so that their function has no name.
func Unnamed(c *candidate.Candidate) {
	c.Facts.Goroutines, c.Indirect = &kinds.Goroutines{}, true
	c.Note("runtime.malg allocates one record for each goroutine, and their stacks come on top; /debug/pprof/goroutine names them")
}
