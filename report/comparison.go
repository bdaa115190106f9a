package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/spark"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/cli/render"
)

// WriteMatches renders what became of each suspect, and then both runs side by side, on one scale.
func WriteMatches(w io.Writer, c *analyze.Comparison, o Options) error {
	switch o.Format {
	case Text, "":
		p := newPrinter(o)
		p.comparison(newComparison(c))
		return p.Flush(w)
	case JSON:
		return render.WriteJSON(w, c)
	case Markdown:
		var d document
		d.comparison(newComparison(c))
		return d.Flush(w)
	case HTML:
		return writeComparisonHTML(w, newComparison(c))
	default:
		return unknownFormat(o.Format)
	}
}

type comparison struct {
	Summary string
	Matches []matchView
	Sides   [2]side
	// Measure says what the curves count, and topBytes is the top of both.
	Measure  string
	topBytes int64
}

type side struct {
	Label string
	*view
	result     *analyze.Result
	curveBytes []int64
}

func newComparison(compared *analyze.Comparison) *comparison {
	before, after := compared.Before, compared.After
	c := &comparison{Measure: "heap", Sides: [2]side{
		{Label: "Before the fix", view: newView(before), result: before},
		{Label: "After the fix", view: newView(after), result: after},
	}}
	c.Summary = render.Prose(compared.Summary)
	c.Matches = lists.Map(compared.Matches, func(m analyze.Match) matchView { return newMatchView(m, after.Target) })
	// The heap alone would hide a leak of native memory or of stacks.
	offHeap := !slices.ContainsFunc(slices.Concat(judged(before), judged(after)), func(p analyze.Point) bool {
		return p.HeapBytes != nil && p.RSS == nil
	})
	if offHeap {
		c.Measure = "heap, stacks and native memory"
	}
	for i := range c.Sides {
		s := &c.Sides[i]
		for _, p := range judged(s.result) {
			if p.HeapBytes == nil {
				continue
			}
			bytes := *p.HeapBytes
			if offHeap {
				bytes += p.RSS.StackBytes + p.RSS.NativeBytes
			}
			s.curveBytes = append(s.curveBytes, bytes)
			c.topBytes = max(c.topBytes, bytes)
		}
	}
	return c
}

// course writes the first and last size of the side's curve, as "6 MiB -> 144 MiB in 11 s".
func (s side) course() string {
	if len(s.curveBytes) == 0 {
		return ""
	}
	course := units.Span(s.curveBytes[0], s.curveBytes[len(s.curveBytes)-1])
	if d := span(judged(s.result)); d > 0 {
		course += " in " + units.Duration(d)
	}
	return course
}

func (p *printer) comparison(c *comparison) {
	p.matches(c)
	const gutter = 4
	width := (p.Width - gutter) / 2
	columns := lists.Map(c.Sides[:], func(s side) []string {
		column := printer{p.Column(width)}
		column.side(s, c)
		return strings.Split(column.String(), "\n")
	})
	for i := range max(len(columns[0]), len(columns[1])) - 1 {
		// Each column ends in an empty line, which stands for the rest of the shorter one.
		left, right := columns[0][min(i, len(columns[0])-1)], columns[1][min(i, len(columns[1])-1)]
		p.Line(left + strings.Repeat(" ", max(width+gutter-ansi.StringWidth(left), 0)) + right)
	}
	p.Line("")
	if c.isFlat() {
		p.Hang("", fmt.Sprintf("Both totals are of %s.", c.Measure), p.Faint)
	} else {
		p.Hang("", fmt.Sprintf("Both curves show %s, from 0 to %s.", c.Measure, units.Bytes(c.topBytes)), p.Faint)
	}
	for _, s := range c.Sides {
		if len(s.Full) > 0 {
			p.Heading("Suspects " + strings.ToLower(s.Label))
		}
		for _, suspect := range s.Full {
			p.suspect(suspect, inFull)
		}
	}
	p.Notes(c.Notes())
}

// Notes are both sides' notes. Those of one side alone say which.
func (c *comparison) Notes() []render.Message {
	var notes []render.Message
	for i, s := range c.Sides {
		for _, note := range s.Notes {
			if !slices.Contains(c.Sides[1-i].Notes, note) {
				notes = append(notes, render.Message{Text: s.Label + ": " + note.Text, Command: note.Command})
			} else if i == 0 {
				notes = append(notes, note)
			}
		}
	}
	return notes
}

const curveRows = 6

