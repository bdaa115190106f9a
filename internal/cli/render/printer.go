// Package render has what the reports of a process and of a fleet share: inert text, figures, the
// terminal's layout, Markdown, JSON, charts and the frame of an HTML page.
package render

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"
	"github.com/muesli/termenv"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/locale"
)

// The widths of text, in columns. Under minWidth the tables do not fit, and over maxWidth a
// sentence is hard to follow.
const (
	defaultWidth = 80
	minWidth     = 60
	maxWidth     = 120
)

// A Printer lays out inert text for a terminal.
type Printer struct {
	out   strings.Builder
	err   error
	Width int
	ascii bool
	Styles
}

// A Style gives text its colour, or returns it as it is.
type Style func(string) string

// Styles are named by role.
type Styles struct {
	Plain, Strong, Faint, Name, Bad, Unsure, Good Style
}

// NewPrinter takes the width in columns, or zero for 80.
func NewPrinter(width int, color, ascii bool) *Printer {
	// The caller has decided on colour, so the renderer probes no terminal. The
	// sixteen standard colours follow the user's own light or dark theme.
	r := lipgloss.NewRenderer(io.Discard)
	if r.SetColorProfile(termenv.Ascii); color {
		r.SetColorProfile(termenv.ANSI)
	}
	plain := r.NewStyle()
	style := func(s lipgloss.Style) Style { return func(text string) string { return s.Render(text) } }
	strong := func(c termenv.ANSIColor) Style { return style(plain.Bold(true).Foreground(lipgloss.ANSIColor(c))) }
	return &Printer{
		Width: min(max(cmp.Or(width, defaultWidth), minWidth), maxWidth),
		ascii: ascii,
		Styles: Styles{
			Plain: style(plain), Strong: style(plain.Bold(true)), Faint: style(plain.Faint(true)),
			Name: strong(termenv.ANSICyan), Bad: strong(termenv.ANSIRed), Unsure: strong(termenv.ANSIYellow), Good: strong(termenv.ANSIGreen),
		},
	}
}

// Flush writes all that was added.
func (p *Printer) Flush(w io.Writer) error {
	if p.err != nil {
		return p.err
	}
	_, err := io.WriteString(w, p.out.String())
	return err
}

func (p *Printer) encoded(text string) string {
	if p.ascii {
		return locale.ASCII(text)
	}
	return text
}

// Line prints text as it is.
func (p *Printer) Line(text string) {
	p.out.WriteString(p.encoded(strings.TrimRight(text, " ")))
	p.out.WriteByte('\n')
}

// Fits reports whether text needs no more than one line.
func (p *Printer) Fits(text string) bool { return ansi.StringWidth(p.encoded(text)) <= p.Width }

// Heading starts a section.
func (p *Printer) Heading(title string) {
	if p.out.Len() > 0 {
		p.Line("")
	}
	p.Hang("", title, p.Strong)
}

// Hang prints text with a hanging indent: lead, which may be styled, starts the first line, and the
// text wraps to the right of it.
func (p *Printer) Hang(lead, text string, style Style) {
	p.HangWords(lead, words(text), style)
}

// HangWords is [Printer.Hang] for text that may break only between the given words.
func (p *Printer) HangWords(lead string, words []string, style Style) {
	for _, line := range wrap(lists.Map(words, p.encoded), p.Width-ansi.StringWidth(lead)) { // encode first, since escapes are wider
		p.Line(lead + style(line))
		lead = blank(lead)
	}
}

// HangMessage is [Printer.Hang] for a message. Its command is left to the terminal to fold, so that
// it can be pasted.
func (p *Printer) HangMessage(lead string, m Message) {
	width := p.Width - ansi.StringWidth(lead)
	lines := wrap(lists.Map(words(m.Text), p.encoded), width)
	switch last, command := &lines[len(lines)-1], p.encoded(m.Command); {
	case command == "":
	case ansi.StringWidth(*last+" "+command) <= width:
		*last += " " + command
	default:
		lines = append(lines, command)
	}
	for _, line := range lines {
		p.Line(lead + line)
		lead = blank(lead)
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

// split breaks a word that is wider than a line, after punctuation if it can.
func split(w string, width int) []string {
	var lines []string
	for ansi.StringWidth(w) > width {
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

// VerdictStyle is the verdict's colour.
func (p *Printer) VerdictStyle(v analyze.Verdict) Style {
	switch v {
	case analyze.Leak:
		return p.Bad
	case analyze.NoLeak:
		return p.Good
	default:
		return p.Unsure
	}
}

// Separated appends the separator to all items but the last. Given to HangWords, the list then
// wraps only between items.
func Separated(list []string, separator string) []string {
	list = slices.Clone(list)
	for i := range len(list) - 1 {
		list[i] += separator
	}
	return list
}

// Label is the lead for one fact in a list of them.
func (p *Printer) Label(label string) string {
	return "   " + p.Faint(label) + strings.Repeat(" ", len("allocated  ")-len(label))
}

// Fact prints text after its [Printer.Label], unless it is empty.
func (p *Printer) Fact(label, text string, style Style) {
	if text != "" {
		p.Hang(p.Label(label), text, style)
	}
}

// Notes adds the section of notes, if there are any.
func (p *Printer) Notes(notes []Message) {
	if len(notes) == 0 {
		return
	}
	p.Heading("Notes")
	for _, n := range notes {
		p.HangMessage(" - ", n)
	}
}

func blank(text string) string { return strings.Repeat(" ", ansi.StringWidth(text)) }

// Headline prints the verdict with its summary, and below them what was examined.
func (p *Printer) Headline(v analyze.Verdict, headline, summary string, about []string) {
	lead := p.VerdictStyle(v)(headline) + "  "
	p.Hang(lead, summary, p.Plain)
	if len(about) > 0 {
		p.HangWords(blank(lead), Separated(about, ","), p.Faint)
	}
}

// Column returns an empty printer in the same styles, for one of several columns.
func (p *Printer) Column(width int) *Printer {
	return &Printer{Styles: p.Styles, ascii: p.ascii, Width: width}
}

// String returns what has been printed.
func (p *Printer) String() string { return p.out.String() }
