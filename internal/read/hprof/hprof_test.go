package hprof

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

func TestACutDumpSaysSoWhereverItIsCut(t *testing.T) {
	w := pipeline(8)
	for _, file := range [][]byte{w.dump(), w.oldDump()} {
		for n := 0; n < len(file); n += 13 {
			s, err := Read(t.Context(), bytes.NewReader(file[:n]), "test.hprof", Options{})
			switch {
			case err != nil && !strings.Contains(err.Error(), "cut short") && !strings.Contains(err.Error(), "holds no heap"):
				t.Fatalf("at %d: %v", n, err)
			case err == nil && (len(s.Notes) != 1 || s.Notes[0].Code != "truncated" || !s.Incomplete || !s.Graph.Approximate || s.Graph.Coverage >= 1):
				t.Fatalf("at %d: notes %v, coverage %v", n, s.Notes, s.Graph.Coverage)
			}
		}
	}
}

func TestADumpThatLostItsRootsKeepsItsFields(t *testing.T) {
	w := pipeline(8)
	w.roots = nil
	file := w.dump()
	s := mustRead(t, file[:len(file)-9])
	expect(t, "backlog", "10", holderAt(t, s, "cut off", "app.Stage.pending").Shape.Length)
}

func TestASegmentWhoseLengthWasNeverWrittenRunsToTheEnd(t *testing.T) {
	w := pipeline(8)
	s := mustRead(t, slices.Concat(w.header("2"), w.record(tagHeapSegment), slices.Concat(slices.Concat(w.classRecords, w.heap)...)))
	expect(t, "note and backlog", "truncated 10", s.Notes[0].Code, holderAt(t, s, "cut off", "app.Stage.pending").Shape.Length)
}

func TestOnlyTheFirstOfSeveralHeapsIsRead(t *testing.T) {
	w := pipeline(8)
	s := mustRead(t, append(w.dump(), w.record(tagHeap, w.heap[0])...))
	expect(t, "note", "several-dumps", s.Notes[0].Code)
}

func TestBadDumpsAreNamedAndExplained(t *testing.T) {
	changed := func(change func(*writer)) []byte {
		w := pipeline(8)
		change(w)
		return w.dump()
	}
	for want, file := range map[string][]byte{
		"hprof-conv":             newWriter(4).header("3"),
		"holds no heap":          newWriter(4).header("2"),
		"identifiers of 5 bytes": (&writer{idBytes: 5}).header("2"),
		"unknown record 0x77":    changed(func(w *writer) { w.records = append(w.records, w.record(0x77)...) }),
		"unknown heap record":    changed(func(w *writer) { w.heap[3][0] = 0x77 }),
		"no address of its own":  changed(func(w *writer) { w.heap = append(w.heap, w.heap[0]) }),
		"overruns its length":    changed(func(w *writer) { w.heap[0] = w.heap[0][:len(w.heap[0])-1] }),
		"do not fit their class": changed(func(w *writer) {
			w.classes[object].fields = []string{"extra"}
			w.object(object, nil)
		}),
		"inherits from itself": changed(func(w *writer) {
			w.classes["Loop"] = &testClass{address: w.next + w.gap}
			w.class("Loop", "Loop", "", nil)
		}),
	} {
		_, err := Read(t.Context(), bytes.NewReader(file), "test.hprof", Options{})
		if err == nil || !strings.HasPrefix(err.Error(), "test.hprof: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestReadingStopsAtTheMemoryLimitOrWhenCancelled(t *testing.T) {
	w := newWriter(8)
	w.queue(2000, 1)
	if _, err := Read(t.Context(), bytes.NewReader(w.dump()), "test.hprof", Options{MemoryBytes: 100 << 10}); !errors.Is(err, snapfile.ErrLimit) {
		t.Errorf("over the limit: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Read(ctx, bytes.NewReader(w.dump()), "test.hprof", Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
}

func TestNoValueOrControlCharacterReachesTheSnapshot(t *testing.T) {
	w := newWriter(8)
	w.class("Account", "", "pin:J password", nil)
	w.global("user\x1b[2J", w.object("Account", values{"pin": 918273645, "password": w.bytes([]byte("hunter2"))}))
	text, err := json.Marshal(mustRead(t, w.dump()))
	if err != nil || !bytes.Contains(text, []byte(`"password"`)) {
		t.Fatalf("%s, %v", text, err)
	}
	for _, secret := range []string{"hunter2", "918273645", `\u001b`} {
		if bytes.Contains(text, []byte(secret)) {
			t.Errorf("the snapshot holds %s", secret)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, idBytes := range []int{4, 8} {
		w := pipeline(idBytes)
		w.class("Batch", "", "handle:J bytes:I", nil)
		w.global("batches", w.array(object, w.object("Batch", values{"handle": 1 << 30, "bytes": 9})))
		f.Add(w.dump())
		f.Add(w.oldDump())
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		s, err := Read(t.Context(), bytes.NewReader(file), "fuzz", Options{MemoryBytes: 64 << 20})
		if err != nil {
			return
		}
		var held int64
		for _, h := range s.Graph.Holders {
			held += h.Bytes
		}
		if _, err := json.Marshal(s); err != nil || held != s.Graph.ReachableBytes || held > s.Graph.AllocatedBytes {
			t.Fatalf("holders have %d of %d bytes; saving: %v", held, s.Graph.ReachableBytes, err)
		}
	})
}
