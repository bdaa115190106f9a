package progress

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/spark"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/base/wording"
	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
	"github.com/leakhunt/leakhunt/internal/snapshot/restart"
)

const (
	watchCurveCells = 30
	watchSuspects   = 3
)

// ForWatch shows a watch that saves in dir as a panel, or as a line for each snapshot.
func (v *View) ForWatch(dir string, judge func([]*snapshot.Snapshot) *analyze.Result) func(capture.Progress) {
	// result is the verdict as of the latest snapshot, and panel its lines.
	var result *analyze.Result
	var panel []string
	return func(p capture.Progress) {
		if p.Taken != "" {
			// The log has the verdict on each earlier process.
			run := p.Snapshots[len(p.Snapshots)-restart.SinceLast(p.Snapshots):]
			result = judge(run)
			panel = watchPanel(result, run)
		}
		status := fmt.Sprintf("%d snapshots in %s; Ctrl-C reports", len(p.Snapshots), wording.OneLine(dir))
		v.show(p.Step, slices.Concat(panel, usageLines(p), []string{status})...)
		now := time.Now().Format(time.DateTime)
		switch {
		case p.Note != nil:
			v.Logf("%s", wording.OneLine(p.Note.Message))
		case p.Taken != "" && p.Taken != capture.Scheduled:
			v.Logf("%s  %s: %s  %s", now, p.Taken, memoryLine(p.Snapshots), VerdictLine(result))
		case p.Taken != "" && !v.isTerminal():
			v.Logf("%s  %s  %s", now, memoryLine(p.Snapshots), VerdictLine(result))
		}
	}
}

func watchPanel(r *analyze.Result, snapshots []*snapshot.Snapshot) []string {
	lines := []string{strings.ToUpper(string(r.Verdict)) + "  " + wording.OneLine(r.Summary)}
	for i, s := range r.Suspects[:min(len(r.Suspects), watchSuspects)] {
		confidence := string(s.Confidence)
		if s.Ignored {
			confidence = "ignored"
		}
		size := units.Bytes(s.Bytes) + "  " + units.Rate(s.GrowthBytesPerSecond)
		if plumbing.Of(&s).CountsDescriptors {
			size = units.Count(s.SeriesMembers[len(s.SeriesMembers)-1])
		}
		lines = append(lines, fmt.Sprintf("%d  %s  %s  %s  %s", i+1, s.Kind, size, confidence, suspectName(s)))
	}
	var heap []int64
	for _, s := range snapshots {
		if !s.OnlyRSS() {
			heap = append(heap, snapshotHeapBytes(s))
		}
	}
	span := snapshots[len(snapshots)-1].Time.Sub(snapshots[0].Time)
	return append(lines, "", fmt.Sprintf("%s  %s  over %s", spark.Line(heap, 0, watchCurveCells), memoryLine(snapshots), units.Duration(span)))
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

// VerdictLine puts a result in one line, with its first suspect if it leaks.
func VerdictLine(r *analyze.Result) string {
	line := fmt.Sprintf("%s: %s", r.Verdict, strings.TrimSuffix(r.Summary, "."))
	if i := slices.IndexFunc(r.Suspects, func(s analyze.Suspect) bool { return !s.Ignored }); i >= 0 && r.Verdict == analyze.Leak {
		line += fmt.Sprintf(" (%s, %s)", r.Suspects[i].Kind, suspectName(r.Suspects[i]))
	}
	return wording.OneLine(line)
}

// suspectName is the holder, or else the function that allocates the most.
func suspectName(s analyze.Suspect) string {
	if plumbing.Of(&s).CountsDescriptors {
		return "open descriptors"
	}
	function := ""
	if len(s.Sites) > 0 && len(s.Sites[0].Stack) > 0 {
		stack := s.Sites[0].Stack
		function = stack[max(0, slices.IndexFunc(stack, func(f analyze.Frame) bool { return f.Own }))].Function
	}
	return wording.OneLine(cmp.Or(s.Holder, symbol.Short(function), "no known holder"))
}
