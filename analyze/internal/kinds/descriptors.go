package kinds

import (
	"math"

	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/base/units"
)

// Descriptors describes a rise in the number of open descriptors.
type Descriptors struct {
	Open trend.Series
	// Sort is "pipes", "sockets" or "files", if one of them makes up the rise.
	Sort string
	// Limit and PerSecond are zero if they are not known.
	Limit     int64
	PerSecond float64
}

// Describe writes a phrase such as "9 -> 2,750, and the new ones are pipes; the limit of 4,096 is about 13 s away".
func (d *Descriptors) Describe() string {
	text := Span(d.Open)
	if d.Sort != "" {
		text += ", and the new ones are " + d.Sort
	}
	switch left := d.Limit - d.Open.Last(); {
	case d.Limit == 0:
	case left <= 0:
		text += "; the limit of " + units.Count(d.Limit) + " is reached"
	case d.PerSecond > 0:
		text += "; the limit of " + units.Count(d.Limit) + " is about " + units.Duration(window.DurationOf(math.Ceil(float64(left)/d.PerSecond))) + " away"
	}
	return text
}

var descriptorAdvice = map[string]string{
	"pipes":   "Close both ends of each pipe, also after an error, and wait for each child process.",
	"sockets": "Close each connection and response body, also after an error, and give idle connections a timeout.",
	"files":   "Close each file when it is done with, also after an error.",
	"":        "Close each file, socket and pipe when it is done with, also after an error.",
}

// answer takes the kind of growth outside the heap: what a descriptor keeps is the kernel's.
func (d *Descriptors) answer() Answer {
	return certainly("descriptors", NativeGrowth, "open descriptors rose "+d.Describe(), descriptorAdvice[d.Sort]+" lsof -p PID lists those that are open.")
}
