package report

import (
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/analyze"
)

func TestAFatalSpikeComesFirstAndItsNamesStayText(t *testing.T) {
	r := leakResult()
	r.Spikes = []analyze.Spike{{
		Time: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), RiseSeconds: 1.5, FromBytes: 40 * mib, PeakBytes: 512 * mib, Fatal: true, OutOfMemory: true,
		Holder: "main.rows\x1b[2J<b>", Evidence: []string{"it was live data"}, Advice: "Stream the table.",
		Sites: []analyze.Site{{Bytes: 400 * mib, Stack: []analyze.Frame{{Function: "main.readRow", Own: true}, {Function: "main.exportAll"}}}},
	}}
	for _, format := range []Format{Text, Markdown, HTML} {
		text := rendered(t, r, Options{Format: format, Width: 120})
		before, _, _ := strings.Cut(text, "Remove the callback")
		for _, want := range []string{"Spike at 2026", "512 MiB in 1.5 s", "killed for lack of memory", "main.exportAll", "live data", "Stream the table."} {
			if !strings.Contains(before, want) {
				t.Errorf("%s: %q does not come before the suspect's fix", format, want)
			}
		}
		if strings.Contains(text, "\x1b[2J") || format == HTML && strings.Contains(text, "2J<b>") {
			t.Errorf("%s: the holder's name is not inert", format)
		}
	}
}

func TestASpikeWithoutAStackIsReportedInUTC(t *testing.T) {
	r := &analyze.Result{Spikes: []analyze.Spike{{Time: time.Date(2026, 1, 2, 4, 4, 5, 0, time.FixedZone("", 3600))}}}
	for _, format := range []Format{Text, Markdown, HTML} {
		if text := rendered(t, r, Options{Format: format}); !strings.Contains(text, "03:04:05") {
			t.Errorf("%s: %s", format, text)
		}
	}
}
