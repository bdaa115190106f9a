package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	pprof "github.com/google/pprof/profile"

	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

func TestAGeneratedPairHasAsManyDistinctStacksAsAskedAndOneLeak(t *testing.T) {
	const stacks = 2000
	pair := [2]string{filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "b")}
	if _, err := writePair(pair, stacks, 1); err != nil {
		t.Fatal(err)
	}
	growth := map[string]int64{}
	for i, sign := range []int64{-1, 1} {
		file, err := os.ReadFile(pair[i])
		if err != nil {
			t.Fatal(err)
		}
		p, err := pprof.ParseData(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, sample := range p.Sample {
			var ids []uint64
			for _, location := range sample.Location {
				ids = append(ids, location.ID)
			}
			growth[fmt.Sprint(ids)] += sign * sample.Value[3]
		}
	}
	leaks := 0
	for _, bytes := range growth {
		if bytes > 10*periodBytes {
			leaks++
		}
	}
	if len(growth) != stacks || leaks != 1 {
		t.Errorf("%d stacks and %d leaks, want %d and 1", len(growth), leaks, stacks)
	}
}

func TestAGeneratedSeriesOpensAsAGrowingCapture(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "series")
	if err := writeSeries(folder, 3); err != nil {
		t.Fatal(err)
	}
	series, err := snapfile.Open(folder, snapfile.Limits{})
	if err != nil || len(series) != 3 {
		t.Fatalf("%d snapshots, error %v", len(series), err)
	}
	first, last := series[0], series[2]
	if last.Time.Sub(first.Time) != 2*interval || last.Graph.ReachableBytes <= first.Graph.ReachableBytes {
		t.Errorf("from %d bytes at %v to %d at %v", first.Graph.ReachableBytes, first.Time, last.Graph.ReachableBytes, last.Time)
	}
}

func TestAReportWithoutAGraphIsRefusedWithItsNotes(t *testing.T) {
	_, err := onlyGraphs([]byte(`{"snapshots": [{"basis": "profile"}], "notes": [{"message": "tracing is not permitted"}]}`), 1)
	if err == nil || !strings.Contains(err.Error(), "tracing is not permitted") {
		t.Errorf("got %v", err)
	}
	got, err := onlyGraphs([]byte(`{"snapshots": [{"basis": "graph", "heap_bytes": 7, "pause_ms": 1.5, "approximate": true}]}`), 1)
	if want := (graphSnapshot{HeapBytes: 7, Basis: "graph", Approximate: true, PauseMS: 1.5}); err != nil || got[0] != want {
		t.Errorf("got %+v, error %v", got, err)
	}
}

func TestTargetsAreJudgedAtFullScaleOnly(t *testing.T) {
	for scale, want := range map[string]int{"1": 2, "0.5": 0} {
		b, err := parseFlags([]string{"--scale", scale}, io.Discard)
		if err != nil {
			t.Fatal(err)
		}
		b.tenfold(cost{wall: 10, peakRSSBytes: 10}, cost{wall: 130, peakRSSBytes: 111})
		b.atLeast("met", 12, 12)
		b.atLeast("missed", 11.9, 12)
		if b.missed != want {
			t.Errorf("scale %s: %d missed, want %d", scale, b.missed, want)
		}
	}
}

// The race detector would keep its shadow of the garbage resident.
//
//go:norace
//go:noinline
func makeGarbage(bytes int) {
	garbage := make([]byte, bytes)
	for i := 0; i < len(garbage); i += os.Getpagesize() {
		garbage[i] = 1
	}
	runtime.KeepAlive(garbage)
}

func TestAChildIsNotChargedWithTheBenchmarksOwnMemory(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("peak RSS is measured on Linux only")
	}
	const ballastBytes = 256 << 20
	makeGarbage(ballastBytes)
	c, err := measure(t.Context(), nil, "true")
	if err != nil || c.peakRSSBytes == 0 || c.peakRSSBytes >= ballastBytes {
		t.Errorf("peak RSS %d, error %v", c.peakRSSBytes, err)
	}
}
