package capture

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/await"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/read/endpoint"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/restart"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

// Defaults for a watch.
const (
	DefaultWatchInterval = 30 * time.Second
	// DefaultKeep snapshots leave about one an hour after four days.
	DefaultKeep = 100
	// MinKeep snapshots are what a verdict needs.
	MinKeep = DefaultCount
	// DefaultRestartWait covers systemd's restarts and Kubernetes's first two.
	DefaultRestartWait = 30 * time.Second
)

// WatchOptions say what to watch. Of [Options], Count, Program and Warmup
// do not apply, and Dir is needed: a capture that is already there is continued.
type WatchOptions struct {
	Options
	// Keep bounds the snapshots that are held, in memory and on disk.
	Keep int
	// RestartWait is how long a target that has died may take to come back.
	RestartWait time.Duration
	// Describe, if set, puts the verdict on snapshots in a line. A report judges
	// only the latest process, so the line is kept for each one that ends.
	Describe func([]*snapshot.Snapshot) string
	// Publish, if set, is given what [Watch] would return, after each snapshot, spike and death.
	Publish func([]*snapshot.Snapshot)
}

// Watch takes snapshots until ctx ends or the target dies for good. Like [Run],
// it fails only before its first snapshot.
func Watch(ctx context.Context, o WatchOptions) ([]*snapshot.Snapshot, error) {
	o.Interval, o.Keep, o.Paced = cmp.Or(o.Interval, DefaultWatchInterval), cmp.Or(o.Keep, DefaultKeep), true
	w := &watch{options: o}
	if err := w.open(o.Options, resumeHistory); err != nil {
		return nil, err
	}
	defer w.close()
	w.history.learn(snapfile.Facts{OpenEnded: true, Wanted: DefaultCount})
	w.policy = newPolicy(newSchedule(time.Now(), o.Interval, rand.Uint64()), o.URL != "", o.PID != 0, cmp.Or(o.patience, graphPatience))
	w.history.limit = o.Keep
	if o.PID != 0 {
		w.lineage = lineageOf(w.target.process.Info())
	}
	err := w.loop(ctx)
	w.noteUnseen()
	switch {
	case w.progress.Done > 0:
		return w.result(), nil
	case ctx.Err() != nil:
		return nil, errInterrupted
	default:
		return nil, err
	}
}

// A watch carries out its policy.
type watch struct {
	session
	options WatchOptions
	policy  *policy
	// lineage is nil unless the user named a process.
	lineage       *lineage
	lengthsPolled time.Time
	// published is the end of the latest rise that had one when Publish was last called.
	published time.Time
}

func (w *watch) loop(ctx context.Context) error {
	for {
		err := w.carryOut(ctx, w.policy.next(time.Now()))
		gone := isEnded(err) || endpoint.IsDown(err) && w.target.process == nil
		if gone && w.pending != nil {
			// The pending graph may be the last one of this process.
			_ = w.collectGraph(ctx)
		}
		switch {
		case err == nil:
		case w.progress.Done == 0 && w.pending == nil, ctx.Err() != nil:
			return err
		case gone:
			if !w.awaitRestart(ctx, err) {
				return err
			}
		default:
			w.noteSkipped(err)
		}
	}
}

// carryOut takes the step when it is due, unless the pending graph ends first.
func (w *watch) carryOut(ctx context.Context, next step) error {
	if w.pending != nil && w.awaitGraph(next.at) {
		return w.collectGraph(ctx)
	}
	look, err := w.sleep(ctx, next.at)
	if err := cmp.Or(err, w.target.ended()); err != nil {
		return err
	}
	start := time.Now()
	if look {
		next = step{at: start, reason: Jumped, graph: w.policy.graphs}
	}
	if w.lineage != nil {
		w.lineage.lastSeen = start
	}
	if next.reason == "" {
		m, err := w.target.poll(ctx)
		w.policy.polled(time.Now(), time.Since(start), m)
		if w.pending == nil && start.Sub(w.lengthsPolled) >= w.options.Interval {
			w.target.pollLengths()
			w.lengthsPolled = start
		}
		if w.show(""); !w.published.Equal(w.history.lastRiseEnd()) {
			w.publish()
		}
		return err
	}
	s, err := w.begin(ctx, next.reason, next.graph)
	if err != nil {
		next.graph = false
		w.policy.took(time.Now(), next, time.Since(start), snapshot.Memory{})
		return err
	}
	w.policy.took(time.Now(), next, time.Since(start), w.target.last.Memory)
	if s.Snapshot != nil {
		w.record(s)
	}
	return nil
}

func (w *watch) collectGraph(ctx context.Context) error {
	s, err := w.finishGraph(ctx)
	if err == nil {
		w.record(s)
	}
	spent := w.charge()
	w.policy.graphed(time.Now(), spent.cpu, w.target.pace.dueAt())
	return err
}

func (w *watch) record(s taken) {
	// Replicas that take turns would look like a restart at every other snapshot.
	balanced := w.target.endpoint != nil && w.target.endpoint.Balanced()
	follows := len(w.history.snapshots) > 0 && !balanced && !s.late
	if before := w.history.snapshots; follows && restart.Between(before[len(before)-1], s.Snapshot) {
		message := "a new process was first seen at " + s.Time.Format(time.DateTime)
		if w.options.Describe != nil {
			all := w.history.result()
			message += "; the one before it: " + w.options.Describe(all[len(all)-restart.SinceLast(all):])
		}
		w.history.note("target-restarted", message)
		w.policy.forget()
		w.policy.saw(s.Memory)
	}
	w.history.add(s)
	w.progress.Done++
	w.show(s.reason)
	w.ask(w.options.Next)
	w.publish()
}

func (w *watch) publish() {
	if w.published = w.history.lastRiseEnd(); w.options.Publish != nil && w.progress.Done > 0 {
		w.options.Publish(w.history.result())
	}
}

// show passes the latest reading to the listener. taken is empty unless there is a new snapshot.
func (w *watch) show(taken Reason) {
	w.progress.UsedBytes, w.progress.LimitBytes = w.policy.nearest.UsedBytes, w.policy.nearest.Bytes
	w.tell(taken, nil)
}

// awaitRestart reports whether the target came back.
func (w *watch) awaitRestart(ctx context.Context, cause error) bool {
	w.history.note(noteExited, fmt.Sprintf("at %s: %s", time.Now().Format(time.DateTime), endpoint.Cause(cause)))
	w.history.noteShortage(cause)
	w.target.recorder.Stop()
	w.history.saveRises()
	w.publish()
	w.progress.UsedBytes = 0
	w.step("waiting up to " + units.Duration(w.options.RestartWait) + " for a restart")
	for end := time.Now().Add(w.options.RestartWait); time.Now().Before(end); {
		if await.Time(ctx, min(restartPollEvery, time.Until(end))) != nil {
			return false
		}
		if w.target.reconnect(ctx, w.lineage) {
			w.policy.graphs = w.target.graphs != nil
			w.policy.restarted(time.Now())
			return true
		}
	}
	return false
}
