package fleetreport

import (
	"fmt"
	"strings"

	"github.com/leakhunt/leakhunt/internal/cli/render"
)

type document struct{ render.Document }

func (d *document) history(v *view) {
	d.Block("## " + render.Sentence(v.Headline) + ": " + render.Sentence(v.Summary))
	d.Block(strings.Join([]string{render.Code(v.About[0]), v.About[1], render.Code(v.About[2])}, ", "))
	if len(v.Rows) > 0 {
		header := []string{"#", "Instance", "Verdict", "History", "Growth", "Restarts", "Time to limit", "Why"}
		d.Table(header, "|--:|---|---|---|---|--:|--:|---|", render.Map(v.Rows, func(in instanceView) []string {
			return []string{
				fmt.Sprint(in.Rank), render.Code(in.Name), in.Status, render.Code(v.sparkline(in, historyCells)),
				in.Growth(), in.Restarts, in.TimeToLimit, render.Sentence(in.Summary),
			}
		}))
	}
	if v.Omitted != "" {
		d.Block(v.Omitted)
	}
	if v.Command != "" {
		d.Block("To find what holds the memory in " + render.Code(v.CommandFor) + ":")
		d.Block(render.Fence(v.Command, 3), v.Command, render.Fence(v.Command, 3))
	}
	d.Notes("### Notes", v.Notes)
}
