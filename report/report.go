// Package report renders an [analyze.Result] as text, JSON, Markdown or HTML.
// It decides nothing.
//
// Names come from the examined program, so every format shows them as inert
// text: none can carry a terminal escape, a bidirectional control or markup.
package report

import (
	"fmt"
	"io"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/cli/render"
)

// Format is the form of a report.
type Format string

// The formats. The zero Format is [Text].
const (
	Text     Format = "text"
	JSON     Format = "json"
	Markdown Format = "markdown"
	HTML     Format = "html"
)

// Options adjust a report. The zero value gives plain text in 80 columns.
type Options struct {
	Format Format
	// Color turns on terminal colours in text.
	Color bool
	// ASCII keeps text to that character set, for a locale that is not UTF-8.
	ASCII bool
	// Width is the number of columns for text, or zero for 80.
	Width int
	// Changes adds the table of what grew and shrank to text and Markdown. JSON
	// and HTML always have it.
	Changes bool
	// Inspection gives HTML its trees and histogram. It may be nil.
	Inspection *analyze.Inspection
}

// Write renders the result. It does not change it.
func Write(w io.Writer, r *analyze.Result, o Options) error {
	switch o.Format {
	case Text, "":
		p := newPrinter(o)
		p.report(newView(r), o.Changes)
		return p.Flush(w)
	case JSON:
		return render.WriteJSON(w, r)
	case Markdown:
		var d document
		d.report(newView(r), o.Changes)
		return d.Flush(w)
	case HTML:
		return writeHTML(w, r, o.Inspection)
	default:
		return unknownFormat(o.Format)
	}
}

func unknownFormat(f Format) error {
	return fmt.Errorf("unknown report format %q: use text, json, markdown or html", f)
}
