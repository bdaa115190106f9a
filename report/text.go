package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/cli/render"
)

// screenLines is the height of a small terminal, which the headline and the first suspect must fit.
// The other formats have what is left out.
const (
	screenLines     = 24
	secondSiteShare = 0.1
	sparklineCells  = 12
)

// A brevity says how much of a suspect is left out. Each leaves out what those before it do.
type brevity int

const (
	inFull brevity = iota
	withoutCoHolders
	withoutAllocation
	withoutPath
	withoutSource
	withoutAlternatives
	withoutCallers
	withoutLaterEvidence
)

// A printer writes results as text.
type printer struct{ *render.Printer }

func newPrinter(o Options) *printer { return &printer{render.NewPrinter(o.Width, o.Color, o.ASCII)} }

func (p *printer) report(v *view, withChanges bool) {
	p.Headline(v.Verdict, v.Headline, v.Summary, v.About)
	p.spikes(v.Fatal)
	room := screenLines - strings.Count(p.String(), "\n")
	for _, s := range v.Full {
		p.suspect(s, p.brevityFor(s, room))
	}
	p.spikes(v.Spikes)
	p.brief(v.Brief)
	if withChanges {
		p.changes(v.Changes)
	}
	if v.ShowLargest() {
		p.portions(v.LargestTitle, "name", v.Largest)
	}
	if v.RSS != nil {
		p.portions("Where is my RSS? "+v.RSS.Total+" resident", "part", v.RSS.Parts)
	}
	p.Notes(v.Notes)
}

// brevityFor returns the least that must be left out for a suspect to fit into some lines.
func (p *printer) brevityFor(s suspectView, lines int) brevity {
	b := inFull
	for ; b < withoutLaterEvidence; b++ {
		trial := &printer{p.Column(p.Width)}
		if trial.suspect(s, b); strings.Count(trial.String(), "\n") <= lines {
			break
		}
	}
	return b
}

func (p *printer) suspect(s suspectView, b brevity) {
	style := p.Unsure
	if s.Confidence == analyze.High {
		style = p.Bad
	}
	p.Line("")
	p.Line(fmt.Sprintf("%-2d %s   %s   %s", s.Rank, p.Strong(s.Title), style(s.Standing), p.Faint("id "+s.ID)))
	p.holder(s)
	p.size(s)
	if g := s.Gathered; g != nil {
		p.HangWords(p.Label("gathered"), []string{g.Sparkline + " ", g.Since}, p.Plain)
	}
	p.inCommon(s.Values)
	for _, a := range s.Activities {
		p.activity(a, b)
	}
	switch {
	case len(s.Activities) > 0:
	case len(s.Sites) > 0 && s.Holder != "" && b >= withoutAllocation: // the holder says more
		p.HangWords(p.Label("allocated"), s.Sites[0].Line.words(), p.Plain)
	default:
		p.sites(s.Sites)
	}
	p.Fact("fix", s.Advice, p.Strong)
	p.evidence(s.Evidence, b)
	if route := s.Route(); len(route) > 1 && b < withoutPath {
		p.HangWords(p.Label("path"), render.Separated(route, " ->"), p.Plain)
	}
	if len(s.SharedWith) > 0 && b < withoutCoHolders {
		p.HangWords(p.Label("also held"), render.Separated(s.SharedWith, ","), p.Plain)
	}
	if len(s.Activities) > 0 && len(s.Sites) > 0 && b < withoutAllocation && !s.showsLine(s.Sites[0].Line) {
		p.HangWords(p.Label("allocated"), s.Sites[0].Line.words(), p.Plain)
	}
}

func (s suspectView) showsLine(line frameView) bool {
	return slices.ContainsFunc(s.Activities, func(a activityView) bool {
		return slices.ContainsFunc(a.Calls, func(f frameView) bool { return f.Place == line.Place })
	})
}

// holder puts whose code it is on the same line, if there is room.
func (p *printer) holder(s suspectView) {
	if line := p.Label("held by") + p.Name(s.Holder) + "  " + p.Faint(s.Whose); s.Holder != "" && s.Whose != "" && p.Fits(line) {
		p.Line(line)
		return
	}
	p.Fact("held by", s.Holder, p.Name)
	p.Fact("", s.Whose, p.Faint)
}

