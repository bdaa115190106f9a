package analyze

// This file says what to do next: to the user in notes, and to a running capture in the result's plumbing.

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/analyze/internal/past"
	"github.com/leakhunt/leakhunt/analyze/internal/totals"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/base/wording"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

func (r *Result) note(code, format string, args ...any) {
	r.Notes = append(r.Notes, Note{Code: code, Message: fmt.Sprintf(format, args...)})
}

// suggest adds a note that ends in a command.
func (r *Result) suggest(code, lead, command string) {
	r.Notes = append(r.Notes, Note{Code: code, Message: lead + " " + command, Command: command})
}

// figures have a unit. A bare number, such as a pid or a status, tells two notes apart.
var figures = regexp.MustCompile(`[0-9][0-9.,]*(%| (m?s|min|h|([KMGT]i)?B)\b)`)

// addNotes keeps the latest of the notes that differ only in their figures, and the latest two of each code.
func (r *Result) addNotes(notes []Note) {
	const mostOfACode = 2
	for _, n := range notes {
		if slices.Contains(r.Notes, n) {
			continue
		}
		same := lists.Filter(r.Notes, func(old Note) bool { return old.Code == n.Code })
		replaced, recurs := lists.First(same, func(old Note) bool {
			return figures.ReplaceAllString(old.Message, "") == figures.ReplaceAllString(n.Message, "")
		})
		if !recurs && len(same) == mostOfACode {
			replaced = same[0]
		}
		r.Notes = append(slices.DeleteFunc(r.Notes, func(old Note) bool { return old == replaced }), n)
	}
}

func (j *judgement) listGauges(gauges []totals.Gauge) {
	const mostListed = 5
	var listed []string
	for _, g := range gauges[:min(len(gauges), mostListed)] {
		listed = append(listed, g.String())
	}
	if more := len(gauges) - len(listed); more > 0 {
		listed = append(listed, fmt.Sprintf("and %d more", more))
	}
	if len(listed) > 0 {
		j.note("gauges-climb", "These gauges climb: %s.", strings.Join(listed, ", "))
	}
}

// target returns the arguments that name the process in a suggested command.
func (j *judgement) target() string {
	switch w := j.w; {
	case j.told.Target.Arguments != "":
		return j.told.Target.Arguments
	case w.Basis == window.Graphs && w.Target.Program != "" && !w.Language.Managed: // its pid may be gone by now
		return "--pid " + wording.ShellWord(w.Target.Program)
	case w.Basis == window.Graphs, w.Basis == window.Histograms:
		return "--pid PID"
	}
	return "URL"
}

func (j *judgement) capture() string { return "leakhunt capture " + j.target() }

// observeFor returns a command that observes the target for at least d.
func (j *judgement) observeFor(d time.Duration) string {
	// Beyond longestCapture, suggest a watch where the target allows one.
	const snapshots, longestCapture = 20, 30 * time.Minute
	if d > longestCapture && !j.told.Target.CaptureOnly {
		return "leakhunt watch " + j.target()
	}
	seconds := max(1, int(math.Ceil(d.Seconds()/(snapshots-1))))
	interval := fmt.Sprintf("%ds", seconds)
	// Near a minute or over it, round up to whole minutes, which are easier to read.
	if seconds > 45 {
		interval = fmt.Sprintf("%dm", (seconds+59)/60)
	}
	return fmt.Sprintf("leakhunt capture -n %d --interval %s %s", snapshots, interval, j.target())
}

// lookAgain returns the commands that take another capture, and judge it together with this one.
func (j *judgement) lookAgain() string {
	saved, later := cmp.Or(j.told.Target.Saved, "FIRST"), cmp.Or(j.told.Target.Later, "SECOND")
	return fmt.Sprintf("leakhunt capture -o %[1]s %[2]s && leakhunt analyze %[3]s %[1]s", later, j.target(), saved)
}

// suggestSecondLook gives the commands that tell a pile that still gathers from one that stands.
func (j *judgement) suggestSecondLook() {
	switch wait := past.SecondLookIn(j.w.Age()); {
	case j.w.Size() == 1 && j.w.Language.HasCode:
		j.suggest("few-snapshots", "A capture reads the code for a limit, and sees whether members leave. To decide, run:", j.capture())
	case j.told.Target.CaptureOnly:
		j.suggest("short-window", "A longer capture shows whether it still gathers:", j.observeFor(wait))
	default:
		j.suggest("second-look", "A second look shows whether it still gathers, and nothing needs to keep running. In "+
			units.Duration(wait)+" or more, run:", j.lookAgain())
	}
}

// suggestLowerFloor says how to see a slower leak.
func (j *judgement) suggestLowerFloor() {
	// That is at least 20 × 57 s = 19 min, which is 20 snapshots a minute apart.
	const muchLonger = 20
	longer := muchLonger * max(j.w.Duration(), 57*time.Second)
	if j.w.Basis != window.Graphs || j.told.Target.CaptureOnly || j.told.Target.Saved == "" || j.w.Duration() > window.Lasting {
		j.suggest("detection-floor", "Most leaks are slow. To see a slower one, run:", j.observeFor(longer))
		return
	}
	j.suggest("detection-floor", "Most leaks are slow. A second look sees a slower one, and nothing needs to keep running. In "+
		units.Duration(window.Lasting)+" or more, run:", j.lookAgain())
}

// await says what a longer capture would see, and how much longer that takes at least.
func (j *judgement) await(what string, in time.Duration) {
	next := plumbing.Of(j.Result)
	next.Awaits = append(next.Awaits, plumbing.Awaited{What: what, In: in})
}

func (j *judgement) awaitTest(s *ranked) {
	if test := s.outlook.Test; test != nil {
		j.await(test.What, test.In)
	}
}

// steer tells a running capture which collections to read, and asks for more graphs if there have been
// too few to show the course of what cannot be polled, or to read the top suspect's code and then trace it.
func (j *judgement) steer() {
	const (
		// Nearer than this to its memory limit, whoever is on call needs the answer more than a surer one.
		nearLimitSeconds = 120
		// One graph reads a collection's code, and the next has its trace.
		graphsToReadAndTrace = 2
	)
	w, next := j.w, plumbing.Of(j.Result)
	for _, s := range j.ranked {
		// Reading code is dear, and a server has many small gains that come to nothing.
		if isAside := isYetToLast(w, s.of) && isMinor(s.of, j.ranked[0].of); !s.Ignored && !isAside {
			next.Focus, next.FocusNative = append(next.Focus, s.of.Focus...), next.FocusNative || s.of.Facts.Native
		}
	}
	if j.Verdict == Leak && j.LimitBytes > 0 && j.ranked[0].GrowthBytesPerSecond > 0 && j.SecondsToLimit < nearLimitSeconds {
		next.Awaits = nil
	}
	hasSuspect := len(j.ranked) > 0 && !j.ranked[0].Ignored
	if w.Paced && w.Size() < window.EnoughSnapshots && (hasSuspect || j.held.Creeps) {
		j.await("more heap graphs of what gained", 0)
	}
	if !hasSuspect || !w.Language.HasCode || w.Basis != window.Graphs {
		return
	}
	top := j.ranked[0]
	mayDecide := top.accused() || top.isPile() && w.Size() > 1
	if mayDecide && top.of.Facts.Collection != nil && top.of.Signs.GraphsInFocus < graphsToReadAndTrace {
		j.await("the code that changes "+top.of.Holder+" to be read", 0)
	}
}
