package capture

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/restart"
)

// scriptedGraphs plays a reader. Its script is given the number of the try, from 1.
type scriptedGraphs struct {
	tries   int
	program string
	script  func(ctx context.Context, try int) error
}

func (g *scriptedGraphs) read(ctx context.Context, _ Detail, _ reporter) (*snapshot.Snapshot, error) {
	g.tries++
	if err := g.script(ctx, g.tries); err != nil {
		return nil, err
	}
	// Like a JVM's dump, it has a name for the program that the kernel lacks.
	return &snapshot.Snapshot{Time: time.Now(), Target: snapshot.Target{Program: g.program}, Graph: &snapshot.Graph{}}, nil
}

// withGraphs names a real server and its pid, whose graphs follow the script.
func withGraphs(t *testing.T, o Options, script func(ctx context.Context, try int) error) Options {
	server := startChild(t, roleServer, "127.0.0.1:0")
	o.URL, o.PID, o.graphs = server.address, server.pid(), &scriptedGraphs{script: script}
	return quickly(t, o)
}

// graphsOf draws G for a snapshot with a graph, and a dot for one without.
func graphsOf(snapshots []*snapshot.Snapshot) (text string) {
	for _, s := range snapshots {
		text += map[bool]string{true: "G", false: "."}[s.Graph != nil]
	}
	return text
}

// firstGraphEndsAfter holds up the first graph until n other snapshots are done.
func firstGraphEndsAfter(t *testing.T, o Options, n int) Options {
	release := make(chan struct{})
	o.patience, o.Progress = time.Millisecond, afterSnapshot(n, func() { close(release) })
	return withGraphs(t, o, func(ctx context.Context, _ int) error {
		select {
		case <-release:
		case <-ctx.Done():
		}
		return ctx.Err()
	})
}

func TestAWatchsProfilesOvertakeASlowGraph(t *testing.T) {
	o := firstGraphEndsAfter(t, Options{}, 3)
	snapshots := watchFor(t, WatchOptions{Options: o}, 30)
	for _, snapshots := range [][]*snapshot.Snapshot{snapshots, mustOpen(t, o.Dir, len(snapshots))} {
		if got := graphsOf(snapshots); !strings.HasPrefix(got, "G...") || !slices.IsSorted(timesOf(snapshots)) || restart.SinceLast(snapshots) != len(got) {
			t.Errorf("graphs %s at %v", got, timesOf(snapshots))
		}
	}
}

func TestAWatchGoesOnBesideAGraphThatNeverEndsAndSaysSo(t *testing.T) {
	snapshots := watchFor(t, WatchOptions{Options: firstGraphEndsAfter(t, Options{}, 99)}, 7)
	if mustNote(t, snapshots, "few-graphs", "0 of 7"); graphsOf(snapshots) != "......." {
		t.Errorf("graphs %s", graphsOf(snapshots))
	}
}

func TestAFailedGraphIsNotedOnlyIfTheFailureLasts(t *testing.T) {
	for name, c := range map[string]struct {
		first, last int // the tries that fail
		graphs      string
		noted       bool
	}{
		"one try":            {2, 2, "GGGG", false},
		"one snapshot":       {2, 3, "G.GG", false},
		"the first snapshot": {1, 2, ".GGG", false},
		"two snapshots":      {2, 4, "G..G", true},
		"the only snapshot":  {1, 2, ".", true},
	} {
		t.Run(name, func(t *testing.T) {
			o := withGraphs(t, Options{Count: len(c.graphs)}, func(_ context.Context, try int) error {
				if try >= c.first && try <= c.last {
					return passingError{errors.New("the Go heap was not found")}
				}
				return nil
			})
			for _, snapshots := range [][]*snapshot.Snapshot{mustRun(t, o, o.Count), mustOpen(t, o.Dir, o.Count)} {
				if got, note := graphsOf(snapshots), noteWith(snapshots, noteNoGraph); got != c.graphs || (note != "") != c.noted {
					t.Errorf("graphs %s, note %q", got, note)
				}
			}
		})
	}
}

func TestRSSIsStillTakenWhenGraphsStopFitting(t *testing.T) {
	outgrown := func() Options {
		o := withGraphs(t, Options{Count: 9}, func(_ context.Context, try int) error {
			if try > 2 {
				return errSkipped
			}
			return nil
		})
		o.URL, o.graphs.(*scriptedGraphs).program = "", "shop.Main"
		return o
	}
	o := outgrown()
	captured := mustRun(t, o, 2+maxFailedInARow)
	mustNote(t, captured, noteLost, "skipped")
	for _, snapshots := range [][]*snapshot.Snapshot{captured, mustOpen(t, o.Dir, 5), watchFor(t, WatchOptions{Options: outgrown()}, 7)} {
		mustNote(t, snapshots, noteNoGraph, "skipped")
		last := snapshots[len(snapshots)-1]
		if !strings.HasPrefix(graphsOf(snapshots), "GG...") || !last.OnlyRSS() || last.Memory.RSSBytes == 0 || restart.SinceLast(snapshots) != len(snapshots) {
			t.Errorf("graphs %s, and at last %+v", graphsOf(snapshots), last)
		}
	}
}

func TestRunningOutOfMemoryOutlastsItsNoteAndAResumedWatch(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "watch")
	for _, killed := range []bool{true, false} {
		h, err := resumeHistory(dir, func(snapshot.Note) {})
		mustSucceed(t, err)
		if killed {
			h.noteShortage(proc.ErrOOMKilled)
		}
		for i := range maxNotes {
			h.note("target-restarted", strconv.Itoa(i))
		}
		s := &snapshot.Snapshot{Time: time.Now()}
		h.add(taken{Snapshot: s})
		if all := h.result(); !s.OutOfMemory || !all[len(all)-1].OutOfMemory {
			t.Errorf("it was forgotten; killed in this watch: %v", killed)
		}
		h.close()
	}
}
