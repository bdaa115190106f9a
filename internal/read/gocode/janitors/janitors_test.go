//go:build linux && (amd64 || arm64)

package janitors_test

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/goheap"
	"github.com/leakhunt/leakhunt/internal/read/goheap/live"
	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

func TestMain(m *testing.M) {
	proc.Main()
	os.Exit(m.Run())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// collections are those of testdata/yard, with the length that tells each from the others.
var collections = []struct {
	name   string
	length int64
	want   string
}{
	{"a janitor with a ticker", 301, "1 main.tick (chan receive) in 1h, every 1h0m0s, loops: main.(*cache).sweep; 301 expire in 3h"},
	{"a janitor of another instance", 302, ""},
	{"a janitor that sleeps", 303, "1 main.(*napper).run (sleep) in 2h, loops: main.(*napper).run"},
	{"a janitor that was never started", 304, "stopped: main.(*forgotten).run"},
	// Making a closure counts as calling it, so this adder is said to remove.
	{"a timer for each member", 305, "305 main.(*leases).grant.func1 () in 4h: main.(*leases).grant.func1; the adder removes"},
	{"a remover that is stuck", 306, "1 main.(*jammed).run (lock), loops: main.(*jammed).run"},
	{"an adder that evicts", 307, "the adder removes"},
	{"a timer that calls a method value", 308, "1 main.(*alarmed).expire () in 6h: main.(*alarmed).expire"},
	{"a ticker that reloads and shuts down", 309, ""},
	{"members with timers of their own", 310, "1 main.(*booth).run (chan receive) in 1h, every 1h0m0s, loops: main.(*booth).run; 310 expire in 100h"},
}

// This also tests package calls, which finds the way from each sleeper to its remover.
func TestTheScheduleSaysWhoWillRemoveAndWhen(t *testing.T) {
	for toolchain := range strings.FieldsSeq("local " + os.Getenv("LEAKHUNT_TOOLCHAINS")) {
		t.Run(toolchain, func(t *testing.T) { checkYard(t, startYard(t, toolchain)) })
		t.Run(toolchain+"-stripped", func(t *testing.T) { checkYard(t, startYard(t, toolchain, "-ldflags=-s -w", "-buildmode=pie")) })
	}
}

func checkYard(t *testing.T, reader *goheap.Reader) {
	first := snapshotOf(t, reader)
	if len(first.Schedules) > 0 || len(first.Sleepers) > 0 {
		t.Error("the timers were read without a focus")
	}
	var g *snapshot.Graph
	for _, c := range collections {
		path := pathTo(first.Holders, c.length)
		if path == nil {
			t.Fatalf("%s: no map has %d members", c.name, c.length)
		}
		g = snapshotOf(t, reader, snapshot.Focus{Path: path, Holder: len(path) - 1})
		if len(g.Schedules) != 1 {
			t.Errorf("%s: %d schedules for %v", c.name, len(g.Schedules), path)
		} else if got := describe(g.Schedules[0]); got != c.want {
			t.Errorf("%s:\n got %q\nwant %q", c.name, got, c.want)
		}
	}
	var got []string
	for _, s := range g.Sleepers {
		got = append(got, describeSleepers(s))
	}
	slices.Sort(got)
	if want := []string{"20 main.await (chan receive) in 5h", "20 main.hang (chan receive)"}; !slices.Equal(got, want) {
		t.Errorf("got the sleepers %q, want %q", got, want)
	}
}

func describe(s snapshot.Schedule) string {
	var parts []string
	add := func(applies bool, text string) {
		if applies {
			parts = append(parts, text)
		}
	}
	for _, w := range s.Sweepers {
		add(true, describeSleepers(w.Sleepers)+": "+w.Remover)
		add(w.Adds, "it adds")
	}
	add(s.Expiry != nil, fmt.Sprintf("%d expire%s", s.Expiring, describeAlarm(s.Expiry)))
	add(s.Stopped != "", "stopped: "+s.Stopped)
	add(s.AdderRemoves, "the adder removes")
	add(s.Partial, "partial")
	return strings.Join(parts, "; ")
}

func describeSleepers(s snapshot.Sleepers) string {
	text := fmt.Sprintf("%d %s (%s)%s", s.Count, s.Function, s.State, describeAlarm(s.Alarm))
	if s.Loops {
		text += ", loops"
	}
	return text
}

// describeAlarm rounds to hours, so that the test's own pace does not show.
func describeAlarm(a *snapshot.Alarm) string {
	if a == nil {
		return ""
	}
	text := fmt.Sprintf(" in %.0fh", a.Due.Hours())
	if a.LastDue.Round(time.Hour) != a.Due.Round(time.Hour) {
		text += fmt.Sprintf(" to %.0fh", a.LastDue.Hours())
	}
	if a.Period > 0 {
		text += ", every " + a.Period.String()
	}
	return text
}

// pathTo returns the way to the map of that length, or nil.
func pathTo(holders []*snapshot.Holder, length int64) []snapshot.Step {
	for _, h := range holders {
		if h.Shape != nil && h.Shape.Kind == snapshot.ShapeMap && h.Shape.Length == length {
			return []snapshot.Step{h.Step}
		}
		if below := pathTo(h.Children, length); below != nil {
			return append([]snapshot.Step{h.Step}, below...)
		}
	}
	return nil
}

func snapshotOf(t *testing.T, reader *goheap.Reader, foci ...snapshot.Focus) *snapshot.Graph {
	t.Helper()
	s, err := reader.Snapshot(t.Context(), goheap.Options{MaxPause: time.Minute, Focus: foci})
	must(t, err)
	return s.Graph
}

func compileYard(t *testing.T, toolchain string, flags []string) string {
	if given := os.Getenv("LEAKHUNT_BUILDS"); given != "" { // a guest has no compiler
		return filepath.Join(given, filepath.Base(t.Name()))
	}
	exe := filepath.Join(t.TempDir(), "yard")
	if testing.Short() {
		t.Skip("compiles a program")
	}
	compile := exec.Command("go", append([]string{"build", "-buildvcs=false", "-o", exe}, flags...)...)
	compile.Dir, compile.Env = "testdata/yard", append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS=", "GOROOT=", "GOTOOLCHAIN="+toolchain)
	if out, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return exe
}

func startYard(t *testing.T, toolchain string, flags ...string) *goheap.Reader {
	cmd := exec.Command(compileYard(t, toolchain, flags))
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	must(t, errors.Join(inErr, outErr, cmd.Start()))
	t.Cleanup(func() { _, _ = in.Close(), cmd.Wait() })
	_, err := bufio.NewReader(out).ReadString('\n')
	must(t, err)
	process, err := proc.Open(cmd.Process.Pid)
	must(t, err)
	t.Cleanup(func() { _ = process.Close() })
	image, err := live.Image(process)
	must(t, err)
	reader, err := goheap.NewReader(image)
	must(t, err)
	return reader
}
