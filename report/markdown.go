package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/cli/render"
)

// markdownSites is how many allocation stacks a suspect shows. It keeps a report well inside the
// 65,536 characters of a GitHub comment.
const markdownSites = 3

// A document writes results as Markdown.
type document struct{ render.Document }

func (d *document) report(v *view, withChanges bool) {
	d.Block("## " + strings.TrimSuffix(render.Sentence(v.Headline)+": "+render.Sentence(v.Summary), ": "))
	if len(v.About) > 0 {
		d.Block(render.Sentence(strings.Join(v.About, ", ")))
	}
	d.spikes(v.Fatal)
	if len(v.Full) > 1 || len(v.Brief) > 0 {
		d.Table([]string{"#", "Suspect", "Where", "Size", "Growth", "Status", "ID"}, "|--:|---|---|--:|--:|---|---|",
			lists.Map(slices.Concat(v.Full, v.Brief), func(s suspectView) []string {
				return []string{fmt.Sprint(s.Rank), render.Sentence(s.Title), render.Code(s.Name), s.Size, s.Rate, render.Sentence(s.Standing), render.Code(s.ID)}
			}))
	}
	for _, s := range v.Full {
		d.suspect(s)
	}
	d.spikes(v.Spikes)
	if withChanges && len(v.Changes) > 0 {
		d.Block("### What changed")
		d.Table([]string{"Name", "Before", "After", "Change"}, "|---|--:|--:|--:|",
			lists.Map(v.Changes, func(c changeView) []string { return []string{render.Code(c.Name), c.Before, c.After, c.Change} }))
	}
	if v.ShowLargest() {
		d.Block("### " + v.LargestTitle)
		d.Table([]string{"Name", "Size", "Share"}, "|---|--:|--:|",
			lists.Map(v.Largest, func(p portion) []string { return []string{render.Code(p.Name), p.Size, percent(p.Share)} }))
	}
	if v.RSS != nil {
		d.Block("### Where is my RSS? " + v.RSS.Total + " resident")
		d.Table([]string{"Part", "Size", "Share", "Change"}, "|---|--:|--:|--:|",
			lists.Map(v.RSS.Parts, func(p portion) []string { return []string{p.Name, p.Size, percent(p.Share), p.Change} }))
	}
	d.Notes("### Notes", v.Notes)
}

func percent(share float64) string { return render.Sentence(render.Percent(share)) }

func (d *document) suspect(s suspectView) {
	d.Block(fmt.Sprintf("### %d. %s (%s)", s.Rank, render.Sentence(s.Title), render.Sentence(s.Standing)))
	var facts []string
	add := func(label string, values ...string) { facts = append(facts, render.Fact(label, values...)) }
	add("Held by", render.Code(s.Holder), render.Sentence(s.Whose))
	add("Size", s.Size, render.Sentence(s.ShareText()), s.Alone())
	add("Growth", s.Growth, s.Rate, render.Sparkline(s.Series, sparklineCells))
	if g := s.Gathered; g != nil {
		add("Gathered", g.Sparkline, g.Since)
	}
	for _, a := range s.Activities {
		between := " ← "
		if a.Alternatives {
			between = " or "
		}
		calls := lists.Map(a.Calls, frameView.markdown)
		add(a.Title(), strings.TrimSpace(render.Sentence(a.Lead)+" "+strings.Join(calls, between)))
	}
	if route := s.Route(); len(route) > 1 {
		add("Path", strings.Join(lists.Map(route, render.Code), " → "))
	}
	add("Also held by", lists.Map(s.SharedWith, render.Code)...)
	d.Block(append(facts, allocated(s.Sites), render.Fact("ID", render.Code(s.ID)))...)
	d.findings(s.Evidence, s.Advice)
	d.values(s.Values)
	d.stacks(s.Sites)
}

func (f frameView) markdown() string {
	return render.Join(" ", render.Code(f.Function), render.Code(f.Place))
}

func allocated(sites []siteView) string {
	if len(sites) == 0 {
		return ""
	}
	return render.Fact("Allocated", sites[0].Line.markdown())
}

func (d *document) findings(evidence []string, advice string) {
	if len(evidence) > 0 {
		d.Block("**Evidence**")
		d.Block(lists.Map(evidence, render.Bullet)...)
	}
	if advice != "" {
		d.Block("**Fix:** " + render.Sentence(advice))
	}
}

func (d *document) stacks(sites []siteView) {
	if len(sites) == 0 {
		return
	}
	var lines []string
	for _, site := range sites[:min(len(sites), markdownSites)] {
		lines = append(lines, site.Size)
		for _, f := range site.Stack {
			lines = append(lines, strings.TrimRight("  "+f.FullFunction+"  "+f.Place, " "))
			if f.Source != "" {
				lines = append(lines, "    > "+f.Source)
			}
		}
	}
	text := strings.Join(lines, "\n")
	f := render.Fence(text, 3)
	d.Block("<details><summary>Allocation stacks</summary>")
	d.Block(f+"text", text, f)
	d.Block("</details>")
}
