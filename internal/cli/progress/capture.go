package progress

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/base/wording"
	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/restart"
)

const (
	barCells = 20
	// A capture logs about this many lines, and more only to show signs of life.
	logLines = 4
	logEvery = time.Minute
)

// ForCapture shows a capture as a bar, or as a few plain lines.
func (v *View) ForCapture() func(capture.Progress) { return (&captureProgress{view: v}).update }

type captureProgress struct {
	view   *View
	logged time.Time
	// awaited are the things that the capture has said it is waiting for.
	awaited []string
}

func (c *captureProgress) update(p capture.Progress) {
	line := fmt.Sprintf("%d/%d", p.Done, p.Total)
	if p.Awaiting != "" {
		line = strconv.Itoa(p.Done)
		if !slices.Contains(c.awaited, p.Awaiting) {
			c.awaited = append(c.awaited, p.Awaiting)
			if p.SoFar != "" {
				c.view.Logf("the suspect so far: %s", wording.OneLine(p.SoFar))
			}
			c.view.Logf("waiting for %s; Ctrl-C reports now", wording.OneLine(p.Awaiting))
		}
	}
	if len(p.Snapshots) > 0 {
		line += "  " + memoryLine(p.Snapshots)
	}
	if p.SoFar != "" {
		line += "  " + wording.OneLine(p.SoFar)
	}
	filled := barCells * min(p.Done, p.Total) / p.Total
	c.view.show(p.Step, strings.Repeat("█", filled)+strings.Repeat("░", barCells-filled)+" "+line)
	milestone := p.Done == 1 || p.Done == p.Total || p.Done < p.Total && p.Done%max(1, p.Total/logLines) == 0
	switch {
	case p.Note != nil && p.Note.Code != capture.NoteInterrupted:
		c.view.Logf("%s", wording.OneLine(p.Note.Message))
	case p.Taken != "" && !c.view.isTerminal() && (milestone || time.Since(c.logged) >= logEvery):
		c.logged = time.Now()
		c.view.Logf("snapshot %s", line)
	}
}

// memoryLine gives the latest heap size, and the change since the first
// snapshot that measured it in the same way.
func memoryLine(snapshots []*snapshot.Snapshot) string {
	last := snapshots[len(snapshots)-1]
	if last.Light {
		return "RSS " + units.Bytes(last.Memory.RSSBytes)
	}
	if last.OnlyRSS() {
		return "heap not read  RSS " + units.Bytes(last.Memory.RSSBytes)
	}
	line := "heap " + units.Bytes(snapshotHeapBytes(last))
	first := snapshots[slices.IndexFunc(snapshots, func(s *snapshot.Snapshot) bool {
		return !s.OnlyRSS() && (s.Graph == nil) == (last.Graph == nil) && !restart.Between(s, last)
	})]
	if change := snapshotHeapBytes(last) - snapshotHeapBytes(first); change != 0 {
		line += " (" + units.Change(change) + ")"
	}
	if last.Memory.RSSBytes > 0 {
		line += "  RSS " + units.Bytes(last.Memory.RSSBytes)
	}
	return line
}

func snapshotHeapBytes(s *snapshot.Snapshot) int64 {
	switch {
	case s.Graph != nil:
		return s.Graph.ReachableBytes
	case s.Heap != nil:
		return s.Heap.InUseBytes()
	default:
		return 0
	}
}
