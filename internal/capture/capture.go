// Package capture takes snapshots of a live process on a schedule: profiles from
// its pprof endpoint, and heap graphs from the process itself.
package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/await"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/base/wording"
	"github.com/leakhunt/leakhunt/internal/graph/contents"
	"github.com/leakhunt/leakhunt/internal/read/endpoint"
	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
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
	// URL and the next three are those of [endpoint.Options].
	URL, MetricsURL string
	Access          endpoint.Access
	NoGC            bool
	// PID is a local process to read heap graphs from, which pauses it.
	PID int
	// Program is started, and ended afterwards. Each Go or Java program that it runs is read like PID.
	Program *proc.Command
	// StartWait, which has a default, bounds the wait for the first of those, and then for further ones.
	StartWait time.Duration
	// ForProcess, if set, gives each of them a Next and a Visitor of its own.
	ForProcess func(pid int) (func(Progress) Plan, contents.Visitor)
	// AwaitsMore, if set, is asked after each of them whether to wait for a script to start another.
	AwaitsMore func([]*snapshot.Snapshot) bool
	// MaxPause bounds each pause. Zero never stops the process.
	MaxPause time.Duration
	// LimitFactor, unless zero, multiplies the limit on the objects of a Go heap.
	LimitFactor uint16
	// MaxMemoryBytes, unless zero, bounds leakhunt's own RSS.
	MaxMemoryBytes int64
	// Warmup is the wait before the first snapshot.
	Warmup time.Duration
	// Count and Interval have defaults.
	Count    int
	Interval time.Duration
	// Paced keeps a capture's graphs within a budget of CPU and pauses, by taking light snapshots
	// in their place. A watch always keeps to that.
	Paced bool
	// Dir is the capture folder. If it is empty, nothing is saved.
	Dir string
	// KeepDumps keeps a JVM's heap dumps in Dir. They hold the application's data.
	KeepDumps bool
	// NoTrace rules out watchpoints and page-fault samples, as a MaxPause of zero does.
	NoTrace bool
	// PodRoomBytes is set in a pod that leakhunt shares with the process. It says how much
	// is left under the pod's limit, which no container can see.
	PodRoomBytes func() int64
	// MayWrite, if set, can refuse a JVM's dump of up to that many bytes in a folder of the JVM's.
	// It knows of limits that the file system does not show.
	MayWrite func(folder string, bytes int64) error
	// CPUQuotaCores is the target's CPU limit, where its cgroup cannot be seen.
	CPUQuotaCores float64
	// HowEnded, if set, is asked when a target that gave snapshots stops giving them. It
	// returns how the process ended, or nil if that is not known.
	HowEnded func() error
	// Notes are what the caller has to say of the capture as a whole.
	Notes []snapshot.Note
	// Visitor is shown each heap, on any goroutine. Nothing that it sees is saved.
	Visitor contents.Visitor
	// Next is asked after each snapshot that was tried whether to take another, and
	// what to look at more closely. If it is nil, Count are tried.
	Next func(Progress) Plan
	// Progress, if set, is called at each change, one call at a time.
	Progress func(Progress)

	// unread, if set, lists the processes to measure in place of the target's children.
	unread func() []int
	// Tests set these to replace graphPatience and the reader of graphs.
	patience time.Duration
	graphs   graphSource
}

func (o Options) readsGraphs() bool { return o.PID != 0 || o.Program != nil && runtime.GOOS == "linux" }

// Target names the target, without credentials, for the commands that a report suggests.
func (o Options) Target() plumbing.Target {
	var words []string
	if name := endpoint.Name(o.URL); name != "" {
		words = append(words, wording.ShellWord(name))
	}
	words = append(words, o.Access.Flags()...)
	if name := endpoint.Name(o.MetricsURL); name != "" {
		words = append(words, "--metrics", wording.ShellWord(name))
	}
	if o.PID != 0 {
		words = append(words, "--pid", strconv.Itoa(o.PID))
	}
	if o.Program != nil {
		words = append(words, "-- PROGRAM")
	}
	return plumbing.Target{Arguments: strings.Join(words, " "), CaptureOnly: o.Program != nil}
}

