package analyze

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/analyze/internal/window"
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
	w       *window.Window
	reached plumbing.Target
}

func (c commands) target() string {
	switch w := c.w; {
	case c.reached.Arguments != "":
		return c.reached.Arguments
	case w.Basis == window.Graphs && w.Target.Program != "" && !w.Language.Managed: // its pid may be gone by now
		return "--pid " + wording.ShellWord(w.Target.Program)
	case w.Basis == window.Graphs, w.Basis == window.Histograms:
		return "--pid PID"
	}
	return "URL"
}

func (c commands) capture() string { return "leakhunt capture " + c.target() }

// observeFor returns a command that observes the target for at least d.
func (c commands) observeFor(d time.Duration) string {
	// Beyond longestCapture, suggest a watch where the target allows one.
	const snapshots, longestCapture = 20, 30 * time.Minute
	if d > longestCapture && !c.reached.CaptureOnly {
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