// isFlat reports whether neither curve moves by a quarter of a row. The charts are then left out,
// since a slow leak in a large process would be drawn as two identical blocks.
func (c *comparison) isFlat() bool {
	return !slices.ContainsFunc(c.Sides[:], func(s side) bool {
		return len(s.curveBytes) > 0 && slices.Max(s.curveBytes)-slices.Min(s.curveBytes) >= c.topBytes/(4*curveRows)
	})
}

func (p *printer) side(s side, c *comparison) {
	style := p.VerdictStyle(s.Verdict)
	p.Hang(p.Strong(s.Label)+"  ", s.Headline, style)
	if !c.isFlat() {
		for _, row := range spark.Chart(s.curveBytes, c.topBytes, p.Width-1, curveRows) {
			p.Line(p.Faint("│") + style(row))
		}
		p.Line(p.Faint("└" + strings.Repeat("─", p.Width-1)))
	}
	p.Hang("", s.course(), p.Strong)
	p.Hang("", s.Summary, p.Plain)
}

func (d *document) comparison(c *comparison) {
	row := func(label string, cell func(side) string) []string {
		return append([]string{label}, lists.Map(c.Sides[:], cell)...)
	}
	d.matches(c)
	d.Block("## Before and after the fix")
	d.Table(row("", func(s side) string { return s.Label }), "|---|---|---|", [][]string{
		row("Verdict", func(s side) string { return render.Sentence(s.Headline) }),
		row("Curve", func(s side) string { return spark.Line(s.curveBytes, c.topBytes, 2*sparklineCells) }),
		row("Size of "+c.Measure, side.course),
		row("Summary", func(s side) string { return render.Sentence(s.Summary) }),
	})
	for _, s := range c.Sides {
		if len(s.Full) > 0 {
			d.Block("## Suspects " + strings.ToLower(s.Label))
		}
		for _, suspect := range s.Full {
			d.suspect(suspect)
		}
	}
	d.Notes("## Notes", c.Notes())
}

// A matchView is what became of one suspect, in words. Its strings are inert.
type matchView struct {
	Outcome, Title, Name string
	Before, After        string
	Reason               render.Message
	// Tone is the verdict whose colour it takes.
	Tone analyze.Verdict
}

var outcomeTones = map[analyze.Outcome]analyze.Verdict{
	analyze.OutcomeGone:    analyze.NoLeak,
	analyze.OutcomeUnknown: analyze.Inconclusive,
}

func newMatchView(m analyze.Match, target analyze.Target) matchView {
	rate := func(s *analyze.SuspectRef) string {
		switch {
		case s == nil && m.FloorBytesPerSecond > 0:
			return "under " + units.Rate(m.FloorBytesPerSecond)
		case s == nil, s.GrowthBytesPerSecond <= 0:
			return "not known"
		}
		return "+" + units.Rate(s.GrowthBytesPerSecond)
	}
	return matchView{
		Outcome: render.Inert(strings.ToUpper(string(m.Outcome))), Tone: cmp.Or(outcomeTones[m.Outcome], analyze.Leak),
		Title:  titleOf(m.Kind, target),
		Name:   shortName(m.Name),
		Before: rate(m.Before), After: rate(m.After), Reason: render.NewMessage(m.Reason, m.Command),
	}
}

func (p *printer) matches(c *comparison) {
	p.Hang(p.Strong("COMPARED")+"  ", c.Summary, p.Plain)
	const leadColumns = len("COMPARED  ")
	indent := strings.Repeat(" ", leadColumns)
	for _, m := range c.Matches {
		p.Line("")
		p.Hang(p.VerdictStyle(m.Tone)(m.Outcome)+indent[min(len(m.Outcome), leadColumns-1):], cmp.Or(m.Name, m.Title), p.Name)
		p.HangWords(indent, []string{m.Title + ":", m.Before + " before,", m.After + " after"}, p.Plain)
		if m.Reason.Text != "" {
			p.HangMessage(indent, m.Reason)
		}
	}
	p.Line("")
}

func (d *document) matches(c *comparison) {
	d.Block("## Compared: " + render.Sentence(c.Summary))
	if len(c.Matches) > 0 {
		d.Table([]string{"Outcome", "Suspect", "Where", "Before", "After", "Why"}, "|---|---|---|--:|--:|---|",
			lists.Map(c.Matches, func(m matchView) []string {
				return []string{render.Sentence(m.Outcome), render.Sentence(m.Title), render.Code(m.Name), m.Before, m.After, m.Reason.Markdown()}
			}))
	}
}
