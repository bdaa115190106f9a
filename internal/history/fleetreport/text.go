package fleetreport

import (
	"fmt"
	"strings"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/cli/render"
)

type printer struct{ *render.Printer }

func (p *printer) history(v *view) {
	p.Headline(v.Verdict, v.Headline, v.Summary, v.About)
	for _, in := range v.Full {
		p.instance(v, in)
	}
	if v.Command != "" {
		p.Heading("To find what holds the memory in " + v.CommandFor)
		p.Line("   " + p.Name.Render(v.Command)) // never wrapped, so that it can be copied
	}
	if len(v.Rows) > 0 {
		p.Line("")
	}
	for _, in := range v.Rows {
		p.instanceRow(v, in)
	}
	if v.Omitted != "" {
		p.Hang("   ", v.Omitted, p.Faint)
	}
	p.Notes(v.Notes)
}

// historyCells is the width of a row's sparkline: two cells a day for a history of a week.
const historyCells = 14

func (p *printer) instance(v *view, in instanceView) {
	style := p.VerdictStyle(in.Verdict)
	p.Line("")
	p.HangWords(fmt.Sprintf("%-2d %s   ", in.Rank, style.Render(in.Status)), []string{in.Name}, p.Name)
	p.Line(p.Label("history") + style.Render(v.sparkline(in, 3*historyCells)) + "  " + in.Size)
	limit := in.Limit
	if in.TimeToLimit != "" {
		limit += ", reached in about " + in.TimeToLimit
	}
	for _, fact := range [][2]string{{"why", in.Summary}, {"growth", in.Growth()}, {"limit", limit}, {"restarts", in.Restarts}} {
		if fact[1] != "" {
			p.Hang(p.Label(fact[0]), fact[1], p.Plain)
		}
	}
}

// instanceRow takes one line for a cleared instance, and adds the facts for any other.
func (p *printer) instanceRow(v *view, in instanceView) {
	style := p.VerdictStyle(in.Verdict)
	status := style.Render(fmt.Sprintf("%-14s", in.Status))
	p.HangWords(fmt.Sprintf("%-2d %s %s  ", in.Rank, status, v.sparkline(in, historyCells)), []string{in.Name}, p.Plain)
	facts := []string{in.Growth()}
	if in.Verdict == analyze.Inconclusive {
		facts = []string{in.Summary}
	}
	if in.TimeToLimit != "" {
		facts = append(facts, "limit in "+in.TimeToLimit)
	}
	if n := in.instance.Restarts; n != nil && *n > 0 {
		facts = append(facts, render.Counted(*n, "restart"))
	}
	if facts = render.Present(facts); len(facts) > 0 {
		p.Hang("   ", strings.Join(facts, "; "), p.Faint)
	}
}
