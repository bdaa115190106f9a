// Package locale fits text to a terminal that cannot show Unicode.
package locale

import (
	"cmp"
	"os"
	"runtime"
	"strconv"
	"strings"
	"unicode/utf8"
)

// NeedsASCII reports whether the user's locale is not UTF-8. With none set, it is "C".
// Windows has no such variables, and Go writes Unicode to its console.
func NeedsASCII() bool {
	name := strings.ToLower(cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_CTYPE"), os.Getenv("LANG")))
	if name == "" && runtime.GOOS == "windows" {
		return false
	}
	return !strings.Contains(name, "utf-8") && !strings.Contains(name, "utf8")
}

// drawings has a stand-in, one column wide, for each character that leakhunt draws with.
var drawings = map[rune]byte{
	'▁': '_', '▂': '.', '▃': ':', '▄': '-', '▅': '=', '▆': '+', '▇': '*', '█': '#', '░': '.',
	'│': '|', '├': '+', '└': '`', '─': '-',
}

// ASCII redraws bars, curves and trees, and spells any other character as a Go escape,
// so that a name or a value loses nothing.
func ASCII(text string) string {
	var b strings.Builder
	for _, r := range text {
		switch standIn, isDrawing := drawings[r]; {
		case r < utf8.RuneSelf:
			b.WriteRune(r)
		case isDrawing:
			b.WriteByte(standIn)
		case r == '…':
			b.WriteString("...")
		default:
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}
