package capture

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/wording"
	"github.com/leakhunt/leakhunt/internal/read/endpoint/endpointtest"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// quickly fills in a folder and an interval that costs no time.
func quickly(t *testing.T, o Options) Options {
	o.Count, o.Interval = cmp.Or(o.Count, 1), cmp.Or(o.Interval, time.Millisecond)
	o.Dir = cmp.Or(o.Dir, filepath.Join(t.TempDir(), "run"))
	return o
}

func mustRun(t *testing.T, o Options, wantSnapshots int) []*snapshot.Snapshot {
	t.Helper()
	snapshots, err := Run(t.Context(), quickly(t, o))
	if err != nil || len(snapshots) != wantSnapshots {
		t.Fatalf("got %d snapshots and error %v, want %d", len(snapshots), err, wantSnapshots)
	}
	return snapshots
}

// mustFail checks for one line with all the words, no secret, and no folder.
func mustFail(t *testing.T, o Options, words ...string) {
	t.Helper()
	o = quickly(t, o)
	_, err := Run(t.Context(), o)
	if err == nil {
		t.Fatal("the capture succeeded")
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q lacks %q", err, word)
		}
	}
	if strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), endpointtest.Secret) {
		t.Errorf("%q has a newline or the secret", err)
	}
	if _, err := os.Stat(o.Dir); err == nil {
		t.Error("the folder was left behind")
	}
}

// noteWith returns the first note that has the code, or "".
func noteWith(snapshots []*snapshot.Snapshot, code string) string {
	for _, s := range snapshots {
		for _, note := range s.Notes {
			if note.Code == code {
				return note.Message
			}
		}
	}
	return ""
}

func mustNote(t *testing.T, snapshots []*snapshot.Snapshot, code, word string) {
	t.Helper()
	if note := noteWith(snapshots, code); !strings.Contains(note, word) || note != wording.Sentence(note) {
		t.Errorf("the %s note is %q, want a sentence with %q; the last snapshot has %v", code, note, word, snapshots[len(snapshots)-1].Notes)
	}
}

func hasNote(s *snapshot.Snapshot, code string) bool {
	return slices.ContainsFunc(s.Notes, func(n snapshot.Note) bool { return n.Code == code })
}
