package render

import (
	"bytes"
	"crypto/sha256"
	_ "embed" // for the frame, the style sheet and the script
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"strings"
	"sync"
)

var (
	//go:embed assets/frame.html
	frame string
	//go:embed assets/report.css
	styleSheet string
	//go:embed assets/report.js
	script string
)

// Pages are HTML templates. They may use those of the frame: head, sentence, message, name, chart and notes.
type Pages struct{ templates func() *template.Template }

// NewPages takes the files that match the pattern. They are parsed on first use.
func NewPages(files fs.FS, pattern string) Pages {
	return Pages{sync.OnceValue(func() *template.Template { return template.Must(parseFrame().ParseFS(files, pattern)) })}
}

func parseFrame() *template.Template {
	// A browser hashes a script after making its line ends LF, and a checkout on
	// Windows may not have them so.
	script := strings.ReplaceAll(script, "\r\n", "\n")
	hash := sha256.Sum256([]byte(script))
	policy := fmt.Sprintf("default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'sha256-%s'", base64.StdEncoding.EncodeToString(hash[:]))
	return template.Must(template.New("").Funcs(template.FuncMap{
		"policy":     func() string { return policy },
		"styleSheet": func() template.CSS { return template.CSS(styleSheet) },
		"script":     func() template.JS { return template.JS(script) },
		"percent":    Percent,
		"width":      func(share float64) float64 { return Rounded(100 * Clamp(share)) },
		"spans":      spans,
		"breakable":  breakable,
		"json": func(value any) (string, error) {
			encoded, err := json.Marshal(value)
			return string(encoded), err
		},
	}).Parse(frame))
}

// Write writes the whole of the named page, or nothing.
func (p Pages) Write(w io.Writer, name string, data any) error {
	var page bytes.Buffer
	if err := p.templates().ExecuteTemplate(&page, name, data); err != nil {
		return fmt.Errorf("rendering the report: %w", err)
	}
	_, err := page.WriteTo(w)
	return err
}

// A textSpan is a piece of a sentence.
type textSpan struct {
	Text string
	Code bool
}

// spans sets apart what a sentence has between backticks.
func spans(text string) []textSpan {
	text = strings.ReplaceAll(text, " -> ", " → ")
	pieces := strings.Split(text, "`")
	if len(pieces)%2 == 0 {
		return []textSpan{{Text: text}}
	}
	result := make([]textSpan, len(pieces))
	for i, piece := range pieces {
		result[i] = textSpan{piece, i%2 == 1}
	}
	return result
}

// breakable splits a name where a narrow screen should break it.
func breakable(name string) []string { return strings.SplitAfter(name, ".") }
