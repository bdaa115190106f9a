package render

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// hidden reports whether a character acts on the display instead of showing:
// controls, bidirectional and zero-width marks, and line separators.
func hidden(r rune) bool { return !unicode.IsGraphic(r) }

// Inert writes hidden characters as Go escapes, so that the text stays on
// one line and shows what is there.
func Inert(text string) string {
	var b strings.Builder
	for _, r := range text {
		if hidden(r) {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Prose is [Inert] for a sentence or a line of source, where tabs and line
// ends are only spacing.
func Prose(text string) string { return Inert(strings.Join(strings.Fields(text), " ")) }

// WriteJSON keeps names exact for a parser, yet safe to print: encoding/json
// leaves C1 and bidirectional controls as they are.
func WriteJSON(w io.Writer, value any) error {
	var encoded, safe bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return fmt.Errorf("encoding the report: %w", err)
	}
	for _, r := range encoded.String() {
		if r == '\n' || !hidden(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err := safe.WriteTo(w)
	return err
}
