// Package fleetreport renders the verdict on a fleet as text, JSON, Markdown or HTML.
package fleetreport

import (
	"fmt"
	"io"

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
