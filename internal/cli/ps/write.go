package ps

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/base/wording"
	"github.com/leakhunt/leakhunt/internal/cli/render"
)

const unknown = "-"

// WriteText writes a header, and one line for each process.
func (l List) WriteText(w io.Writer) error {
	const gap = 2
	table := tabwriter.NewWriter(w, 0, 0, gap, ' ', 0)
	fmt.Fprintln(table, "PID\tNAME\tVERSION\tRSS\tAGE\tENDPOINT")
	for _, p := range l.Processes {
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\t%s\n",
			p.PID, wording.OneLine(p.Name), wording.OneLine(p.version()), p.rss(), p.age(), p.endpoints())
	}
	return table.Flush()
}

// WriteJSON writes one object. Its names have no character that acts on a terminal.
func (l List) WriteJSON(w io.Writer) error {
	l.Processes = slices.Clone(l.Processes)
	for i := range l.Processes {
		p := &l.Processes[i]
		p.Name, p.Version, p.Runtime = wording.OneLine(p.Name), wording.OneLine(p.Version), wording.OneLine(p.Runtime)
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(l)
}

func (p Process) version() string {
	if p.Version == "" {
		return p.Runtime
	}
	return p.Version + " (" + p.Runtime + ")"
}

func (p Process) rss() string { return cmp.Or(render.Nonzero(p.RSSBytes, units.Bytes), unknown) }

func (p Process) age() string {
	if p.AgeSeconds == 0 {
		return unknown
	}
	return units.Duration(time.Duration(p.AgeSeconds) * time.Second)
}

func (p Process) endpoints() string {
	const mostShown = 4
	if more := len(p.Endpoints) - mostShown; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(p.Endpoints[:mostShown], " "), more)
	}
	return cmp.Or(strings.Join(p.Endpoints, " "), unknown)
}
