package candidate

import (
	"math"
	"time"

	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/base/units"
)

// Descriptors describes a rise in the number of open descriptors.
type Descriptors struct {
	// Sort is "pipes", "sockets" or "files", if one of them makes up the rise.
	Sort string
	// Limit and PerSecond are zero if they are not known.
	Limit     int64
	PerSecond float64
}

// timeToLimit returns how long it takes from a count to the limit, if that is known.
func (d *Descriptors) timeToLimit(open int64) (time.Duration, bool) {
	if d.Limit == 0 || d.PerSecond <= 0 {
		return 0, false
	}
	const longestSeconds = 10 * 365 * 24 * 3600 // so that a Duration cannot overflow
	return time.Duration(math.Ceil(min(float64(max(0, d.Limit-open))/d.PerSecond, longestSeconds))) * time.Second, true
}

// Describe writes a phrase such as "9 -> 2,750, and the new ones are pipes; the limit of 4,096 is about 13 s away".
func (d *Descriptors) Describe(open trend.Series) string {
	text := kinds.Span(open)
	if d.Sort != "" {
		text += ", and the new ones are " + d.Sort
	}
	switch left, known := d.timeToLimit(open.Last()); {
	case d.Limit > 0 && open.Last() >= d.Limit:
		text += "; the limit of " + units.Count(d.Limit) + " is reached"
	case known:
		text += "; the limit of " + units.Count(d.Limit) + " is about " + units.Duration(left) + " away"
	}
	return text
}
