package endpoint

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/leakhunt/leakhunt/internal/read/endpoint/endpointtest"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

func mustSucceed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func takeOne(t *testing.T, e *Endpoint) (*snapshot.Snapshot, error) {
	return e.Take(t.Context(), func(string) {}, func() {})
}

func mustTake(t *testing.T, o Options, count int) (snapshots []*snapshot.Snapshot) {
	t.Helper()
	e, err := New(o)
	mustSucceed(t, err)
	defer e.Close()
	for range count {
		s, err := takeOne(t, e)
		mustSucceed(t, err)
		snapshots = append(snapshots, s)
	}
	return snapshots
}

// mustFail checks for one line with all the words, and no secret.
func mustFail(t *testing.T, o Options, words ...string) {
	t.Helper()
	e, err := New(o)
	if err == nil {
		defer e.Close()
		_, err = takeOne(t, e)
	}
	if err == nil {
		t.Fatal("a snapshot was taken")
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q lacks %q", err, word)
		}
	}
	if strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), endpointtest.Secret) {
		t.Errorf("%q has a newline or the secret", err)
	}
}

func mustNote(t *testing.T, snapshots []*snapshot.Snapshot, code, word string) {
	t.Helper()
	var notes []snapshot.Note
	for _, s := range snapshots {
		notes = append(notes, s.Notes...)
	}
	if !slices.ContainsFunc(notes, func(n snapshot.Note) bool { return n.Code == code && strings.Contains(n.Message, word) }) {
		t.Errorf("no %s note with %q among %v", code, word, notes)
	}
}

func fetch(t *testing.T, url string) (*snapshot.Snapshot, error) {
	e, err := New(Options{URL: url})
	mustSucceed(t, err)
	defer e.Close()
	return e.Fetch(t.Context(), func() (*snapshot.Snapshot, error) { return takeOne(t, e) })
}

// save returns a capture folder with the snapshot.
func save(t *testing.T, s *snapshot.Snapshot) string {
	dir := t.TempDir()
	w, err := snapfile.Create(dir)
	mustSucceed(t, err)
	mustSucceed(t, errors.Join(w.Add(s), w.Close()))
	return dir
}
