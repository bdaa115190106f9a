//go:build linux && (amd64 || arm64)

package goheap_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
	"github.com/leakhunt/leakhunt/internal/read/goheap"
	"github.com/leakhunt/leakhunt/internal/read/goheap/image"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

var stripped = build{stripped: true}

func hasNote(s *snapshot.Snapshot, code string) bool {
	return slices.ContainsFunc(s.Notes, func(n snapshot.Note) bool { return n.Code == code })
}

// steadyBytes leaves out what the zoo's churn replaces, and the pools that its
// collections empty.
func steadyBytes(s *snapshot.Snapshot) int64 {
	steady := s.Graph.ReachableBytes
	for _, h := range indexHolders(s.Graph) {
		if slices.Contains([]string{"sync.Pool", "main.zoo.slice", "main.zoo.table"}, h.String()) ||
			h.Shape != nil && h.Shape.Kind == snapshot.ShapePool {
			steady -= h.Bytes
		}
	}
	return steady
}

func TestABusyProcessGivesTheSameHoldersEveryTime(t *testing.T) {
	want := steadyBytes(snapshotOf(t, stripped.start(t).image, exact))
	reader, err := goheap.NewReader(stripped.start(t, "-churn").image)
	must(t, err)
	rounds := 20
	if os.Getenv("LEAKHUNT_TOOLCHAINS") != "" {
		rounds = 100
	} else if testing.Short() {
		rounds = 4
	}
	for range rounds {
		s, err := reader.Snapshot(t.Context(), exact)
		must(t, err)
		index := indexHolders(s.Graph)
		// The frame that was interrupted has no stack map, and a stale word in it
		// may keep the previous table alive.
		if got := steadyBytes(s); got < want*99/100 || got > want*101/100+heldBytes*11/10 {
			t.Errorf("%d bytes do not churn, want %d within 1%%", got, want)
		}
		for _, path := range []string{"main.zoo.pipe > [] > main.item.body", "main.clerk.field+8 > [] > main.item.body"} {
			wantNear(t, path, index.ending(t, path).Bytes, heldBytes, 0)
		}
	}
}

func TestARunningGoroutineKeepsItsHoldersWithOrWithoutAPause(t *testing.T) {
	reader, err := goheap.NewReader(stripped.start(t, "-spin").image)
	must(t, err)
	rounds := 16
	if testing.Short() {
		rounds = 6
	}
	for round := range rounds {
		s, err := reader.Snapshot(t.Context(), goheap.Options{MaxPause: time.Duration(round%2) * time.Minute})
		must(t, err)
		h := indexHolders(s.Graph).ending(t, "main.clerk.field+8 > [] > main.item.body")
		wantNear(t, "the clerk's bytes", h.Bytes, heldBytes, 0)
		// Registers and spilled words must not look like variables that multiply.
		for _, root := range s.Graph.Holders {
			for _, local := range root.Children {
				if root.Kind == snapshot.StepGoroutine && local.Owner == root.Name && local.Refs > root.Refs {
					t.Errorf("%d goroutines of %s have %d of the variable %s", root.Refs, root, local.Refs, local)
				}
			}
		}
	}
}

// A rigged image records or changes what Freeze does.
type rigged struct {
	goheap.Image
	freeze func(time.Duration) (image.Pause, error)
}

func (r rigged) Freeze(budget time.Duration) (image.Pause, error) { return r.freeze(budget) }

// A lapsed pause ended before it was told to.
type lapsed struct{}

func (lapsed) Threads() []arch.Thread        { return nil }
func (lapsed) Resume() (time.Duration, bool) { return time.Second, false }

func TestWithoutAWholePauseTheGraphIsApproximateButClose(t *testing.T) {
	zoo := stripped.start(t)
	for name, c := range map[string]struct {
		maxPause    time.Duration
		freeze      func(time.Duration) (image.Pause, error)
		wantFreezes int
		wantNote    string
	}{
		"none is allowed":     {0, nil, 0, "never stopped"},
		"a copy will not fit": {time.Microsecond, func(time.Duration) (image.Pause, error) { return zoo.image.Freeze(time.Minute) }, 1, "would not fit"},
		"it ends early":       {time.Minute, func(time.Duration) (image.Pause, error) { return lapsed{}, nil }, 1, "took longer"},
		"it is refused":       {time.Minute, func(time.Duration) (image.Pause, error) { return nil, errors.New("being debugged") }, 1, "being debugged"},
	} {
		t.Run(name, func(t *testing.T) {
			freezes := 0
			s := snapshotOf(t, rigged{zoo.image, func(budget time.Duration) (image.Pause, error) {
				if freezes++; budget != c.maxPause {
					t.Errorf("budget = %v, want %v", budget, c.maxPause)
				}
				return c.freeze(budget)
			}}, goheap.Options{MaxPause: c.maxPause})
			if freezes != c.wantFreezes || !s.Graph.Approximate || !hasNote(s, "approximate") || !strings.Contains(s.Notes[0].Message, c.wantNote) {
				t.Errorf("%d pauses, approximate %v, notes %v", freezes, s.Graph.Approximate, s.Notes)
			}
			wantNear(t, "reachable bytes", s.Graph.ReachableBytes, zoo.heapAllocBytes, 0.01)
			wantNear(t, "the profile's bytes", s.Heap.InUseBytes(), zoo.heapAllocBytes, 0.15)
		})
	}
}

