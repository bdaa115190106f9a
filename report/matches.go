package report

import (
	"cmp"
	"strings"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/cli/render"
)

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
	if c.Summary == "" {
		return
	}
	p.Hang(p.Strong.Render("COMPARED")+"  ", c.Summary, p.Plain)
	const leadColumns = len("COMPARED  ")
	indent := strings.Repeat(" ", leadColumns)
	for _, m := range c.Matches {
		p.Line("")
		p.Hang(p.VerdictStyle(m.Tone).Render(m.Outcome)+indent[min(len(m.Outcome), leadColumns-1):], cmp.Or(m.Name, m.Title), p.Name)
		p.HangWords(indent, []string{m.Title + ":", m.Before + " before,", m.After + " after"}, p.Plain)
		if m.Reason.Text != "" {
			p.HangMessage(indent, m.Reason)
		}
	}
	p.Line("")
}

func (d *document) matches(c *comparison) {
	if c.Summary == "" {
		return
	}
	d.Block("## Compared: " + render.Sentence(c.Summary))
	if len(c.Matches) > 0 {
		d.Table([]string{"Outcome", "Suspect", "Where", "Before", "After", "Why"}, "|---|---|---|--:|--:|---|",
			render.Map(c.Matches, func(m matchView) []string {
				return []string{render.Sentence(m.Outcome), render.Sentence(m.Title), render.Code(m.Name), m.Before, m.After, m.Reason.Markdown()}
			}))
	}
}
