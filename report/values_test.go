package report

import (
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"

	"github.com/leakhunt/leakhunt/analyze"
)

func TestValuesStayTextInEveryFormatAndTheReportSaysItHasThem(t *testing.T) {
	const hostile = "trial-`` <img src=x> [a](http://a.example)\x1b[2J\n```\n<img src=y>"
	pattern := []analyze.Pattern{{Field: hostile, Pattern: hostile, Count: 2, Distinct: 2}}
	r := &analyze.Result{Verdict: analyze.Leak, Suspects: []analyze.Suspect{{
		Kind: analyze.GrowingCollection, Confidence: analyze.High,
		Values: &analyze.Values{
			New: true, Members: 9, Read: 2, Patterns: pattern, Peers: pattern,
			Examples: [][]analyze.FieldValue{{{Field: hostile, Value: hostile}, {Value: "```"}, {Value: hostile}}},
		},
	}}}
	for _, format := range []Format{Text, Markdown, HTML} {
		var out, page strings.Builder
		if err := Write(&out, r, Options{Format: format, Width: 120}); err != nil {
			t.Fatal(err)
		}
		for _, want := range []string{"trial-", "a sample of 2 from 9 new members", dataWarning} {
			if !strings.Contains(out.String(), want) {
				t.Errorf("%s lacks %q", format, want)
			}
		}
		switch format {
		case HTML:
			page.WriteString(out.String())
		case Markdown:
			parser := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe()))
			if err := parser.Convert([]byte(out.String()), &page); err != nil {
				t.Fatal(err)
			}
		}
		if strings.Contains(out.String(), "\x1b") || strings.Contains(page.String(), "<img") || strings.Contains(page.String(), `"http://a.example`) {
			t.Errorf("%s acts on a value:\n%s", format, out.String())
		}
	}
}
