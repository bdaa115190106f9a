package symbol

import (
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
