package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/symbol"
	"github.com/leakhunt/leakhunt/internal/units"
	"github.com/leakhunt/leakhunt/profile"
)

const (
	progressBarCells = 20
	// A capture logs about this many lines, and more only to show signs of life.
	progressLogLines = 4
	progressLogEvery = time.Minute
	watchCurveCells  = 30
	watchSuspects    = 3
)

// captureProgress shows a capture as a bar, or as a few plain lines.
type captureProgress struct {
	view   *liveView
	logged time.Time
}

func (c *captureProgress) update(p capture.Progress) {
	line := fmt.Sprintf("%d/%d", p.Done, p.Total)
	if len(p.Snapshots) > 0 {
		line += "  " + memoryLine(p.Snapshots)
	}
	filled := progressBarCells * min(p.Done, p.Total) / p.Total
	c.view.show(p.Step, strings.Repeat("█", filled)+strings.Repeat("░", progressBarCells-filled)+" "+line)
	milestone := p.Done == 1 || p.Done == p.Total || p.Done%max(1, p.Total/progressLogLines) == 0
	switch {
	case p.Note != nil && p.Note.Code != capture.NoteInterrupted:
		c.view.logf("%s", oneLine(p.Note.Message))
	case p.Taken != "" && !c.view.isTerminal() && (milestone || time.Since(c.logged) >= progressLogEvery):
		c.logged = time.Now()
		c.view.logf("snapshot %s", line)
	}
}

// memoryLine gives the latest heap size, and the change since the first
// snapshot that measured it in the same way.
func memoryLine(snapshots []*profile.Snapshot) string {
	last := snapshots[len(snapshots)-1]
	line := "heap " + units.Bytes(snapshotHeapBytes(last))
	first := snapshots[slices.IndexFunc(snapshots, func(s *profile.Snapshot) bool {
		return (s.Graph == nil) == (last.Graph == nil) && s.Target.StartTime.Equal(last.Target.StartTime)
	})]
	if change := snapshotHeapBytes(last) - snapshotHeapBytes(first); change != 0 {
		line += " (" + units.Change(change) + ")"
	}
	if last.Memory.RSSBytes > 0 {
		line += "  RSS " + units.Bytes(last.Memory.RSSBytes)
	}
	return line
}

func snapshotHeapBytes(s *profile.Snapshot) int64 {
	switch {
	case s.Graph != nil:
		return s.Graph.ReachableBytes
	case s.Heap != nil:
		return s.Heap.InUseBytes()
	default:
		return 0
	}
}

// watchProgress shows a watch as a panel, or as a line for each snapshot.
type watchProgress struct {
	view  *liveView
	dir   string
	judge func([]*profile.Snapshot) *analyze.Result
	// result is the verdict as of the latest snapshot, and panel its lines.
	result *analyze.Result
	panel  []string
}

func (w *watchProgress) update(p capture.Progress) {
	if p.Taken != "" {
		w.result = w.judge(p.Snapshots)
		w.panel = watchPanel(w.result, p.Snapshots)
	}
	status := fmt.Sprintf("%d snapshots in %s; Ctrl-C reports", len(p.Snapshots), oneLine(w.dir))
	w.view.show(p.Step, slices.Concat(w.panel, usageLines(p), []string{status})...)
	now := time.Now().Format(time.DateTime)
	switch {
	case p.Note != nil:
		w.view.logf("%s", oneLine(p.Note.Message))
	case p.Taken != "" && p.Taken != capture.Scheduled:
		w.view.logf("%s  %s: %s  %s", now, p.Taken, memoryLine(p.Snapshots), verdictLine(w.result))
	case p.Taken != "" && !w.view.isTerminal():
		w.view.logf("%s  %s  %s", now, memoryLine(p.Snapshots), verdictLine(w.result))
	}
}

func watchPanel(r *analyze.Result, snapshots []*profile.Snapshot) []string {
	lines := []string{strings.ToUpper(string(r.Verdict)) + "  " + oneLine(r.Summary)}
	for i, s := range r.Suspects[:min(len(r.Suspects), watchSuspects)] {
		confidence := string(s.Confidence)
		if s.Ignored {
			confidence = "ignored"
		}
		lines = append(lines, fmt.Sprintf("%d  %s  %s  %s  %s  %s", i+1, s.Kind, units.Bytes(s.Bytes), units.Rate(s.GrowthBytesPerSecond), confidence, suspectName(s)))
	}
	var heap []int64
	for _, s := range snapshots {
		heap = append(heap, snapshotHeapBytes(s))
	}
	span := snapshots[len(snapshots)-1].Time.Sub(snapshots[0].Time)
	return append(lines, "", fmt.Sprintf("%s  %s  over %s", heapCurve(heap), memoryLine(snapshots), units.Duration(span)))
}

func usageLines(p capture.Progress) []string {
	switch {
	case p.UsedBytes == 0:
		return nil
	case p.LimitBytes == 0:
		return []string{"now using " + units.Bytes(p.UsedBytes)}
	default:
		return []string{fmt.Sprintf("now using %s, %d%% of the %s limit", units.Bytes(p.UsedBytes), 100*p.UsedBytes/p.LimitBytes, units.Bytes(p.LimitBytes))}
	}
}

// heapCurve draws from zero, so that a flat heap looks flat.
func heapCurve(series []int64) string {
	levels := []rune("▁▂▃▄▅▆▇█")
	curve := make([]rune, min(len(series), watchCurveCells))
	top := max(slices.Max(series), 1)
	for i := range curve {
		value := series[(i+1)*len(series)/len(curve)-1]
		curve[i] = levels[max(value, 0)*int64(len(levels)-1)/top]
	}
	return string(curve)
}

// verdictLine puts a result in one line, with its first suspect if it leaks.
func verdictLine(r *analyze.Result) string {
	line := fmt.Sprintf("%s: %s", r.Verdict, strings.TrimSuffix(r.Summary, "."))
	if i := slices.IndexFunc(r.Suspects, func(s analyze.Suspect) bool { return !s.Ignored }); i >= 0 && r.Verdict == analyze.Leak {
		line += fmt.Sprintf(" (%s, %s)", r.Suspects[i].Kind, suspectName(r.Suspects[i]))
	}
	return oneLine(line)
}

// suspectName is the holder, or else the function that allocates the most.
func suspectName(s analyze.Suspect) string {
	function := ""
	if len(s.Sites) > 0 && len(s.Sites[0].Stack) > 0 {
		stack := s.Sites[0].Stack
		function = stack[max(0, slices.IndexFunc(stack, func(f analyze.Frame) bool { return f.Own }))].Function
	}
	return oneLine(cmp.Or(s.Holder, symbol.Short(function), "no known holder"))
}
