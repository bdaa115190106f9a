package leaktest

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/base/wording"
)

// report words the failure. Package report is not used: it would bring terminal
// libraries into the user's tests, and counts by the second instead of by the call.
func (l *diagnosis) report() string {
	suspects := l.unexcused()
	if l.result.Verdict == analyze.Leak {
		suspects = slices.DeleteFunc(suspects, func(s analyze.Suspect) bool { return s.Confidence == analyze.Low })
	}
	var lines []string
	for _, s := range suspects {
		if l.graphErr != nil && len(l.result.Suspects) == 1 && s.Holder == "" {
			s.GrowthBytes = l.heapGainBytes() // exact, where its own figure is from samples
		}
		lines = append(lines, l.describe(s)...)
	}
	if len(suspects) == 0 {
		lines = append(lines, "leak: "+l.perCall(l.heapGainBytes())+l.largestGain())
	}
	lines = append(lines, fmt.Sprintf("In the last %s calls, the heap changed by %s and the goroutines by %+d.",
		units.Count(int64(l.gain.calls)), units.Change(l.heapGainBytes()), l.gain.goroutines))
	if l.graphErr != nil {
		lines = append(lines, fmt.Sprintf("There is no heap graph to name a field (%v).", l.graphErr))
	}
	return strings.Join(append(lines, "If this growth is expected, pass leaktest.Warmup, Ignore or Allow."), "\n")
}

// excuses says what grew in a check that passed.
func (l *diagnosis) excuses() (text string) {
	if !l.grew {
		return ""
	}
	for _, s := range l.result.Suspects {
		if name := cmp.Or(wording.OneLine(symbol.Short(s.Holder)), s.ID); s.Ignored {
			text += "; " + name + " grew, and is ignored"
		} else if s.Bound != nil {
			text += "; " + name + " was still filling, and leaktest.Warmup would show that it stops"
		}
	}
	return text
}

// largestGain is the best lead where the growth is too thin or uneven to make a suspect.
func (l *diagnosis) largestGain() string {
	i := slices.IndexFunc(l.result.Changes, func(c analyze.Change) bool { return c.AfterBytes > c.BeforeBytes })
	if i < 0 {
		return ""
	}
	return "; the largest gain is at " + wording.OneLine(symbol.Short(l.result.Changes[i].Name))
}

// heapGainBytes adds back the goroutineRecordBytes that count subtracted, for the goroutines that stayed.
func (l *diagnosis) heapGainBytes() int64 {
	return l.gain.heapBytes + goroutineRecordBytes*int64(max(l.gain.goroutines, 0))
}

func (l *diagnosis) perCall(bytes int64) string {
	calls := int64(l.gain.calls)
	if bytes < calls {
		return fmt.Sprintf("%s in %s calls", units.Bytes(max(bytes, 0)), units.Count(calls))
	}
	return units.Bytes((bytes+calls/2)/calls) + " a call"
}

func (l *diagnosis) describe(s analyze.Suspect) []string {
	headline := "leak: " + l.perCall(s.GrowthBytes)
	if s.Holder != "" {
		headline += ", held by " + symbol.Short(s.Holder)
	}
	lines := []string{wording.OneLine(headline)}
	add := func(label, text string) {
		if text != "" {
			lines = append(lines, fmt.Sprintf("  %-10s %s", label, wording.OneLine(text)))
		}
	}
	add("kind", fmt.Sprintf("%s, id %s", s.Kind, s.ID))
	if route := slices.Concat(s.Path, s.Holds); len(route) > 1 {
		add("path", symbol.Short(strings.Join(route, " -> ")))
	}
	for _, sentence := range s.Evidence {
		add("evidence", sentence)
	}
	if own, ok := allocatingLine(s); ok {
		add("allocated", fmt.Sprintf("%s %s:%d", symbol.Short(own.Function), path.Base(own.File), own.Line))
		add("", own.Source)
	}
	add("fix", s.Advice)
	return lines
}

// allocatingLine passes over what only the runtime allocates, such as the records of goroutines.
func allocatingLine(s analyze.Suspect) (analyze.Frame, bool) {
	for _, site := range s.Sites {
		if i := slices.IndexFunc(site.Stack, func(f analyze.Frame) bool { return f.Own }); i >= 0 {
			return site.Stack[i], true
		}
	}
	return analyze.Frame{}, false
}
