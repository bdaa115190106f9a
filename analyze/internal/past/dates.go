package past

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/restart"
)

// Gathered is how many of today's members had arrived by each time.
type Gathered struct {
	// From is "members" for times in them, or "goroutines" for how long those have waited.
	From   string     `json:"from"`
	Series []Arrivals `json:"series"`
}

// Arrivals counts the members that had arrived by a time.
type Arrivals struct {
	Time    time.Time `json:"time"`
	Members int64     `json:"members"`
}

// One look cannot tell a birth from a last use, or from a deadline that has passed. The name may.
var (
	useWords = symbol.NewVocabulary(`last latest seen access accessed atime use used update updated modified mtime touch touched
		active activity idle heartbeat ping refresh refreshed renewed checked changed`)
	deadlineWords = symbol.NewVocabulary("deadline expire expired expiry expiration exp ttl until due timeout next")
)

// startUp is how long a small program takes to load. A capture that begins by then has seen it all.
const startUp = 15 * time.Second

// Members that expire within nearDeadline, or within as long again as the process has run, are a day's load and no pile.
const nearDeadline = 24 * time.Hour

// dating is what the times in a row's members mean.
type dating struct {
	// births is nil if no time is one.
	births *timeline
	// loaded is set if the members are from the process's start or before it, and turnsOver if the older
	// ones were replaced or used between two snapshots.
	loaded, turnsOver bool
	// expires is set if the members have deadlines that are still ahead, and near.
	expires bool
}

// A timeline is a row's counts by time, with the moment at which they were taken.
type timeline struct {
	snapshot.Dates
	now time.Time
}

func datingOf(w *window.Window, history []*snapshot.FieldUsage) (d dating) {
	row, now, start := history[len(history)-1], w.Last().Time, w.Target.StartTime
	if row.Past == nil || now.IsZero() {
		return d
	}
	const nearlyAll = 0.9
	for _, dates := range row.Past.Dates {
		t := timeline{dates, now}
		switch {
		case t.total() == 0:
		case t.hasMoved(history):
			d.turnsOver = true
		case t.shareBy(now.Add(t.Step+restart.StartTimeSlack)) < nearlyAll:
			d.expires = d.expires || t.shareBy(now) <= 1-nearlyAll && t.shareBy(now.Add(max(nearDeadline, w.Age())+t.Step)) >= nearlyAll
		case deadlineWords.In(t.Field), useWords.In(t.Field), start.IsZero() && !t.OwnClock:
		case !t.OwnClock && t.shareBy(start.Add(-restart.StartTimeSlack)) > 1-nearlyAll:
			d.loaded = d.loaded || t.shareBy(start.Add(t.Step)) >= nearlyAll
		case d.births == nil || t.From.Before(d.births.From):
			d.births = &t
		}
	}
	if d.births != nil {
		// An old server may have taken minutes to load.
		loadedBy := start.Add(max(startUp, min(window.WarmUp, w.Age()/10)))
		d.loaded = !start.IsZero() && d.births.shareBy(loadedBy) >= nearlyAll
	}
	return d
}

func (t timeline) total() int64 { return lists.Sum(t.Members, func(n int64) int64 { return n }) }

// end returns when a step ends.
func (t timeline) end(step int) time.Time { return t.From.Add(time.Duration(step+1) * t.Step) }

// countBy counts the members of the steps that have ended by a time.
func (t timeline) countBy(at time.Time) (members int64) {
	for i, count := range t.Members {
		if !t.end(i).After(at) {
			members += count
		}
	}
	return members
}

func (t timeline) shareBy(at time.Time) float64 { return float64(t.countBy(at)) / float64(t.total()) }

// hasMoved reports whether the older half of the members that the first snapshot dated has lost a third,
// which is four standard errors of the two samples.
func (t timeline) hasMoved(history []*snapshot.FieldUsage) bool {
	for _, row := range history {
		if row.Past == nil {
			continue
		}
		if i := slices.IndexFunc(row.Past.Dates, func(d snapshot.Dates) bool { return d.Field == t.Field }); i >= 0 {
			before, step := timeline{Dates: row.Past.Dates[i]}, 0
			for step < len(before.Members) && 2*before.countBy(before.end(step)) < before.total() {
				step++
			}
			edge := before.end(step)
			return 3*t.countBy(edge.Add(t.Step-1)) < 2*before.countBy(edge)
		}
	}
	return false
}

// span is the time from the first member's arrival to the last one's, and age that to now.
func (t timeline) span() time.Duration { return min(time.Duration(len(t.Members)-1)*t.Step, t.age()) }
func (t timeline) age() time.Duration  { return max(t.now.Sub(t.From.Add(t.Step/2)), 0) }

// goesOn reports whether the later half of the time since the first arrival brought a third of the members.
// A cache fills ever more slowly.
func (t timeline) goesOn() bool { return 3*t.countBy(t.now.Add(-t.age()/2)) <= 2*t.total() }

// isArriving reports whether that has lasted up to now.
func (t timeline) isArriving() bool { return t.goesOn() && t.age()-t.span() <= 2*t.Step }

// keepsOld reports whether a quarter of the members are from the earlier half of the process's life, if that
// is known. Few are where members are replaced.
func (t timeline) keepsOld(life time.Duration) bool {
	return life > 0 && t.shareBy(t.now.Add(-life/2)) >= 0.25
}

// series starts at zero and ends now. It leaves out the points within a level stretch.
func (t timeline) series() []Arrivals {
	series, sum := []Arrivals{{t.From, 0}}, int64(0)
	for i, count := range t.Members {
		sum += count
		if isLevel := count == 0 && i+1 < len(t.Members) && t.Members[i+1] == 0; !isLevel && t.end(i).Before(t.now) {
			series = append(series, Arrivals{t.end(i), sum})
		}
	}
	return append(series, Arrivals{t.now.UTC(), sum})
}

// manner says how the members came: evenly, in bursts, or neither.
func (t timeline) manner() string {
	// With 250 members sampled over 64 steps, chance leaves three steps in a row empty once in 2,000.
	const leastGap, mostBursts = 3, 12
	bursts, gap, busy := 0, leastGap, 0
	for _, count := range t.Members {
		if count == 0 {
			gap++
			continue
		}
		if gap >= leastGap {
			bursts++
		}
		gap, busy = 0, busy+1
	}
	half := t.shareBy(t.From.Add(t.span()/2 + t.Step))
	switch {
	case bursts == 1 && 4*t.span() < t.age():
		return " in one burst"
	case bursts > 1 && bursts <= mostBursts && 2*busy <= len(t.Members):
		return fmt.Sprintf(" in %d bursts", bursts)
	case bursts == 1 && half > 0.4 && half < 0.6:
		return " evenly"
	}
	return ""
}

// describe writes a sentence such as "they came in 6 bursts, from 3 h ago until 20 min ago, by the time in their field built".
func (t timeline) describe(isGoroutines bool) string {
	when := t.manner() + " from " + units.Duration(t.age().Round(time.Second)) + " ago until now"
	if quiet := t.age() - t.span(); quiet > 2*t.Step {
		when = strings.TrimSuffix(when, "now") + units.Duration(quiet.Round(time.Second)) + " ago"
	}
	if t.span() == 0 {
		when = " at once, " + units.Duration(t.age().Round(time.Second)) + " ago"
	}
	switch field := t.Field; {
	case isGoroutines:
		return "they began to wait" + when + ", as the collector noted it"
	case field == "" || field == "value" || field == "key":
		return "they came" + when + ", by the times that they hold"
	}
	return "they came" + when + ", by the time in their field " + t.Field
}
