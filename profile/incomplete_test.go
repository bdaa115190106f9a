package profile

import (
	"path/filepath"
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

func TestIncompleteIsRestoredFromItsFieldOrAnEarlyCapturesNote(t *testing.T) {
	for _, c := range []struct {
		saved Snapshot
		want  bool
	}{
		{Snapshot{}, false},
		{Snapshot{Incomplete: true}, true},
		{Snapshot{Notes: []Note{{"truncated", "The dump is cut short."}}}, true},
		{Snapshot{Notes: []Note{{"cut", "The goroutine dump seems cut short."}}}, true},
		{Snapshot{Notes: []Note{{"cut", heapEndMissing}}}, false},
	} {
		dir := filepath.Join(t.TempDir(), "capture")
		w, err := Create(dir)
		if err != nil {
			t.Fatal(err)
		}
		if err := w.Add(&c.saved); err != nil || w.Close() != nil {
			t.Fatal(err)
		}
		if opened, err := Open(dir, Limits{}); err != nil || opened[0].Incomplete != c.want {
			t.Errorf("%+v is not restored with Incomplete %t: %v", c.saved, c.want, err)
		}
	}
}
