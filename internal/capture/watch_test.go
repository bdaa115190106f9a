package capture

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/endpoint"
	"github.com/leakhunt/leakhunt/internal/read/endpoint/endpointtest"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

// watchFor stops a watch after n snapshots, unless it ends by itself.
func watchFor(t *testing.T, o WatchOptions, n int) []*snapshot.Snapshot {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	o.Options = quickly(t, o.Options)
	inner, stop := o.Progress, afterSnapshot(n, cancel)
	o.Progress = func(p Progress) {
		if stop(p); inner != nil {
			inner(p)
		}
	}
	snapshots, err := Watch(ctx, o)
	mustSucceed(t, err)
	return snapshots
}

func timesOf(snapshots []*snapshot.Snapshot) (times []int64) {
	for _, s := range snapshots {
		times = append(times, s.Time.UnixNano())
	}
	return times
}

func TestAWatchStaysBoundedAndResumesItsFolder(t *testing.T) {
	o := WatchOptions{Options: quickly(t, Options{URL: endpointtest.Serve(t, endpointtest.New())}), Keep: 6}
	first := watchFor(t, o, 15)
	second := watchFor(t, o, 5)
	if len(first) != 6 || !second[0].Time.Equal(first[0].Time) || !second[5].Time.After(first[5].Time) {
		t.Errorf("times %v, then %v", timesOf(first), timesOf(second))
	}
	if saved := mustOpen(t, o.Dir, 6); !slices.Equal(timesOf(saved), timesOf(second)) {
		t.Errorf("the folder has %v, the report %v", timesOf(saved), timesOf(second))
	}
	if folders, _ := filepath.Glob(filepath.Join(o.Dir, "0*")); len(folders) != 6 {
		t.Errorf("folders %v", folders)
	}
}

func TestAWatchResumesAfterAKillInItsFirstSnapshot(t *testing.T) {
	o := WatchOptions{Options: quickly(t, Options{URL: endpointtest.Serve(t, endpointtest.New())})}
	mustSucceed(t, os.MkdirAll(filepath.Join(o.Dir, "0001"), 0o700))
	mustSucceed(t, os.WriteFile(filepath.Join(o.Dir, "manifest.json"), []byte(`{"format": 1, "snapshots": []}`), 0o600))
	watchFor(t, o, 2)
	mustOpen(t, o.Dir, 2)
}

// fillDisk makes every write to a capture fail, even root's, until free is called.
func fillDisk(t *testing.T, dir string) (free func()) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot rename a folder that has an open file")
	}
	mustSucceed(t, os.Rename(dir, dir+"-away"))
	return func() { mustSucceed(t, os.Rename(dir+"-away", dir)) }
}

func TestAWatchAtItsLimitCatchesUpAfterAFullDisk(t *testing.T) {
	o := WatchOptions{Options: quickly(t, Options{URL: endpointtest.Serve(t, endpointtest.New())}), Keep: 6}
	var free func()
	warnings := 0
	o.Progress = func(p Progress) {
		switch {
		case p.Note != nil && p.Note.Code == noteNotSaved:
			warnings++
		case p.Taken == "":
		case p.Done == 8:
			free = fillDisk(t, o.Dir)
		case p.Done == 11:
			free()
			if w, err := snapfile.Resume(o.Dir); err == nil {
				t.Error("the lock was dropped", w.Close())
			}
		}
	}
	snapshots := watchFor(t, o, 12)
	if saved := mustOpen(t, o.Dir, 6); !slices.Equal(timesOf(saved), timesOf(snapshots)) || !AllSaved(snapshots) || warnings != 1 {
		t.Errorf("the folder has %v, the report %v; %d warnings; notes %v", timesOf(saved), timesOf(snapshots), warnings, snapshots[5].Notes)
	}
}

func TestAWatchOutlastsAnyNumberOfFailedSnapshots(t *testing.T) {
	fake := endpointtest.New()
	fake.Break(endpointtest.HeapRoute, 2, 20, endpointtest.Status(403))
	snapshots := watchFor(t, WatchOptions{Options: Options{URL: endpointtest.Serve(t, fake)}}, 3)
	if mustNote(t, snapshots, "snapshot-failed", "403"); len(snapshots) != 3 {
		t.Errorf("%d snapshots", len(snapshots))
	}
}

func TestAWatchOfNothingFailsAtOnce(t *testing.T) {
	o := WatchOptions{Options: quickly(t, Options{URL: endpointtest.RefusingAddress(t)}), RestartWait: time.Hour}
	_, err := Watch(t.Context(), o)
	if _, statErr := os.Stat(o.Dir); !endpoint.IsDown(err) || statErr == nil {
		t.Errorf("error %v; folder: %v", err, statErr)
	}
}

func TestAWatchReportsWhenARemoteTargetIsGoneForGood(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(endpointtest.New())
	// With an hour between snapshots, only a poll can notice.
	snapshots := watchFor(t, WatchOptions{Options: Options{URL: server.URL, Interval: time.Hour, Progress: afterSnapshot(1, server.Close)}}, 99)
	mustNote(t, snapshots, "target-exited", "refused")
}

func TestEachRunOfACrashLoopIsDescribedAlone(t *testing.T) {
	t.Parallel()
	server := startChild(t, roleServer, "127.0.0.1:0")
	var described [][]int
	snapshots := watchFor(t, WatchOptions{
		Options: Options{URL: server.address, PID: server.pid(), Progress: func(p Progress) {
			if p.Taken != "" && (p.Done == 2 || p.Done == 3) {
				server.kill()
				server = startChild(t, roleServer, server.address)
			}
		}},
		RestartWait: time.Minute,
		Describe:    func(before []*snapshot.Snapshot) string { described = append(described, pidsOf(before)); return "" },
	}, 4)
	if pids := pidsOf(snapshots); !reflect.DeepEqual(described, [][]int{pids[:2], pids[2:3]}) {
		t.Errorf("described %v of %v", described, pids)
	}
}

func TestAWatchCarriesOnAcrossARestartAndKeepsTheVerdictBeforeIt(t *testing.T) {
	t.Parallel()
	server := startChild(t, roleServer, "127.0.0.1:0")
	first := server.pid()
	snapshots := watchFor(t, WatchOptions{
		Options: Options{URL: server.address, PID: first, Progress: afterSnapshot(2, func() {
			server.kill()
			server = startChild(t, roleServer, server.address)
		})},
		RestartWait: time.Minute,
		Describe:    func(before []*snapshot.Snapshot) string { return fmt.Sprint("verdict on ", pidsOf(before)) },
	}, 4)
	if got, want := pidsOf(snapshots), []int{first, first, server.pid(), server.pid()}; !slices.Equal(got, want) {
		t.Errorf("pids %v, want %v", got, want)
	}
	mustNote(t, snapshots, "target-restarted", fmt.Sprint("verdict on ", []int{first, first}))
	if note := noteWith(snapshots, "try-pid"); note != "" {
		t.Errorf("the new process is not read: %s", note)
	}
}
