package snapfile

import (
	"strings"
	"testing"
)

func TestACutGoroutineDumpIsIncomplete(t *testing.T) {
	const whole = "goroutine 1 [select]:\nmain.f()\n\t/a.go:1 +0x1\n\n"
	for text, want := range map[string]bool{whole: false, whole + "goroutine 2 [select]:\nmain.f()\n": true} {
		if s, err := Read(strings.NewReader(text), "dump", Limits{}); err != nil || s.Incomplete != want {
			t.Errorf("%q: %+v, %v", text, s, err)
		}
	}
}
