package snapfile

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/leakhunt/leakhunt/internal/snapshot"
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
		saved snapshot.Snapshot
		want  bool
	}{
		{snapshot.Snapshot{}, false},
		{snapshot.Snapshot{Incomplete: true}, true},
		{snapshot.Snapshot{Notes: []snapshot.Note{{Code: "truncated", Message: "The dump is cut short."}}}, true},
		{snapshot.Snapshot{Notes: []snapshot.Note{{Code: "cut", Message: "The goroutine dump seems cut short."}}}, true},
		{snapshot.Snapshot{Notes: []snapshot.Note{{Code: "cut", Message: heapEndMissing}}}, false},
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
