// Package progress shows a capture or a watch while it runs: as a status on a
// terminal, or as plain lines in a log.
package progress

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/units"
	"github.com/leakhunt/leakhunt/internal/wording"
	"github.com/leakhunt/leakhunt/profile"
)

const (
	redrawEvery = 250 * time.Millisecond
	// A step's time is shown once it is longer than a user would take for granted.
	slowStep = time.Second
	// In a log, a step that drags on gets a line every so often.
	logStepEvery = 10 * time.Second
)

// A View owns standard error while a target is watched. On a terminal it
// keeps some lines of status below whatever is logged.
type View struct {
	out io.Writer
	// size is nil unless out is a terminal.
	size func() (columns, rows int)

	mu    sync.Mutex
	lines []string
	// step is the work in hand, which follows the last line.
	step                string
	stepStart, stepSaid time.Time
	// drawn counts the lines on the screen.
	drawn int
	// midLine is set while a program's output ends without a newline.
	midLine bool
	timer   *time.Timer
	closed  bool
}

// NewView draws on out. size is nil unless that is a terminal that can be redrawn.
func NewView(out io.Writer, size func() (columns, rows int)) *View {
	v := &View{out: out, size: size}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.timer = time.AfterFunc(redrawEvery, v.tick)
	return v
}

func (v *View) isTerminal() bool { return v.size != nil }

// show replaces the status.
func (v *View) show(step string, lines ...string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if step != v.step {
		v.step, v.stepStart, v.stepSaid = step, time.Now(), time.Now()
	}
	v.lines = lines
	v.redraw(nil)
}

// Logf prints a line that stays.
func (v *View) Logf(format string, args ...any) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.logLine(fmt.Sprintf(format, args...))
}

func (v *View) logLine(line string) {
	if v.midLine {
		line = "\n" + line
	}
	v.redraw([]byte(line + "\n"))
}

// LogSaved names the folder, unless the disk took no snapshot and it is gone.
func (v *View) LogSaved(dir string, snapshots []*profile.Snapshot) {
	switch _, err := os.Stat(dir); {
	case err != nil:
	case capture.AllSaved(snapshots):
		v.Logf("saved in %s", wording.OneLine(dir))
	default:
		v.Logf("some snapshots could not be saved; the others are in %s", wording.OneLine(dir))
	}
}

// Write passes on a program's output. It never fails: the program should not
// suffer for our closed standard error.
func (v *View) Write(p []byte) (int, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.redraw(p)
	return len(p), nil
}

func (v *View) tick() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.closed {
		return
	}
	v.timer.Reset(redrawEvery)
	switch {
	case v.step == "":
	case v.isTerminal():
		v.redraw(nil)
	case time.Since(v.stepSaid) >= logStepEvery:
		v.stepSaid = time.Now()
		v.logLine(v.stepText())
	}
}

func (v *View) stepText() string {
	if elapsed := time.Since(v.stepStart); v.step != "" && elapsed >= slowStep {
		return fmt.Sprintf("%s (%s)", v.step, units.Duration(elapsed))
	}
	return v.step
}

// redraw erases the status, prints text, and draws the status again, in one write.
func (v *View) redraw(text []byte) {
	var screen bytes.Buffer
	if v.drawn > 0 {
		screen.WriteString("\r" + strings.Repeat(ansi.CUU1, v.drawn-1) + ansi.EraseScreenBelow)
	}
	v.drawn = 0
	if len(text) > 0 {
		screen.Write(text)
		v.midLine = text[len(text)-1] != '\n'
	}
	if v.isTerminal() && !v.midLine && !v.closed {
		// A line that wrapped or scrolled away could not be erased.
		columns, rows := v.size()
		shown := v.lines[max(0, len(v.lines)-rows):]
		for i, line := range shown {
			end := "\n"
			if i == len(shown)-1 {
				line, end = line+"  "+v.stepText(), ""
			}
			screen.WriteString(ansi.Truncate(line, columns-1, "…") + end)
		}
		v.drawn = len(shown)
	}
	if screen.Len() > 0 {
		_, _ = v.out.Write(screen.Bytes()) // progress is not worth failing for
	}
}

// Close takes the status off the screen. Lines can still be logged.
func (v *View) Close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.closed = true
	v.timer.Stop()
	if v.midLine {
		v.redraw([]byte("\n"))
	}
	v.redraw(nil)
}
