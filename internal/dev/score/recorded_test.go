package main

import (
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func TestRecordedCapturesKeepTheirAnswers(t *testing.T) {
	const advice = "if that is meant, run: go run ./internal/dev/score --pin"
	all := recordings{testdata}
	pins := must(all.readPins())
	if len(pins) == 0 {
		t.Fatal("there are no pins")
	}
	for _, r := range all.list() {
		pinned := pins[r.String()]
		delete(pins, r.String())
		t.Run(r.String(), func(t *testing.T) {
			if testing.Short() && r.set == "servers" {
				t.Skip("a real server's capture is large")
			}
			t.Parallel()
			got, err := all.answer(r)
			if err != nil {
				t.Fatal(err)
			}
			if changes := pinned.changesTo(got); len(changes) > 0 {
				t.Errorf("%s\n%s", strings.Join(changes, "\n"), advice)
			}
		})
	}
	for name := range pins {
		t.Errorf("%s is pinned, and has no recording; %s", name, advice)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestEachChangeOfAPinOrItsMarkIsReported(t *testing.T) {
	right, marked := pin{answer: "leak"}, pin{"leak", "misses kind"}
	for _, test := range []struct {
		pinned, got pin
		want        string
	}{
		{right, right, ""},
		{marked, marked, ""},
		{right, pin{answer: "no-leak"}, `pinned as "leak", and now "no-leak"`},
		{right, marked, "newly wrong: it misses kind"},
		{marked, right, "marked as known wrong, and now right"},
		{marked, pin{"leak", "misses kind, site"}, `marked "misses kind", and now it misses kind, site`},
	} {
		if got := strings.Join(test.pinned.changesTo(test.got), "\n"); got != test.want {
			t.Errorf("%v to %v: got %q, want %q", test.pinned, test.got, got, test.want)
		}
	}
}

func writeFile(t *testing.T, name, content string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestRecordingStoresACaptureAndMarksAMiss(t *testing.T) {
	opts := options{casesDir: t.TempDir(), mode: modePID}
	writeFile(t, filepath.Join(opts.casesDir, rowsFile), `[{"program": "a", "verdict": ["never given"]}, {"program": "b"}]`)
	capture := os.DirFS(testdata + "capture-format-1")
	err := record(opts, must(plan(opts)), []report{{capture: capture}, failure("crash")}, io.Discard)
	if err == nil || err.Error() != "b is not recorded: it gave no report" {
		t.Errorf("got the error %v", err)
	}

	r := recording{opts.set(), modePID, "a"}
	pins := must(opts.recordings().readPins())
	if want := `misses verdict. Right: {"verdict":["never given"]}`; len(pins) != 1 || pins[r.String()].wrong != want {
		t.Errorf("got the pins %v", pins)
	}
	unpacked := must(openArchive(opts.recordings().archive(r)))
	if !reflect.DeepEqual(must(readCapture(unpacked)), must(readCapture(capture))) {
		t.Error("the archive differs from the capture")
	}
}

func TestACaptureWithALocalPathIsNotRecorded(t *testing.T) {
	local := filepath.Join(os.TempDir(), "app", "main.go")
	for path, refused := range map[string]bool{local: true, "example.com/lib" + filepath.ToSlash(local): false} {
		dir := t.TempDir()
		writeFile(t, filepath.Join(dir, "snapshot.json"), `{"file": "`+path+`"}`)
		if err := pack(os.DirFS(dir), filepath.Join(t.TempDir(), "a.tar.zst")); (err != nil) != refused {
			t.Errorf("%s: got the error %v", path, err)
		}
	}
}
