package report

import (
	"cmp"
	"errors"
	"io"
	"strings"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"
	"github.com/muesli/termenv"
	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/renderer"
	"github.com/olekukonko/tablewriter/tw"

	"github.com/leakhunt/leakhunt/internal/base/locale"
)

// The widths of text, in columns. Under minWidth the tables do not fit, and over maxWidth a
// sentence is hard to follow.
const (
	defaultWidth = 80
	minWidth     = 60
	maxWidth     = 120
)

// A printer lays out inert text for a terminal.
type printer struct {
	out   strings.Builder
	err   error
	width int
	ascii bool
	styles
}

// styles are named by role.
type styles struct {
	plain, strong, faint, name, bad, unsure, good lipgloss.Style
}

func newPrinter(o Options) *printer {
	// The caller has decided on colour, so the renderer probes no terminal. The
	// sixteen standard colours follow the user's own light or dark theme.
	r := lipgloss.NewRenderer(io.Discard)
	r.SetColorProfile(termenv.Ascii)
	if o.Color {
		r.SetColorProfile(termenv.ANSI)
	}
	plain := r.NewStyle()
	strong := plain.Bold(true)
	return &printer{
		width: min(max(cmp.Or(o.Width, defaultWidth), minWidth), maxWidth),
		ascii: o.ASCII,
		styles: styles{
			plain:  plain,
			strong: strong,
			faint:  plain.Faint(true),
			name:   strong.Foreground(lipgloss.ANSIColor(termenv.ANSICyan)),
			bad:    strong.Foreground(lipgloss.ANSIColor(termenv.ANSIRed)),
			unsure: strong.Foreground(lipgloss.ANSIColor(termenv.ANSIYellow)),
			good:   strong.Foreground(lipgloss.ANSIColor(termenv.ANSIGreen)),
		},
	}
}

func (p *printer) flush(w io.Writer) error {
	if p.err != nil {
		return p.err
	}
	_, err := io.WriteString(w, p.out.String())
	return err
}

func (p *printer) encoded(text string) string {
	if p.ascii {
		return locale.ASCII(text)
	}
	return text
}

func (p *printer) line(text string) {
	p.out.WriteString(p.encoded(strings.TrimRight(text, " ")))
	p.out.WriteByte('\n')
}

func (p *printer) heading(title string) {
	if p.out.Len() > 0 {
		p.line("")
	}
	p.hang("", title, p.strong)
}

// hang prints text with a hanging indent: lead, which may be styled, starts the first line, and the
// text wraps to the right of it.
func (p *printer) hang(lead, text string, style lipgloss.Style) {
	p.hangWords(lead, words(text), style)
}

func (p *printer) hangWords(lead string, words []string, style lipgloss.Style) {
	indent := ansi.StringWidth(lead)
	for _, line := range wrap(mapSlice(words, p.encoded), p.width-indent) { // encode first, since escapes are wider
		p.line(lead + style.Render(line))
		lead = strings.Repeat(" ", indent)
	}
}

// wrap fills lines with words. It always returns a line, and drops nothing.
func wrap(words []string, width int) []string {
	lines := []string{""}
	for _, w := range words {
		last := &lines[len(lines)-1]
		if *last != "" && ansi.StringWidth(*last)+1+ansi.StringWidth(w) <= width {
			*last += " " + w
			continue
		}
		if *last == "" {
			lines = lines[:len(lines)-1]
		}
		lines = append(lines, split(w, width)...)
	}
	return lines
}

// split breaks a word that is wider than a line, after punctuation if it can. A command
// is left to the terminal to fold, so that it can be pasted.
func split(w string, width int) []string {
	var lines []string
	for !endsInCommand(w) && ansi.StringWidth(w) > width {
		head := ansi.Truncate(w, width, "")
		if i := strings.LastIndexAny(head, " ./,[]"); i > len(head)/3 {
			head = head[:i+1]
		}
		if head == "" {
			break
		}
		lines, w = append(lines, head), w[len(head):]
	}
	return append(lines, w)
}

// table prints rows whose last column, a name, wraps in the room that the
// others leave. Those hold figures, and align to the right. For a tree, branches
// has the lines to draw before each row's name; otherwise it is nil.
func (p *printer) table(header []string, rows [][]string, branches []string) {
	header, rows = withoutEmptyColumns(header, rows)
	if branches == nil {
		branches = make([]string, len(rows))
	}
	const indent, gap = "  ", "  " // the table pads each side of a cell by one
	last := len(header) - 1
	room := p.width - len(indent+" ")
	align := make([]tw.Align, len(header))
	for column := range last {
		widest := ansi.StringWidth(header[column])
		for _, row := range rows {
			widest = max(widest, ansi.StringWidth(row[column]))
		}
		room -= widest + len(gap)
		align[column] = tw.AlignRight
	}
	align[last] = tw.AlignLeft

	var out strings.Builder
	t := newTable(&out, align)
	p.err = errors.Join(p.err, t.Append(header))
	for i, row := range rows {
		row[last] = strings.Join(wrapName(branches[i], row[last], room), "\n")
		p.err = errors.Join(p.err, t.Append(row))
	}
	p.err = errors.Join(p.err, t.Render())
	for i, line := range strings.Split(strings.TrimRight(out.String(), "\n"), "\n") {
		if i == 0 {
			line = p.faint.Render(strings.TrimRight(line, " "))
		}
		p.line(indent + line)
	}
}

// newTable leaves cells as they are given, and draws no rules.
func newTable(w io.Writer, align []tw.Align) *tablewriter.Table {
	return tablewriter.NewTable(w,
		tablewriter.WithRenderer(renderer.NewBlueprint(tw.Rendition{
			Borders:  tw.BorderNone,
			Settings: tw.Settings{Separators: tw.SeparatorsNone, Lines: tw.LinesNone},
		})),
		tablewriter.WithRowAlignmentConfig(tw.CellAlignment{PerColumn: align}),
		tablewriter.WithRowAutoWrap(tw.WrapNone),
		tablewriter.WithTrimSpace(tw.Off),
		tablewriter.WithEastAsian(tw.Off),
	)
}

// wrapName wraps a table's name, and keeps the branches of a tree beside it.
func wrapName(branches, name string, room int) []string {
	const leastRoom = 12
	lines := wrap(strings.Fields(name), max(room-ansi.StringWidth(branches), leastRoom))
	for i := range lines {
		lines[i] = branches + lines[i]
		branches = continueBranches.Replace(branches)
	}
	return lines
}

var continueBranches = strings.NewReplacer("├", "│", "└", " ")
