package progress

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/snapshot"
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
	const status, erase = "a line ...", "\r \x1b[J\r"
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

func TestAWatchShowsNoEarlierProcessesVerdictBesideTheLatest(t *testing.T) {
	var log strings.Builder
	v := NewView(&log, nil)
	defer v.Close()
	of := func(pid int) *snapshot.Snapshot { return &snapshot.Snapshot{Target: snapshot.Target{PID: pid}} }
	v.ForWatch("", func(run []*snapshot.Snapshot) *analyze.Result {
		return &analyze.Result{Summary: fmt.Sprintf("%d of pid %d", len(run), run[0].Target.PID)}
	})(capture.Progress{Snapshots: []*snapshot.Snapshot{of(1), of(1), of(1), of(2)}, Taken: capture.Scheduled})
	if !strings.Contains(log.String(), "1 of pid 2") {
		t.Errorf("logged %q", &log)
	}
}

func TestAPanelFitsTheTerminalAndIsErasedFromItsTop(t *testing.T) {
	var screen strings.Builder
	v := NewView(&screen, nil)
	v.timer.Stop()
	v.size = func() (int, int) { return 11, 3 }
	v.show("", "no room", "a line that is too long", "two", "three")
	v.Logf("logged")
	v.Close()
	const panel, erase = "a line ...\ntwo\nthree  \r\x1b[2A", "\r \x1b[J\r"
	if want := panel + erase + "logged\n" + panel + erase; screen.String() != want {
		t.Errorf("got %q, want %q", screen.String(), want)
	}
}