func TestWithProfilingOffHoldersRemainAndANoteSaysWhy(t *testing.T) {
	s := snapshotOf(t, stripped.start(t, "-rate=0").image, exact)
	if s.Heap != nil || !hasNote(s, "no-sites") {
		t.Errorf("heap profile %+v, notes %v", s.Heap, s.Notes)
	}
	wantNear(t, "bytes", indexHolders(s.Graph).ending(t, "main.zoo.pipe > [] > main.item.body").Bytes, heldBytes, 0)
}

func TestLimitsCancellationAndAnExitEndASnapshot(t *testing.T) {
	zoo := stripped.start(t)
	reader, err := goheap.NewReader(rigged{zoo.image, func(time.Duration) (image.Pause, error) {
		t.Error("the process was stopped for nothing")
		return lapsed{}, nil
	}})
	must(t, err)
	var arenaBytes uint64
	for _, r := range reader.HeapRanges() {
		arenaBytes += r.Size()
	}
	if reader.Estimate() <= 0 || arenaBytes < uint64(zoo.heapAllocBytes) || arenaBytes > 128<<20 {
		t.Errorf("estimate %d, arenas %v", reader.Estimate(), reader.HeapRanges())
	}
	if _, err := reader.Snapshot(t.Context(), goheap.Options{MaxPause: time.Minute, MaxObjects: 1000}); !errors.Is(err, goheap.ErrTooManyObjects) {
		t.Errorf("over the limit: %v", err)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := reader.Snapshot(cancelled, exact); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
	zoo.stop()
	if _, err := reader.Snapshot(t.Context(), exact); err == nil || errors.Is(err, goheap.ErrInternal) {
		t.Errorf("after the exit: %v", err)
	}
}

func TestRoomIsCheckedOnceThePointersAreCounted(t *testing.T) {
	reader, err := goheap.NewReader(stripped.start(t).image)
	must(t, err)
	full, estimate := errors.New("no room"), reader.Estimate()
	_, err = reader.Snapshot(t.Context(), goheap.Options{MaxPause: time.Minute, CheckRoom: func(neededBytes int64) error {
		wantNear(t, "needed bytes", neededBytes, estimate, 0.2)
		return full
	}})
	if !errors.Is(err, full) {
		t.Errorf("error = %v", err)
	}
}

func TestAProcessThatEndsAfterTheCopyKeepsItsGraph(t *testing.T) {
	zoo := stripped.start(t)
	s := snapshotOf(t, zoo.image, goheap.Options{MaxPause: time.Minute, Progress: func(step string) {
		if step == "following pointers" {
			zoo.stop()
		}
	}})
	if !s.Graph.Approximate || !hasNote(s, "approximate") || hasNote(s, "no-sites") {
		t.Errorf("approximate %v, notes %v", s.Graph.Approximate, s.Notes)
	}
	wantNear(t, "bytes", indexHolders(s.Graph).ending(t, "main.zoo.pipe > [] > main.item.body").Bytes, heldBytes, 0)
}

// A fileOnly image has an executable and no memory.
type fileOnly struct {
	goheap.Image
	exe []byte
}

func (f fileOnly) Executable() io.ReaderAt { return bytes.NewReader(f.exe) }

func TestOtherProgramsAreRefusedWithTheReason(t *testing.T) {
	exe, err := os.ReadFile(stripped.compile(t))
	must(t, err)
	const infoMagic, versionOffset, machineOffset, riscv = "\xff Go buildinf:", 33, 18, 243
	info := bytes.LastIndex(exe, []byte(infoMagic))
	patched := func(at int, with string) []byte { return slices.Concat(exe[:at], []byte(with), exe[at+len(with):]) }
	for want, exe := range map[string][]byte{
		"not a Linux executable":  []byte("#!/bin/sh\n"),
		"not a Go program":        patched(info, "no magic"),
		"only amd64 and arm64":    patched(machineOffset, string([]byte{riscv})),
		"rebuild it with Go 1.22": patched(info+versionOffset, "go1.21"),
		"1.27; update leakhunt":   patched(info+versionOffset, "go1.99"),
		"Go version is unknown":   patched(info+versionOffset, "xxxxxx"),
	} {
		if _, err := goheap.NewReader(fileOnly{exe: exe}); !errors.Is(err, goheap.ErrUnsupported) || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %q", err, want)
		}
	}
}

func TestAMisreadHeapIsNeverSilent(t *testing.T) {
	reader, err := goheap.NewReader(stripped.start(t).image)
	must(t, err)
	_, err = reader.Snapshot(t.Context(), exact) // uses up the survey that was read rightly
	must(t, err)
	reader.MistakeCollector()
	s, err := reader.Snapshot(t.Context(), exact)
	must(t, err)
	if s.Graph.Coverage > 0.8 || !hasNote(s, "misread") {
		t.Errorf("%d bytes reached: coverage %v, notes %v", s.Graph.ReachableBytes, s.Graph.Coverage, s.Notes)
	}
}

func TestASnapshotThatIsCancelledInAnyStepLeavesTheReaderSound(t *testing.T) {
	zoo := stripped.start(t)
	reader, err := goheap.NewReader(zoo.image)
	must(t, err)
	for _, at := range []string{"copying the heap", "following pointers", "finding the holders"} {
		ctx, cancel := context.WithCancel(t.Context())
		_, err := reader.Snapshot(ctx, goheap.Options{MaxPause: time.Minute, Progress: func(step string) {
			if step == at {
				cancel()
			}
		}})
		if cancel(); !errors.Is(err, context.Canceled) {
			t.Errorf("cancelled while %s: %v", at, err)
		}
	}
	s, err := reader.Snapshot(t.Context(), exact)
	must(t, err)
	wantNear(t, "reachable bytes", s.Graph.ReachableBytes, zoo.heapAllocBytes, 0.01)
}
