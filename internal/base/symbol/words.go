package symbol

import (
	"slices"
	"strings"
	"unicode"
)

// Words splits an identifier at punctuation, digits and changes of case, and drops type
// arguments. The words are in lower case.
func Words(name string) []string {
	var spaced strings.Builder
	depth, runes := 0, []rune(name)
	isLower := func(i int) bool { return i >= 0 && i < len(runes) && unicode.IsLower(runes[i]) }
	for i, r := range runes {
		switch {
		case r == '[':
			depth++
		case r == ']':
			depth--
		case depth > 0:
		case !unicode.IsLetter(r):
			spaced.WriteByte(' ')
		case unicode.IsUpper(r) && (isLower(i-1) || isLower(i+1)):
			spaced.WriteString(" " + string(unicode.ToLower(r)))
		default:
			spaced.WriteRune(unicode.ToLower(r))
		}
	}
	return strings.Fields(spaced.String())
}

// A Vocabulary is a set of lower-case words. A plural counts as its singular.
type Vocabulary map[string]bool

// NewVocabulary takes words with spaces between them.
func NewVocabulary(list string) Vocabulary {
	v := Vocabulary{}
	for word := range strings.FieldsSeq(list) {
		v[word] = true
	}
	return v
}

func (v Vocabulary) has(word string) bool { return v[word] || v[strings.TrimSuffix(word, "s")] }

// Is reports whether the name is just one of the words.
func (v Vocabulary) Is(name string) bool { return v[strings.ToLower(name)] }

// In reports whether the name has one of the words.
func (v Vocabulary) In(name string) bool { return slices.ContainsFunc(Words(name), v.has) }

// Starts reports whether the name's first word is one of them.
func (v Vocabulary) Starts(name string) bool {
	w := Words(name)
	return len(w) > 0 && v[w[0]]
}

// Ends reports whether the name's last word is one of them. That word says what a
// thing is: an ArrayList is a list, and a QueueClient no queue.
func (v Vocabulary) Ends(name string) bool {
	w := slices.DeleteFunc(Words(name), func(word string) bool { return len(word) == 1 })
	return len(w) > 0 && v.has(w[len(w)-1])
}
