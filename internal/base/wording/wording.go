// Package wording makes messages from different sources read alike.
package wording

import (
	"regexp"
	"strings"
	"unicode"
)

// plainWord is not the start of a name, such as "heap.pb.gz" or "host:6060".
var plainWord = regexp.MustCompile(`^[a-z]+ `)

// Sentence gives a phrase in the style of an error its capital and full stop.
func Sentence(phrase string) string {
	if plainWord.MatchString(phrase) {
		phrase = strings.ToUpper(phrase[:1]) + phrase[1:]
	}
	return strings.TrimSuffix(phrase, ".") + "."
}

// OneLine makes text safe for a terminal: names in it come from outside.
func OneLine(text string) string {
	return strings.Join(strings.Fields(strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) || unicode.IsSpace(r) {
			return r
		}
		return -1
	}, text)), " ")
}

var plainShellWord = regexp.MustCompile(`^[\w./:@-]+$`)

// ShellWord quotes text, so that the shell that it is pasted into takes it for one word and runs none of it.
func ShellWord(text string) string {
	if plainShellWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
