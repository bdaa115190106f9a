// Package fleetreport renders the verdict on a fleet as text, JSON, Markdown or HTML.
package fleetreport

import (
	"fmt"
	"io"
	"strings"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/cli/render"
	"github.com/leakhunt/leakhunt/internal/history"
	"github.com/leakhunt/leakhunt/report"
)

// Write renders the verdict on a fleet. Only JSON has every instance of a large one.
func Write(w io.Writer, h *history.Result, o report.Options) error {
	switch o.Format {
	case report.Text, "":
		const inFull, inTable = 3, 15 // about two screens
		p := printer{render.NewPrinter(o.Width, o.Color, o.ASCII)}
		p.history(newView(h, inFull, inTable))
		return p.Flush(w)
	case report.JSON:
		return render.WriteJSON(w, h)
	case report.Markdown:
		const inTable = 50 // to fit in a GitHub comment
		var d document
		d.history(newView(h, 0, inTable))
		return d.Flush(w)
	case report.HTML:
		const inFull, inTable = 10, 2000
		return writeHTML(w, newView(h, inFull, inTable))
	default:
		return fmt.Errorf("a history cannot be written as %q: use text, json, markdown or html", o.Format)
	}
}

type printer struct{ *render.Printer }

func (p *printer) history(v *view) {
	p.Headline(v.Verdict, v.Headline, v.Summary, v.About)
	for _, in := range v.Full {
		p.instance(v, in)
	}
	if v.Command != "" {
		p.Heading("To find what holds the memory in " + v.CommandFor)
		p.Line("   " + p.Name(v.Command)) // never wrapped, so that it can be copied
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
	p.HangWords(fmt.Sprintf("%-2d %s   ", in.Rank, style(in.Status)), []string{in.Name}, p.Name)
	p.Line(p.Label("history") + style(v.sparkline(in, 3*historyCells)) + "  " + in.Size)
	p.Fact("why", in.Summary, p.Plain)
	p.Fact("growth", in.Growth(), p.Plain)
	p.Fact("limit", render.Join(", reached in about ", in.Limit, in.TimeToLimit), p.Plain)
	p.Fact("restarts", in.Restarts, p.Plain)
}

// instanceRow takes one line for a cleared instance, and adds the facts for any other.
func (p *printer) instanceRow(v *view, in instanceView) {
	style := p.VerdictStyle(in.Verdict)
	status := style(fmt.Sprintf("%-14s", in.Status))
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

type document struct{ render.Document }

func (d *document) history(v *view) {
	d.Block("## " + render.Sentence(v.Headline) + ": " + render.Sentence(v.Summary))
	d.Block(strings.Join([]string{render.Code(v.About[0]), v.About[1], render.Code(v.About[2])}, ", "))
	if len(v.Rows) > 0 {
		header := []string{"#", "Instance", "Verdict", "History", "Growth", "Restarts", "Time to limit", "Why"}
		d.Table(header, "|--:|---|---|---|---|--:|--:|---|", lists.Map(v.Rows, func(in instanceView) []string {
			return []string{
				fmt.Sprint(in.Rank), render.Code(in.Name), in.Status, render.Code(v.sparkline(in, historyCells)),
				in.Growth(), in.Restarts, in.TimeToLimit, render.Sentence(in.Summary),
			}
		}))
	}
	d.Block(v.Omitted)
	if v.Command != "" {
		d.Block("To find what holds the memory in " + render.Code(v.CommandFor) + ":")
		d.Block(render.Fence(v.Command, 3), v.Command, render.Fence(v.Command, 3))
	}
	d.Notes("### Notes", v.Notes)
}
