package report

import (
	"cmp"
	"strings"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/units"
)

// A matchView is what became of one suspect, in words. Its strings are inert.
type matchView struct {
	Outcome, Title, Name  string
	Before, After, Reason string
	// Tone is the verdict whose colour it takes.
	Tone analyze.Verdict
}

var outcomeTones = map[analyze.Outcome]analyze.Verdict{
	analyze.OutcomeGone:    analyze.NoLeak,
	analyze.OutcomeUnknown: analyze.Inconclusive,
}

func newMatchView(m analyze.Match, target analyze.Target) matchView {
	rate := func(s *analyze.Sighting) string {
		switch {
		case s == nil && m.FloorBytesPerSecond > 0:
			return "under " + units.Bytes(3600*m.FloorBytesPerSecond) + "/h"
		case s == nil, s.GrowthBytesPerSecond <= 0:
			return "not known"
		}
		return "+" + units.Bytes(3600*s.GrowthBytesPerSecond) + "/h"
	}
	return matchView{
		Outcome: inert(strings.ToUpper(string(m.Outcome))), Tone: cmp.Or(outcomeTones[m.Outcome], analyze.Leak),
		Title:  cmp.Or(inTermsOf(target, kindTitles[m.Kind], jvmTitles[m.Kind]), inert(string(m.Kind))),
		Name:   shortName(m.Name),
		Before: rate(m.Before), After: rate(m.After), Reason: prose(m.Reason),
	}
}

func (p *printer) matches(c *comparison) {
	if c.Summary == "" {
		return
	}
	p.hang(p.strong.Render("COMPARED")+"  ", c.Summary, p.plain)
	const leadColumns = len("COMPARED  ")
	indent := strings.Repeat(" ", leadColumns)
	for _, m := range c.Matches {
		p.line("")
		p.hang(p.verdictStyle(m.Tone).Render(m.Outcome)+indent[min(len(m.Outcome), leadColumns-1):], cmp.Or(m.Name, m.Title), p.name)
		p.hangWords(indent, []string{m.Title + ":", m.Before + " before,", m.After + " after"}, p.plain)
		if m.Reason != "" {
			p.hang(indent, m.Reason, p.plain)
		}
	}
	p.line("")
}

func (d *document) matches(c *comparison) {
	if c.Summary == "" {
		return
	}
	d.block("## Compared: " + sentence(c.Summary))
	if len(c.Matches) > 0 {
		d.table([]string{"Outcome", "Suspect", "Where", "Before", "After", "Why"}, "|---|---|---|--:|--:|---|",
			mapSlice(c.Matches, func(m matchView) []string {
				return []string{sentence(m.Outcome), sentence(m.Title), code(m.Name), m.Before, m.After, sentence(m.Reason)}
			}))
	}
}
