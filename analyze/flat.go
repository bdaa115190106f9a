package analyze

// This file describes the inputs that have neither a graph nor a heap profile:
// goroutine dumps and class histograms.

import (
	"fmt"
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/goroutines"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// countGoroutines says what a goroutine dump holds.
func (j judgement) countGoroutines() {
	const mostListed = 5
	groups := goroutines.Census(j.w.Last())
	if len(groups) == 0 {
		return
	}
	j.Summary = fmt.Sprintf("goroutines: %s, groups: %s; %s",
		units.Count(window.Goroutines(j.w.Last())), units.Count(int64(len(groups))), j.Summary)
	for _, g := range groups[:min(len(groups), mostListed)] {
		j.note("goroutine-group", "%s in %s%s.", units.Count(g.Count), symbol.Short(g.Function), g.Where)
	}
}

// inspectFlat makes the histogram view from class histograms, or the goroutine view from goroutine
// dumps, for snapshots without a graph. It returns nil if it can make neither.
func (in *inspector) inspectFlat(snapshots []*snapshot.Snapshot) *Inspection {
	histograms := inspectedOf(snapshots, func(s *snapshot.Snapshot) bool { return s.Classes != nil })
	dumps := inspectedOf(snapshots, func(s *snapshot.Snapshot) bool { return s.Goroutines != nil })
	// With a heap profile, goroutines are shown only if nothing else was asked for. Otherwise
	// Inspect fails with ErrNoGraph, and its caller can suggest the profile's views.
	hasHeap := slices.ContainsFunc(snapshots, func(s *snapshot.Snapshot) bool { return s != nil && s.Heap != nil })
	switch {
	case in.wants(ViewHistogram) && len(histograms) > 0:
		in.describe(histograms, BasisHistogram)
		in.result.HeapBytes, _ = window.HeapBytes(histograms.last(), window.Histograms)
		for _, c := range histograms.last().Classes {
			in.result.Objects += c.Objects
		}
		in.result.Histogram = in.histogram(
			&snapshot.Graph{Histogram: histograms.earlier().Classes}, &snapshot.Graph{Histogram: histograms.last().Classes})
	case in.wants(ViewGoroutines) && len(dumps) > 0 && (!hasHeap || len(in.Views) == 1):
		in.describe(dumps, BasisGoroutines)
		in.result.GoroutineCount, in.result.Goroutines = window.Goroutines(dumps.last()), in.dumpedGoroutines(dumps)
	default:
		return nil
	}
	return in.result
}

func (in *inspector) dumpedGoroutines(dumps inspected) []GoroutineUsage {
	earlier := map[string]int64{}
	for _, g := range goroutines.Census(dumps.earlier()) {
		earlier[g.Function] = g.Count
	}
	groups := slices.DeleteFunc(goroutines.Census(dumps.last()), func(g goroutines.Tally) bool { return !in.matches(g.Function) })
	rows := []GoroutineUsage{}
	for _, g := range groups[:in.kept(len(groups), "goroutine groups")] {
		row := GoroutineUsage{Function: symbol.Short(g.Function), Count: g.Count}
		if len(dumps) > 1 {
			row.ChangeCount = new(g.Count - earlier[g.Function])
		}
		rows = append(rows, row)
	}
	return rows
}
