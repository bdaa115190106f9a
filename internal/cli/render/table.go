package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// Table prints columns of figures and a last one of names, which wrap in the room that is left. For
// a tree, branches has the lines to draw before each row's name; otherwise it is nil.
func (p *Printer) Table(header []string, rows [][]string, branches []string) {
	const indent, leastRoom = "  ", 12
	if branches == nil {
		branches = make([]string, len(rows))
	}
	last := len(header) - 1
	figures := alignFigures(header[:last], rows)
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
func alignFigures(header []string, rows [][]string) []string {
	lines := make([]string, 1+len(rows))
	for column, title := range header {
		cells := Map(rows, func(row []string) string { return row[column] })
		if width := slices.Max(append(Map(cells, ansi.StringWidth), 0)); width > 0 {
			for i, cell := range slices.Insert(cells, 0, title) {
				lines[i] += fmt.Sprintf(" %*s ", max(width, len(title)), cell)
			}
		}
	}
	return lines
}

// ContinueBranches returns the lines of a tree that pass below the given ones.
func ContinueBranches(branches string) string { return continued.Replace(branches) }

var continued = strings.NewReplacer("├", "│", "└", " ")
