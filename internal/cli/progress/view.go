// Package progress shows a capture or a watch while it runs: as a status on a
// terminal, or as plain lines in a log.
package progress

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/leakhunt/leakhunt/internal/base/locale"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/base/wording"
	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	redrawEvery = 250 * time.Millisecond
	// A step's time is shown once it is longer than a user would take for granted.
	slowStep = time.Second
	// In a log, a step that drags on gets a line every so often.
	logStepEvery = 10 * time.Second
)

// A View owns standard error while a target is watched. On a terminal it
// keeps a line of status, or a watch's panel, below whatever is logged. It reads no keys and asks
// the terminal nothing, so Ctrl-C stays a signal and a watch can run in the background.
type View struct {
	out io.Writer
	// size is nil unless out is a terminal.
	size func() (columns, rows int)

	mu    sync.Mutex
	lines []string
	// step is the work in hand, which follows the last line.
	step                string
	stepStart, stepSaid time.Time
	// drawn is set while the lines are on the screen.
	drawn bool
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

// Step shows the work in hand, and nothing else.
func (v *View) Step(name string) { v.show(name, "leakhunt:") }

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
func (v *View) LogSaved(dir string, snapshots []*snapshot.Snapshot) {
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
	if v.drawn {
		// Without the space, tmux would copy a status at the top of the screen into its history.
		screen.WriteString("\r " + ansi.EraseScreenBelow + "\r")
	}
	if len(text) > 0 {
		screen.Write(text)
		v.midLine = text[len(text)-1] != '\n'
	}
	if v.drawn = v.isTerminal() && !v.midLine && !v.closed && len(v.lines) > 0; v.drawn {
		screen.WriteString(v.status())
	}
	if screen.Len() > 0 {
		_, _ = v.out.Write(screen.Bytes()) // progress is not worth failing for
	}
}

// status fits the lines to the terminal, since what has wrapped or scrolled away could not be erased. It
// leaves the cursor in the first, so that all are erased even if a narrower window has folded them since.
func (v *View) status() string {
	columns, rows := v.size()
	lines := slices.Clone(v.lines[max(0, len(v.lines)-rows):])
	lines[len(lines)-1] += "  " + v.stepText()
	for i, line := range lines {
		if locale.NeedsASCII() {
			line = locale.ASCII(line)
		}
		lines[i] = ansi.Truncate(line, columns-1, "...")
	}
	if len(lines) == 1 {
		return lines[0]
	}
	return strings.Join(lines, "\n") + "\r" + ansi.CursorUp(len(lines)-1)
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
