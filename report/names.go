package report

import (
	"strconv"
	"strings"
	"unicode"

	"github.com/leakhunt/leakhunt/internal/base/symbol"
)

// hidden reports whether a character acts on the display instead of showing:
// controls, bidirectional and zero-width marks, and line separators.
func hidden(r rune) bool { return !unicode.IsGraphic(r) }

// inert spells out hidden characters as Go escapes, so that the text stays on
// one line and shows what is there.
func inert(text string) string {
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

// prose is [inert] for a sentence or a line of source, where tabs and line
// ends are only spacing.
func prose(text string) string { return inert(strings.Join(strings.Fields(text), " ")) }

func mapSlice[From, To any](values []From, f func(From) To) []To {
	mapped := make([]To, len(values))
	for i, v := range values {
		mapped[i] = f(v)
	}
	return mapped
}

// shortName drops the folders of every import path in a name, and makes it [inert].
func shortName(name string) string { return inert(symbol.Short(name)) }

// shortNames shortens a list, except for names that would then look alike.
func shortNames(names []string) []string {
	short := mapSlice(names, shortName)
	uses := make(map[string]int, len(short))
	for _, name := range short {
		uses[name]++
	}
	for i, name := range short {
		if uses[name] > 1 {
			short[i] = inert(names[i])
		}
	}
	return short
}
