// Package capture takes snapshots of a live process on a schedule: profiles from
// its pprof endpoint, and heap graphs from the process itself.
package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/internal/proc"
	"github.com/leakhunt/leakhunt/profile"
)

// The defaults give a verdict in half a minute.
const (
	DefaultCount    = 12
	DefaultInterval = 2500 * time.Millisecond
	DefaultMaxPause = 500 * time.Millisecond
)

// maxFailedInARow snapshots end a capture: the target is gone or is no use.
const maxFailedInARow = 3

// Options name a target and say how to capture it. One of URL, PID and Program
// is needed.
type Options struct {
	// URL is ":6060", "host:6060", a base URL, a custom prefix, the heap
	// profile's own URL, or "unix:PATH".
	URL string
	// MetricsURL is a Prometheus page that is not at /metrics beside the profiles.
	MetricsURL string
	Access     Access
	// NoGC takes heap profiles as they are, without forcing a collection.
	NoGC bool
	// PID is a local process to read heap graphs from, which pauses it.
	PID int
	// Program is started, read like PID, and ended afterwards.
	Program *proc.Command
	// MaxPause bounds each pause. Zero never stops the process.
	MaxPause time.Duration
	// LimitFactor, unless zero, multiplies the limit on the objects of a Go heap.
	LimitFactor uint16
	// Warmup is the wait before the first snapshot.
	Warmup time.Duration
	// Count and Interval have defaults.
	Count    int
	Interval time.Duration
	// Dir is the capture folder. If it is empty, nothing is saved.
	Dir string
	// KeepDumps keeps a JVM's heap dumps in Dir. They hold the application's data.
	KeepDumps bool
	// Progress, if set, is called on the caller's goroutine at each change.
	Progress func(Progress)
}

// Progress is the state of a capture or a watch.
type Progress struct {
	// Snapshots are those kept so far. They must not be changed.
	Snapshots []*profile.Snapshot
	// Done counts the snapshots tried, out of Total. A watch has no Total.
	Done, Total int
	// Step names the work in hand, and is empty between snapshots.
	Step string
	// Taken is set in the one call that brings a new snapshot.
	Taken Reason
	// Note is set in the one call that brings news of the run.
	Note *profile.Note
	// UsedBytes and LimitBytes are a watch's latest reading, or zero.
	UsedBytes, LimitBytes int64
}

// ErrEndedEarly is wrapped when [Options.Program] ends before any snapshot.
var ErrEndedEarly = errors.New("no snapshot was taken")

var errInterrupted = errors.New("interrupted before the first snapshot")

// The codes of the notes that end a capture early.
const (
	NoteInterrupted = "interrupted"
	noteExited      = "target-exited"
	noteLost        = "target-lost"
)

// CutShort reports whether [Run] stopped before its last snapshot, given what it returned.
func CutShort(snapshots []*profile.Snapshot) bool {
	return slices.ContainsFunc(snapshots[len(snapshots)-1].Notes, func(n profile.Note) bool {
		return n.Code == NoteInterrupted || n.Code == noteExited || n.Code == noteLost
	})
}

// Run captures a series. Once it has one snapshot it no longer fails: if ctx
// ends, the target dies or the disk fills, it returns what was taken, with a
// note on the last snapshot.
func Run(ctx context.Context, o Options) ([]*profile.Snapshot, error) {
	o.Count, o.Interval = cmp.Or(o.Count, DefaultCount), cmp.Or(o.Interval, DefaultInterval)
	r := &run{options: o}
	if err := r.open(o, createHistory); err != nil {
		return nil, err
	}
	defer r.close()
	r.progress.Total = o.Count
	var err error
	if o.Program != nil {
		err = r.captureProgram(ctx)
	} else if err = r.warmUp(ctx); err == nil {
		err = r.series(ctx)
	}
	taken := len(r.history.snapshots)
	switch {
	case taken == 0 && ctx.Err() != nil:
		return nil, errInterrupted
	case taken == 0:
		return nil, err
	case err != nil && ctx.Err() != nil:
		r.history.note(NoteInterrupted, fmt.Sprintf("the capture was interrupted after %d of %d snapshots", r.progress.Done, o.Count))
	case isEnded(err):
		r.history.note(noteExited, fmt.Sprintf("the capture stopped after %d of %d snapshots: %v", r.progress.Done, o.Count, err))
	case err != nil:
		r.history.note(noteLost, fmt.Sprintf("the capture stopped after %d of %d snapshots: %v", taken, o.Count, err))
	}
	return r.history.result(), nil
}

// A run is one capture.
type run struct {
	session
	options Options
}

func (r *run) warmUp(ctx context.Context) error {
	if r.options.Warmup > 0 {
		r.step("warming up")
	}
	for end := time.Now().Add(r.options.Warmup); time.Now().Before(end); {
		if err := cmp.Or(sleep(ctx, min(time.Until(end), 100*time.Millisecond)), r.target.ended()); err != nil {
			return err
		}
	}
	return nil
}

// series takes the snapshots, and says why if it stops short.
func (r *run) series(ctx context.Context) error {
	times := newSchedule(time.Now(), r.options.Interval, rand.Uint64())
	failed := 0
	for r.progress.Done = 0; ; {
		s, err := r.take(ctx)
		r.progress.Step = ""
		switch {
		case err == nil:
			failed = 0
			r.progress.Done++
			r.history.add(s)
			r.tell(Scheduled, nil)
		case r.progress.Done == 0, ctx.Err() != nil, isEnded(err), failed+1 == maxFailedInARow:
			return err
		default:
			failed++
			r.progress.Done++
			r.noteSkipped(err)
		}
		if r.progress.Done >= r.options.Count {
			return nil
		}
		if err := sleep(ctx, time.Until(times.next(time.Now()))); err != nil {
			return err
		}
	}
}

// take stays with a URL when its process ends, in case another serves it now.
func (r *run) take(ctx context.Context) (*profile.Snapshot, error) {
	ended := r.target.ended()
	if ended == nil || r.target.graphs != nil {
		return r.target.take(ctx, true, r.step)
	}
	r.target.detach()
	s, err := r.target.take(ctx, false, r.step)
	if err != nil {
		return nil, ended
	}
	r.history.note("target-restarted", ended.Error()+", and a new process serves its URL")
	return s, nil
}
