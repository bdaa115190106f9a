package snapfile

// This file brings a capture of format 1 up to date as it is opened. Nothing else
// knows how the formats differ.

import (
	"path"
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/graph/fields"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// migrate recovers the facts that format 1 has only as notes.
func (m *manifest) migrate() {
	if m.Format == 1 {
		m.OutOfMemory, m.WorkersUnseen = hasNote(m.Notes, "out-of-memory"), hasNote(m.Notes, "workers-unseen")
	}
	m.Format = formatVersion
}

// migrateSnapshot completes a snapshot that was saved in the given format.
func migrateSnapshot(s *snapshot.Snapshot, format int) {
	if format != 1 {
		return
	}
	s.GraphFailed = hasNote(s.Notes, "no-graph")
	s.Incomplete = s.Incomplete || slices.ContainsFunc(s.Notes, saysIncomplete)
	if s.Graph != nil {
		renameGoroutines(s.Graph.Holders, currentNames(slices.Concat(s.Goroutines, s.LeakedGoroutines)))
		fields.Tabulate(s.Graph, s.Target)
	}
}

func hasNote(notes []snapshot.Note, code string) bool {
	return slices.ContainsFunc(notes, func(n snapshot.Note) bool { return n.Code == code })
}

func saysIncomplete(n snapshot.Note) bool {
	// This is format 1's wording, whatever the text reader says today.
	const lostOnlyFreedMemory = "The profile's end is missing, but all of its memory in use is accounted for."
	return n.Code == "truncated" || n.Code == "cut" && n.Message != lostOnlyFreedMemory
}

// currentNames maps the goroutines' functions from the names in early graphs, which call a
// package by the last element of its path even if that is "v2", to today's.
func currentNames(groups []snapshot.GoroutineGroup) map[string]string {
	names := map[string]string{}
	for _, group := range groups {
		for _, frame := range group.Stack {
			if pkg, rest := symbol.Split(frame.Function); pkg != "" && path.Base(pkg) != symbol.PackageName(pkg) {
				names[path.Base(pkg)+"."+symbol.Short(rest)] = symbol.Short(frame.Function)
			}
		}
	}
	return names
}

func renameGoroutines(holders []*snapshot.Holder, names map[string]string) {
	rename := func(step *snapshot.Step) {
		if name, ok := names[step.Name]; ok && step.Kind == snapshot.StepGoroutine {
			step.Name = name
		}
	}
	for _, h := range holders {
		rename(&h.Step)
		for i := range h.CoHolders {
			rename(&h.CoHolders[i].Step)
		}
		renameGoroutines(h.Children, names)
	}
}
