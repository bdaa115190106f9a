package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/leakhunt/leakhunt/internal/read/input"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/restart"
)

func newDiffCommand() *cobra.Command {
	var in inputs
	out := output{changes: true}
	cmd := &cobra.Command{
		Use:   "diff BEFORE AFTER",
		Short: "Compare two snapshots: the suspects, then what grew and shrank",
		Long: `Diff compares two snapshots. Of a folder it takes the last one. Two snapshots
prove growth but cannot tell it from warm-up: for that, give more to analyze.
For two runs, as before and after a fix, use compare.

` + inputHelp,
		Example: `  # Two heap profiles
  leakhunt diff before.pb.gz after.pb.gz

  # A saved profile against the live server
  leakhunt diff yesterday.pb.gz localhost:6060

  # Fail a CI job (status 3) if the heap grew by more than 20 MiB
  leakhunt diff before.pb.gz after.pb.gz --fail-on-growth 20MiB`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 2 {
				return usageErrorf("diff takes two inputs, BEFORE and AFTER, not %d (analyze takes any number)", len(args))
			}
			return cmp.Or(out.check(), in.protect(cmd, args, &out))
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			each, err := input.LoadEach(cmd.Context(), args, in.options(cmd))
			if err != nil {
				return err
			}
			before, after := lastHeap(each[0]), lastHeap(each[1])
			return out.report(cmd, []*snapshot.Snapshot{before, after}, diffNotes(before, after)...)
		},
	}
	in.addFlags(cmd)
	in.guardMemory(cmd)
	out.addFlags(cmd)
	return cmd
}

// lastHeap returns the last snapshot that has more than RSS, or else the first.
func lastHeap(snapshots []*snapshot.Snapshot) *snapshot.Snapshot {
	at := len(snapshots) - 1
	for at > 0 && snapshots[at].OnlyRSS() {
		at--
	}
	alone := *snapshots[at] // without what it says of its capture as a whole
	alone.Others, alone.Wanted, alone.CutShort = nil, 0, false
	return &alone
}

// diffNotes say when the arguments were, or may have been, in the wrong order, and when they are of two runs.
func diffNotes(before, after *snapshot.Snapshot) (notes []snapshot.Note) {
	order := func(format string) {
		notes = append(notes, snapshot.Note{Code: "order", Message: fmt.Sprintf(format, after.Source, before.Source)})
	}
	switch timed := !before.Time.IsZero() && !after.Time.IsZero(); {
	case timed && after.Time.Before(before.Time):
		order("%s is older than %s, so they were compared in order of time.")
		before, after = after, before
	case !timed && after.Memory.TotalAllocBytes > 0 && after.Memory.TotalAllocBytes < before.Memory.TotalAllocBytes:
		order("%s has allocated less in all than %s. If both are of one process, swap the arguments.")
	}
	if restart.Between(before, after) {
		const lead, command = "To see whether a leak of one run is gone in another, capture each and run: ", "leakhunt compare BEFORE AFTER"
		notes = append(notes, snapshot.Note{Code: "try-compare", Message: lead + command, Command: command})
	}
	return notes
}
