package render

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestWrappingLosesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := Prose(rapid.StringOf(rapid.RuneFrom([]rune("ab1 B./`[é漢\u0301"))).Draw(t, "text"))
		width := rapid.IntRange(2, 20).Draw(t, "width")
		lines := wrap(words(text), width)
		if got, want := strings.ReplaceAll(strings.Join(lines, ""), " ", ""), strings.ReplaceAll(text, " ", ""); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