func (p *printer) evidence(sentences []string, b brevity) {
	const leastShown = 2 // what it is, and whether it will stop
	if more := len(sentences) - leastShown; b >= withoutLaterEvidence && more > 0 {
		sentences = append(sentences[:leastShown:leastShown], fmt.Sprintf("%d more with --format markdown", more))
	}
	label := "evidence"
	for _, sentence := range sentences {
		p.Hang(p.Label(label)+"- ", sentence, p.Plain)
		label = ""
	}
}

func (f frameView) words() []string {
	return render.Separated(render.Present([]string{f.Function, f.Place}), " ")
}

func (p *printer) activity(a activityView, b brevity) {
	switch {
	case b < withoutAlternatives:
	case a.Label == orLabel:
		return
	case a.Alternatives:
		a.Calls = a.Calls[:1]
	}
	label, lead := p.Label(a.Label), strings.Fields(a.Lead)
	if len(a.Calls) == 0 {
		p.HangWords(label, lead, p.Plain)
	}
	for i, f := range a.Calls {
		if i > 0 && !f.Own && b >= withoutCallers {
			continue
		}
		p.HangWords(label, append(lead, f.words()...), p.Plain)
		if i == 0 && f.Source != "" && b < withoutSource {
			p.Hang(p.Label("")+p.Faint("│ "), f.Source, p.Plain)
		}
		if label, lead = p.Label(""), []string{"<-"}; a.Alternatives {
			lead = []string{"or"}
		}
	}
}

func (p *printer) size(s suspectView) {
	figures := []string{s.Size}
	if s.Share > 0 {
		figures = append(figures, render.Bar(s.Share)+" "+render.Percent(s.Share))
	}
	if s.Growth != "" {
		figures = append(figures, render.Sparkline(s.Series, sparklineCells), s.Growth, s.Rate)
	}
	p.HangWords(p.Label("size"), render.Separated(render.Present(append(figures, s.Alone())), " "), p.Plain)
}

// sites shows the main allocating line with its source and callers, and names
// the next if that is a fair part of the suspect.
func (p *printer) sites(sites []siteView) {
	if len(sites) == 0 {
		return
	}
	top := sites[0]
	p.HangWords(p.Label("allocated"), top.Line.words(), p.Plain)
	if top.Line.Source != "" {
		p.Hang(p.Label("")+p.Faint("│ "), top.Line.Source, p.Plain)
	} else if top.Callee != "" {
		p.HangWords(p.Label(""), []string{"in its call to", top.Callee}, p.Plain)
	}
	// As many callers as fit on one line, and always the first.
	var callers []string
	for i, f := range top.Callers {
		if i > 0 && (f.inRuntime || !p.Fits(p.Label("")+strings.Join(callers, " ")+" <- "+f.Function)) {
			break
		}
		callers = append(callers, "<- "+f.Function)
	}
	if len(callers) > 0 {
		p.HangWords(p.Label(""), callers, p.Faint)
	}
	next := slices.IndexFunc(sites, func(s siteView) bool { return s.Line != top.Line })
	if next >= 0 && render.Share(sites[next].bytes, top.bytes) >= secondSiteShare {
		p.HangWords(p.Label("and at"), sites[next].Line.words(), p.Plain)
	}
}

func (p *printer) brief(suspects []suspectView) {
	if len(suspects) == 0 {
		return
	}
	p.Heading("Other suspects")
	for _, s := range suspects {
		facts := render.Present([]string{s.Title, s.Name, s.Size, s.Rate, s.Standing, "id " + s.ID})
		p.HangWords(fmt.Sprintf("%-2d ", s.Rank), render.Separated(facts, ","), p.Plain)
		p.inCommon(s.Values)
	}
}

func (p *printer) changes(changes []changeView) {
	p.section("What changed", []string{"before", "after", "change", "name"}, lists.Map(changes, func(c changeView) []string {
		return []string{c.Before, c.After, c.Change, c.Name}
	}))
}

func (p *printer) portions(title, nameHeader string, portions []portion) {
	rows := lists.Map(portions, func(part portion) []string {
		return []string{part.Size, fmt.Sprintf("%s %4s", render.Bar(part.Share), render.Percent(part.Share)), part.Change, part.Name}
	})
	p.section(title, []string{"size", "share", "change", nameHeader}, rows)
}
