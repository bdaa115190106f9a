package render

import (
	"errors"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/renderer"
	"github.com/olekukonko/tablewriter/tw"

	"github.com/leakhunt/leakhunt/internal/base/lists"
)

// Table prints columns of figures and a last one of names, which wrap in the room that is left. For
// a tree, branches has the lines to draw before each row's name; otherwise it is nil.
func (p *Printer) Table(header []string, rows [][]string, branches []string) {
	const indent, leastRoom = "  ", 12
	if branches == nil {
		branches = make([]string, len(rows))
	}
	last := len(header) - 1
	figures, err := alignFigures(header[:last], lists.Map(rows, func(row []string) []string { return row[:last] }))
	if err != nil {
		p.err = err
		return
	}
	p.Line(indent + p.Faint(figures[0]+" "+header[last]))
	for i, row := range rows {
		lead, branch := indent+figures[i+1]+" ", branches[i]
		room := max(p.Width-ansi.StringWidth(lead+branch), leastRoom)
		for _, name := range wrap(strings.Fields(row[last]), room) {
			p.Line(lead + branch + name)
			lead, branch = blank(lead), ContinueBranches(branch)
		}
	}
}

// alignFigures returns a line for the header and one for each row. A column that no row fills is left out.
func alignFigures(header []string, rows [][]string) ([]string, error) {
	var out strings.Builder
	t := tablewriter.NewTable(&out,
		tablewriter.WithRenderer(renderer.NewBlueprint(tw.Rendition{
			Borders:  tw.BorderNone,
			Settings: tw.Settings{Separators: tw.SeparatorsNone, Lines: tw.LinesNone},
		})),
		tablewriter.WithHeaderAlignment(tw.AlignRight),
		tablewriter.WithRowAlignment(tw.AlignRight),
		tablewriter.WithHeaderAutoFormat(tw.Off),
		tablewriter.WithAutoHide(tw.On),
		tablewriter.WithTrimLine(tw.Off),
		tablewriter.WithEastAsian(tw.Off),
	)
	t.Header(header)
	err := errors.Join(t.Bulk(rows), t.Render())
	return strings.Split(out.String(), "\n"), err
}

// ContinueBranches returns the lines of a tree that pass below the given ones.
func ContinueBranches(branches string) string { return continued.Replace(branches) }

var continued = strings.NewReplacer("├", "│", "└", " ")
