package report

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/leakhunt/leakhunt/analyze"
)

const (
	controls   = "\x1b[2J\x1b]0;title\a\r\n\u009b31m\u202eabc\u2066\u200b\u2028\x7f\U000e0041"
	htmlMarkup = `</script></title><i id="injected">"'><!--`
)

// fillStrings sets every string that can be reached, so that a new field is
// tested without anyone remembering to.
func fillStrings(v reflect.Value, s string) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(s)
	case reflect.Pointer:
		fillStrings(v.Elem(), s)
	case reflect.Slice:
		for i := range v.Len() {
			fillStrings(v.Index(i), s)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				fillStrings(value, s)
			}
		}
	}
}

func named[T any](value *T, name string) *T {
	fillStrings(reflect.ValueOf(value), name)
	return value
}

func TestNoFormatPassesOnAControlCharacter(t *testing.T) {
	r, in := named(leakResult(), controls+"\xff"), named(inspection(), controls+"\xff")
	outputs := []string{renderInspection(t, in, Options{}), renderInspection(t, in, Options{Format: JSON})}
	for _, format := range formats {
		o := Options{Format: format, Changes: true, Inspection: in}
		outputs = append(outputs, rendered(t, r, o), rendered(t, named(healthyResult(), controls), o), renderComparison(t, r, r, o))
	}
	for i, out := range outputs {
		if strings.ContainsAny(strings.ReplaceAll(out, "\r\n", "\n"), "\x1b\a\r\u009b\u202e\u2066\u200b\u2028\x7f\U000e0041") || !strings.Contains(out, "abc") {
			t.Errorf("output %d: %q", i, out)
		}
	}
}

func TestJSONKeepsNamesExact(t *testing.T) {
	var got analyze.Result
	err := json.Unmarshal([]byte(rendered(t, named(leakResult(), controls), Options{Format: JSON})), &got)
	if err != nil || got.Suspects[0].Holder != controls {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestNamesAreNeverMarkupInHTML(t *testing.T) {
	r, o := named(leakResult(), htmlMarkup), Options{Format: HTML, Inspection: named(inspection(), htmlMarkup)}
	for _, page := range []string{rendered(t, r, o), renderComparison(t, r, r, o)} {
		if strings.Contains(page, `<i id=`) || strings.Contains(page, "<!--") || strings.Count(page, "</script>") != strings.Count(page, "<script") {
			t.Error(page)
		}
	}
}

// markdownOutline lists a document's elements, other than text and code.
func markdownOutline(markdown string) (kinds []string) {
	document := goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser().Parse(text.NewReader([]byte(markdown)))
	_ = ast.Walk(document, func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if entering && n.Kind() != ast.KindText && n.Kind() != ast.KindCodeSpan {
			kinds = append(kinds, n.Kind().String())
		}
		return ast.WalkContinue, nil
	})
	return kinds
}

func TestNamesNeverChangeTheStructureOfMarkdown(t *testing.T) {
	outline := func(name string) []string {
		o := Options{Format: Markdown, Changes: true}
		r := named(leakResult(), name)
		return markdownOutline(rendered(t, r, o) + "\n" + rendered(t, named(healthyResult(), name), o) + "\n" + renderComparison(t, r, r, o))
	}
	want := outline("plain")
	for _, name := range []string{
		htmlMarkup, "a|b", `a\|b`, `a\`, "`", "a`b``c", "```\n# title", "`a` *b* `", "x` <b>y</b> `", "(*T).f and (*U).g", "_a_", "~~a~~",
		"[a](b)", "![a](b)", "https://example.com", "www.example.com", "a@example.com", "# a", "> a", "- a", "1. a", "---", "[ ] a", "a\n\nb", "<b>1 B",
	} {
		if got := outline(name); !slices.Equal(got, want) {
			i := 0
			for i < min(len(got), len(want)) && got[i] == want[i] {
				i++
			}
			t.Errorf("%q gives %v, want %v", name, got[i:min(i+3, len(got))], want[i:min(i+3, len(want))])
		}
	}
}

func TestAPipeInANameStaysInItsMarkdownCell(t *testing.T) {
	r := weakResult()
	r.Changes = []analyze.Change{{Name: "operator|`x`", BeforeBytes: 1, AfterBytes: 3}}
	var page bytes.Buffer
	err := goldmark.New(goldmark.WithExtensions(extension.GFM)).Convert([]byte(rendered(t, r, Options{Format: Markdown, Changes: true})), &page)
	if got := page.String(); err != nil || !strings.Contains(got, "<code>operator|`x`</code></td>") || !strings.Contains(got, ">+2 B</td>") {
		t.Errorf("%s, %v", got, err)
	}
}

func TestASuggestedCommandWithAURLStaysInOnePiece(t *testing.T) {
	const suggested = "leakhunt capture -n 20 --interval 1m http://127.0.0.1:6060/shop"
	r := weakResult()
	r.Notes = []analyze.Note{{Code: "detection-floor", Message: "Most leaks are slow. To see a slower one, run: " + suggested, Command: suggested}}
	for format, want := range map[Format]string{Text: suggested + "\n", Markdown: "`" + suggested + "`", HTML: "<code>" + suggested + "</code>"} {
		if !strings.Contains(rendered(t, r, Options{Format: format}), want) {
			t.Errorf("%s lacks %q", format, want)
		}
	}
}

func TestImportPathsAreShortened(t *testing.T) {
	for name, want := range map[string]string{
		"github.com/a/b/cache.(*LRU).Add":            "cache.(*LRU).Add",
		"github.com/a/lru/v2.New":                    "lru.New",
		"k8s.io/api/core/v1.Pod":                     "v1.Pod",
		"gopkg.in/yaml%2ev3.Marshal":                 "yaml.Marshal",
		"map[a.org/x/id.Key][]*a.org/x/row.Row":      "map[id.Key][]*row.Row",
		"main.main":                                  "main.main",
		"a.org/q.(*Ring[go.shape.[4]uint8]).grow":    "q.(*Ring[...]).grow",
		"com.acme.Bus$$Lambda$14/0x0000000800c0.run": "com.acme.Bus$$Lambda$14/0x0000000800c0.run",
	} {
		if got := shortName(name); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
	alike := []string{"text/template.New", "html/template.New"}
	if got := shortNames(alike); !slices.Equal(got, alike) {
		t.Errorf("names that look alike became %q", got)
	}
}
