package render

import (
	"regexp"
	"strings"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/lists"
)

// A Message is inert prose, and the command that follows it, if one does.
type Message struct{ Text, Command string }

// NewMessage parts a sentence from the command that it is known to end with.
func NewMessage(sentence, command string) Message {
	if text, ok := strings.CutSuffix(sentence, command); ok {
		return Message{Prose(text), Prose(command)}
	}
	return Message{Text: Prose(sentence)}
}

// Messages returns what the notes say.
func Messages(notes []analyze.Note) []Message {
	return lists.Map(notes, func(n analyze.Note) Message { return NewMessage(n.Message, n.Command) })
}

// word matches what should stay on one line: `code`, a number with its unit, or else
// anything up to a space.
var word = regexp.MustCompile("\\S*`[^`]+`\\S*|\\S*\\d (?:[KMGT]?i?B|ms|s|min|h|days)\\b\\S*|\\S+")

func words(text string) []string { return word.FindAllString(text, -1) }

// Join lists the facts that are known.
func Join(separator string, facts ...string) string { return strings.Join(Present(facts), separator) }