// Progress is the state of a capture or a watch.
type Progress struct {
	// Snapshots are those kept so far. They must not be changed.
	Snapshots []*snapshot.Snapshot
	// Rises are those recorded so far.
	Rises []snapshot.Rise
	// Done counts the snapshots tried, out of Total. A watch has no Total.
	Done, Total int
	// Awaiting says what a capture is waiting for, once it has gone past its Total, and SoFar
	// what it suspects by then.
	Awaiting, SoFar string
	// GraphIn is how long the budget puts off the next heap graph.
	GraphIn time.Duration
	// Step names the work in hand, and is empty between snapshots.
	Step string
	// Taken is set in the one call that brings a new snapshot.
	Taken Reason
	// Note is set in the one call that brings a new note on the run.
	Note *snapshot.Note
	// UsedBytes and LimitBytes are a watch's latest reading, or zero.
	UsedBytes, LimitBytes int64
	// GraphNeedsBytes is the latest estimate of the memory that a graph takes.
	GraphNeedsBytes int64
}

// ErrEndedEarly is wrapped when [Options.Program] ends before any snapshot.
var ErrEndedEarly = errors.New("no snapshot was taken")

// ErrOutOfMemory says that the process ran out of memory, or was about to. The caller wraps it in the
// error for [Mirror.Result] or from [Options.HowEnded].
var ErrOutOfMemory = errors.New("memory ran out")

var errInterrupted = errors.New("interrupted before the first snapshot")

// The codes of the notes that end a capture early.
const (
	NoteInterrupted = "interrupted"
	noteExited      = "target-exited"
	noteLost        = "target-lost"
)

const noteNoGraph, noteWaitEnded = "no-graph", "wait-ended"

// Run captures a series. Once it has one snapshot it no longer fails: if ctx
// ends, the target dies or the disk fills, it returns what was taken, with a
// note on the last snapshot.
func Run(ctx context.Context, o Options) ([]*snapshot.Snapshot, error) {
	o.Count, o.Interval = cmp.Or(o.Count, DefaultCount), cmp.Or(o.Interval, DefaultInterval)
	if o.Program != nil {
		return runCommand(ctx, o)
	}
	r := &countedCapture{options: o}
	if err := r.start(createHistory); err != nil {
		return nil, err
	}
	defer r.close()
	err := r.warmUp(ctx)
	if err == nil {
		err = r.series(ctx)
	}
	if err != nil && ctx.Err() == nil && o.HowEnded != nil && len(r.history.snapshots) > 0 {
		err = cmp.Or(o.HowEnded(), err)
	}
	if err := r.conclude(ctx.Err() != nil, err); err != nil {
		return nil, err
	}
	return r.result(), nil
}

// conclude notes why a capture stopped short, which err says. It fails if there is no snapshot.
func (s *session) conclude(interrupted bool, err error) error {
	count, p := len(s.history.snapshots), s.progress
	switch {
	case count == 0 && interrupted:
		return errInterrupted
	case count == 0:
		return err
	case p.Awaiting != "": // it has its count, and was only staying for a better answer
		text := "the capture ended while it was waiting for " + p.Awaiting
		if err != nil && !interrupted {
			text += ": " + err.Error()
		}
		s.history.note(noteWaitEnded, text)
	case err != nil && interrupted:
		s.history.note(NoteInterrupted, fmt.Sprintf("the capture was interrupted after %d of %d snapshots", p.Done, p.Total))
	case isEnded(err):
		s.history.note(noteExited, fmt.Sprintf("the capture stopped after %d of %d snapshots: %v", p.Done, p.Total, err))
	case err != nil:
		s.history.note(noteLost, fmt.Sprintf("the capture stopped after %d of %d snapshots: %v", count, p.Total, err))
	}
	s.history.learn(snapfile.Facts{CutShort: err != nil && p.Awaiting == ""})
	s.history.noteShortage(err)
	return nil
}

// A countedCapture takes a set number of snapshots, where a watch goes on until it is stopped.
type countedCapture struct {
	session
	options Options
	times   *schedule
	// due is when the next snapshot should begin.
	due time.Time
	// lightBegan and lightCPU are the time and our CPU time at the start of the latest light snapshot.
	lightBegan time.Time
	lightCPU   time.Duration
}

func (r *countedCapture) start(openHistory func(string, func(snapshot.Note)) (*history, error)) error {
	if err := r.open(r.options, openHistory); err != nil {
		return err
	}
	r.progress.Total = r.options.Count
	r.history.learn(snapfile.Facts{Wanted: r.options.Count, OpenEnded: r.options.Paced})
	for _, note := range r.options.Notes {
		r.history.note(note.Code, note.Message)
	}
	return nil
}

