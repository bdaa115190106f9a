package members

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/internal/graph/contents"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	// A member may have a birth, a last use and a deadline, and seldom more that matter.
	mostColumns = 4
	// mostSteps shows a burst, and keeps any one time from being saved.
	mostSteps = 64
)

// A column is the times at one field of the members.
type column struct {
	field    string
	seconds  []int64
	ownClock bool
	// depth is that of its deepest time.
	depth int
}

func (s *sample) addTime(part contents.Part, seconds int64) {
	// An entry whose key or value is a constant may show as the other alone.
	field := strings.TrimPrefix(strings.TrimPrefix(part.Field(), "value."), "key.")
	i := slices.IndexFunc(s.columns, func(c *column) bool { return c.field == field })
	if i < 0 {
		i, s.columns = len(s.columns), append(s.columns, &column{field: field, ownClock: true})
	}
	c := s.columns[i]
	c.seconds, c.ownClock, c.depth = append(c.seconds, seconds), c.ownClock && part.OwnClock, max(c.depth, part.Depth)
}

// dated returns the times that three members in four have. A number is one by chance once in sixty at most.
func (s *sample) dated() []*column {
	columns := slices.DeleteFunc(slices.Clone(s.columns), func(c *column) bool { return 4*len(c.seconds) < 3*s.members })
	return columns[:min(len(columns), mostColumns)]
}

// datesDepth returns how deep a member must be read for those times, or zero if there are none.
func (s *sample) datesDepth() (depth int) {
	for _, c := range s.dated() {
		depth = max(depth, c.depth, 1)
	}
	return depth
}

// Count reduces Unix times, of which each stands for scale members, to counts by step.
func Count(seconds []int64, scale float64) snapshot.Dates {
	first, last, step := slices.Min(seconds), slices.Max(seconds), int64(1)
	for last/step-first/step >= mostSteps {
		step *= 2
	}
	counts := make([]int64, last/step-first/step+1)
	for _, at := range seconds {
		counts[at/step-first/step]++
	}
	// Rounding the running sum keeps the total right.
	var sampled, scaled int64
	for i, count := range counts {
		sampled += count
		counts[i] = int64(math.Round(float64(sampled)*scale)) - scaled
		scaled += counts[i]
	}
	return snapshot.Dates{From: time.Unix(first/step*step, 0).UTC(), Step: time.Duration(step) * time.Second, Members: counts}
}
