package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/lipgloss"

	"github.com/leakhunt/leakhunt/analyze"
)

// What a suspect shows in text, so that the first fits a screen of 24 lines.
// The other formats have the rest.
const (
	secondSiteShare = 0.1
	sparklineCells  = 12
)

func (p *printer) report(v *view, withChanges bool) {
	lead := p.verdictStyle(v.Verdict).Render(v.Headline) + "  "
	p.hang(lead, v.Summary, p.plain)
	if len(v.About) > 0 {
		p.hangWords(strings.Repeat(" ", lipgloss.Width(lead)), separated(v.About, ","), p.faint)
	}
	for _, s := range v.Full {
		p.suspect(s)
	}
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
	p.notes(v.Notes)
}

func (p *printer) verdictStyle(v analyze.Verdict) lipgloss.Style {
	switch v {
	case analyze.Leak:
		return p.bad
	case analyze.NoLeak:
		return p.good
	default:
		return p.unsure
	}
}

// separated appends the separator to all items but the last. Given to hangWords, the list then
// wraps only between items.
func separated(list []string, separator string) []string {
	list = slices.Clone(list)
	for i := range len(list) - 1 {
		list[i] += separator
	}
	return list
}

func (p *printer) label(label string) string {
	return "   " + p.faint.Render(label) + strings.Repeat(" ", len("allocated  ")-len(label))
}

func (p *printer) suspect(s suspectView) {
	style := p.unsure
	if s.Confidence == analyze.High {
		style = p.bad
	}
	p.line("")
	p.line(fmt.Sprintf("%-2d %s   %s   %s", s.Rank, p.strong.Render(s.Title), style.Render(s.Standing), p.faint.Render("id "+s.ID)))
	if s.Holder != "" {
		p.hang(p.label("held by"), s.Holder, p.name)
	}
	if s.Whose != "" {
		p.hang(p.label(""), s.Whose, p.faint)
	}
	p.size(s)
	p.inCommon(s.Values)
	for _, a := range s.Activities {
		p.activity(a)
	}
	if len(s.Activities) == 0 {
		p.sites(s.Sites)
	}
	if s.Advice != "" {
		p.hang(p.label("fix"), s.Advice, p.strong)
	}
	label := "evidence"
	for _, sentence := range s.Evidence {
		p.hang(p.label(label)+"- ", sentence, p.plain)
		label = ""
	}
	if route := s.Route(); len(route) > 1 {
		p.hangWords(p.label("path"), separated(route, " ->"), p.plain)
	}
	if len(s.SharedWith) > 0 {
		p.hangWords(p.label("also held"), separated(s.SharedWith, ","), p.plain)
	}
	if len(s.Activities) > 0 && len(s.Sites) > 0 {
		p.hangWords(p.label("allocated"), s.Sites[0].Line.words(), p.plain)
	}
	p.examples(s.Values)
}

func (f frameView) words() []string { return separated(present([]string{f.Function, f.Place}), " ") }

func (p *printer) activity(a activityView) {
	label, lead := p.label(a.Label), strings.Fields(a.Lead)
	if len(a.Calls) == 0 {
		p.hangWords(label, lead, p.plain)
	}
	for i, f := range a.Calls {
		p.hangWords(label, append(lead, f.words()...), p.plain)
		if i == 0 && f.Source != "" {
			p.hang(p.label("")+p.faint.Render("│ "), f.Source, p.plain)
		}
		if label, lead = p.label(""), []string{"<-"}; a.Alternatives {
			lead = []string{"or"}
		}
	}
}

func (p *printer) size(s suspectView) {
	figures := []string{s.Size}
	if s.Share > 0 {
		figures = append(figures, bar(s.Share)+" "+percent(s.Share))
	}
	if s.Growth != "" {
		figures = append(figures, sparkline(s.SeriesBytes, sparklineCells), s.Growth, s.Rate)
	}
	p.hangWords(p.label("size"), separated(present(append(figures, s.Alone())), " "), p.plain)
}

// sites shows the main allocating line with its source and callers, and names
// the next if that is a fair part of the suspect.
func (p *printer) sites(sites []siteView) {
	if len(sites) == 0 {
		return
	}
	top := sites[0]
	p.hangWords(p.label("allocated"), top.Line.words(), p.plain)
	if top.Line.Source != "" {
		p.hang(p.label("")+p.faint.Render("│ "), top.Line.Source, p.plain)
	} else if top.Callee != "" {
		p.hangWords(p.label(""), []string{"in its call to", top.Callee}, p.plain)
	}
	// As many callers as fit on one line, and always the first.
	var callers []string
	for i, f := range top.Callers {
		if i > 0 && f.inRuntime {
			break
		}
		if i > 0 && lipgloss.Width(p.label("")+strings.Join(callers, " ")+" <- "+f.Function) > p.width {
			break
		}
		callers = append(callers, "<- "+f.Function)
	}
	if len(callers) > 0 {
		p.hangWords(p.label(""), callers, p.faint)
	}
	next := slices.IndexFunc(sites, func(s siteView) bool { return s.Line != top.Line })
	if next >= 0 && share(sites[next].bytes, top.bytes) >= secondSiteShare {
		p.hangWords(p.label("and at"), sites[next].Line.words(), p.plain)
	}
}

func (p *printer) brief(suspects []suspectView) {
	if len(suspects) == 0 {
		return
	}
	p.heading("Other suspects")
	for _, s := range suspects {
		facts := present([]string{s.Title, s.Name, s.Size, s.Rate, s.Standing, "id " + s.ID})
		p.hangWords(fmt.Sprintf("%-2d ", s.Rank), separated(facts, ","), p.plain)
		p.inCommon(s.Values)
	}
}

func (p *printer) changes(changes []changeView) {
	p.section("What changed", []string{"before", "after", "change", "name"}, mapSlice(changes, func(c changeView) []string {
		return []string{c.Before, c.After, c.Change, c.Name}
	}))
}

func (p *printer) portions(title, nameHeader string, portions []portion) {
	if len(portions) == 0 {
		return
	}
	p.heading(title)
	header := []string{"size", "share", "change", nameHeader}
	rows := mapSlice(portions, func(part portion) []string {
		return []string{part.Size, fmt.Sprintf("%s %4s", bar(part.Share), percent(part.Share)), part.Change, part.Name}
	})
	p.table(header, rows, nil)
}

// withoutEmptyColumns drops the figures that no row knows.
func withoutEmptyColumns(header []string, rows [][]string) ([]string, [][]string) {
	for column := len(header) - 2; column >= 0; column-- {
		if slices.ContainsFunc(rows, func(row []string) bool { return row[column] != "" }) {
			continue
		}
		header = slices.Delete(header, column, column+1)
		for i := range rows {
			rows[i] = slices.Delete(rows[i], column, column+1)
		}
	}
	return header, rows
}

func (p *printer) notes(notes []string) {
	if len(notes) == 0 {
		return
	}
	p.heading("Notes")
	for _, n := range notes {
		p.hang(" - ", n, p.plain)
	}
}
