package progress

import (
	"io"
	"strings"
	"testing"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/leaktest"
)

func TestAWatchNamesAGenericFunctionInFull(t *testing.T) {
	frame := analyze.Frame{Function: "a.org/q.(*Ring[go.shape.struct { R *net/http.Request }]).grow"}
	suspect := analyze.Suspect{Sites: []analyze.Site{{Stack: []analyze.Frame{frame}}}}
	if got, want := suspectName(suspect), "q.(*Ring[...]).grow"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheStatusStaysBelowOutputAndIsErasedAtTheEnd(t *testing.T) {
	var screen strings.Builder
	v := NewView(&screen, nil)
	v.timer.Stop()
	v.size = func() (int, int) { return 11, 5 }
	v.show("", "a line that is too long")
	_, _ = v.Write([]byte("half"))
	_, _ = v.Write([]byte(" a line\n"))
	v.Close()
	const status, erase = "a line ...", "\r\x1b[J"
	if want := status + erase + "half a line\n" + status + erase; screen.String() != want {
		t.Errorf("got %q, want %q", screen.String(), want)
	}
}

func TestAClosedViewLeavesNothingBehind(t *testing.T) {
	leaktest.Check(t, func() {
		v := NewView(io.Discard, nil)
		v.Step("reading")
		v.Close()
	})
}