func (r *countedCapture) warmUp(ctx context.Context) error {
	if r.options.Warmup > 0 {
		r.step("warming up")
	}
	for end := time.Now().Add(r.options.Warmup); time.Now().Before(end); {
		r.offTurn(func() { _ = await.Time(ctx, min(time.Until(end), 100*time.Millisecond)) }) // it fails as ctx does
		if err := cmp.Or(ctx.Err(), r.target.ended()); err != nil {
			return err
		}
	}
	return nil
}

// series takes the snapshots, and says why if it stops short.
func (r *countedCapture) series(ctx context.Context) error {
	defer r.noteUnseen()
	r.due = time.Now()
	r.times = newSchedule(r.due, r.options.Interval, rand.Uint64())
	failed := 0
	for r.progress.Done = 0; ; {
		began := time.Now()
		s, err := r.next(ctx)
		switch {
		case err == nil:
			r.progress.Done++
			r.history.add(s)
			r.tell(Scheduled, nil)
			// A graph that fails may still have paused the process, so it is not tried for ever.
			if failed++; !s.OnlyRSS() {
				failed = 0
			} else if failed == maxFailedInARow {
				return r.target.graphErr
			}
		case r.progress.Done == 0, ctx.Err() != nil, isEnded(err), failed+1 == maxFailedInARow:
			return err
		default:
			failed++
			r.progress.Done++
			r.noteSkipped(err)
		}
		if !r.ask(r.options.Next) {
			r.noteBudget()
			return nil
		}
		r.charge()
		if err == nil && s.Light { // saving and steering are part of its cost
			r.chargeBetween(time.Since(began))
			r.due = latest(r.due, r.lightBegan.Add(r.target.pace.lightRest(proc.OwnCPUTime()-r.lightCPU)))
		}
	}
}

// noteBudget says so if a capture ends without the graph that it was waiting for.
func (r *countedCapture) noteBudget() {
	if all := r.history.snapshots; all[len(all)-1].Light {
		r.history.note("over-budget", fmt.Sprintf("to keep pauses under %.0f%% of the time and its work under %.0f%% of a core, "+
			"leakhunt would have to wait another %s for its next heap graph; raise --max-time, or give -n to take graphs whatever they cost",
			100*pauseShare, 100*r.target.pace.budgetCores, units.Duration(r.progress.GraphIn)))
	}
}

// next takes the snapshot that is due.
func (r *countedCapture) next(ctx context.Context) (taken, error) {
	look, err := r.sleep(ctx, r.due)
	if err != nil {
		return taken{}, err
	}
	if !look && !r.wantsGraph() {
		return r.takeLight(ctx)
	}
	r.interim = r.target.gaveGraph && r.progress.Done+1 < r.options.Count
	if s, err := r.take(ctx, true); r.pending == nil {
		return s, err
	}
	return r.finishGraph(ctx)
}

// wantsGraph reports whether the snapshot that is due should have a graph, if the target gives any.
func (r *countedCapture) wantsGraph() bool {
	pace, now := &r.target.pace, time.Now()
	switch left := r.options.Count - r.progress.Done - 1; {
	case !r.options.Paced || !r.target.gaveGraph || r.target.graphErr != nil:
		return true
	case left > 0:
		hasSuspect := len(r.detail.Focus) > 0 || r.detail.Native || r.roseSinceLastGraph()
		return pace.allowsInterim(now, time.Duration(left)*r.options.Interval, hasSuspect)
	}
	return !now.Before(pace.dueAt())
}

// takeLight takes what needs no pause, and polls the lengths for the next graph.
func (r *countedCapture) takeLight(ctx context.Context) (taken, error) {
	r.lightBegan, r.lightCPU = time.Now(), proc.OwnCPUTime()
	s, err := r.take(ctx, false)
	if err == nil {
		r.target.pollLengths()
		s.Light, s.Target = true, r.target.graphed
	}
	return s, err
}

// take begins the next snapshot. If only a URL was given and the process behind it has ended, it tries
// the URL anyway, in case a new process serves it.
func (r *countedCapture) take(ctx context.Context, graph bool) (taken, error) {
	r.times.began(r.due, time.Now())
	defer func() { r.due = r.times.next(time.Now()) }()
	ended := r.target.ended()
	if ended == nil || r.target.graphs != nil {
		return r.begin(ctx, Scheduled, graph)
	}
	r.target.detach()
	s, err := r.begin(ctx, Scheduled, false)
	if err != nil {
		return taken{}, ended
	}
	r.history.note("target-restarted", ended.Error()+", and a new process serves its URL")
	r.history.noteShortage(ended)
	return s, nil
}
