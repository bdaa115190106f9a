package analyze

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/analyze/internal/window"
)

func (r *Result) note(code, format string, args ...any) {
	r.Notes = append(r.Notes, Note{Code: code, Message: fmt.Sprintf(format, args...)})
}

// addNotes keeps the latest two notes of each code, since some recur with changing figures.
func (r *Result) addNotes(notes []Note) {
	const mostOfACode = 2
	for _, n := range notes {
		if slices.Contains(r.Notes, n) {
			continue
		}
		var same []int
		for i, old := range r.Notes {
			if old.Code == n.Code {
				same = append(same, i)
			}
		}
		if len(same) == mostOfACode {
			r.Notes = slices.Delete(r.Notes, same[0], same[0]+1)
		}
		r.Notes = append(r.Notes, n)
	}
}

// commands writes the commands that notes suggest.
type commands struct {
	w *window.Window
	// arguments are [Options.TargetArguments].
	arguments string
}

func (c commands) target() string {
	switch w := c.w; {
	case c.arguments != "":
		return c.arguments
	case w.Basis == window.Graphs && w.Target.PID != 0 && w.Last().Memory.RSSBytes > 0: // a live process, not a core
		return fmt.Sprintf("--pid %d", w.Target.PID)
	case w.Basis == window.Graphs, w.Basis == window.Histograms:
		return "--pid PID"
	}
	return "URL"
}

func (c commands) capture() string { return "leakhunt capture " + c.target() }

// canWatch reports whether `leakhunt watch` takes the target. Only capture can start a
// program or enter a pod. This has to be read from the arguments, because in the released
// API they are all that [Options] says of the target.
func (c commands) canWatch() bool {
	return !strings.Contains(c.arguments, "-- ") && !strings.Contains(c.arguments, "--pod ")
}

// lookFor returns a command that observes the target for at least d.
func (c commands) lookFor(d time.Duration) string {
	// Beyond longestCapture, suggest a watch where the target allows one.
	const snapshots, longestCapture = 20, 30 * time.Minute
	if d > longestCapture && c.canWatch() {
		return "leakhunt watch " + c.target()
	}
	seconds := max(1, int(math.Ceil(d.Seconds()/(snapshots-1))))
	interval := fmt.Sprintf("%ds", seconds)
	// Near a minute or over it, round up to whole minutes, which are easier to read.
	if seconds > 45 {
		interval = fmt.Sprintf("%dm", (seconds+59)/60)
	}
	return fmt.Sprintf("leakhunt capture -n %d --interval %s %s", snapshots, interval, c.target())
}
