package render

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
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

// Map applies f to each value.
func Map[From, To any](values []From, f func(From) To) []To {
	mapped := make([]To, len(values))
	for i, v := range values {
		mapped[i] = f(v)
	}
	return mapped
}

// Present drops the facts that are unknown.
func Present(facts []string) []string {
	return slices.DeleteFunc(facts, func(fact string) bool { return fact == "" })
}
