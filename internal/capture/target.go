package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/wording"
	"github.com/leakhunt/leakhunt/internal/capture/recorder"
	"github.com/leakhunt/leakhunt/internal/read/endpoint"
	"github.com/leakhunt/leakhunt/internal/read/goheap"
	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A target is what snapshots are taken of: an endpoint, a process, or both.
type target struct {
	options  Options
	endpoint *endpoint.Endpoint
	// process is the one that the user named or, without graphs, the one found
	// to serve the endpoint.
	process *proc.Process
	// graphs is set only for a process that the user allowed to be paused.
	graphs graphSource
	// gaveGraph is set once the process has given a graph, and graphErr while the latest one failed.
	gaveGraph bool
	graphErr  error
	// graphed is the process as its last graph named it. Only a dump gives a JVM's main class,
	// and a snapshot under another name would be taken for a restart.
	graphed snapshot.Target
	// unsaid is a failure of the latest graph that has no note yet, since it may be temporary.
	unsaid error
	pace   pace
	// matched is set once the endpoint has been tied to a process, or to none.
	matched bool
	// last is the latest snapshot of the current process.
	last *snapshot.Snapshot
	// recorder puts the current process's rises in the log, which outlasts it.
	recorder *recorder.Recorder
	rises    *recorder.Log
}

func openTarget(o Options) (t *target, err error) {
	t = &target{options: o}
	if o.URL != "" {
		t.endpoint, err = endpoint.New(endpoint.Options{
			URL: o.URL, MetricsURL: o.MetricsURL, Access: o.Access, NoGC: o.NoGC, CountHeap: !o.readsGraphs(),
		})
		if err != nil {
			return nil, err
		}
	}
	if o.PID != 0 {
		p, err := proc.Open(o.PID)
		if err != nil {
			return nil, err
		}
		t.attach(p)
	}
	return t, nil
}

// attach makes p the process to read, and to pause.
func (t *target) attach(p *proc.Process) {
	t.detach()
	t.process, t.graphs = p, cmp.Or(t.options.graphs, newGraphSource(p, t.options))
}

// detach forgets all that was learnt about the current process.
func (t *target) detach() {
	t.recorder.Stop()
	if g, ok := t.graphs.(*grapher); ok {
		g.tracing.close()
	}
	if t.process != nil {
		_ = t.process.Close()
	}
	if t.endpoint != nil {
		t.endpoint.Reset()
	}
	*t = target{options: t.options, endpoint: t.endpoint, rises: t.rises}
}

func (t *target) close() {
	t.detach()
	if t.endpoint != nil {
		t.endpoint.Close()
	}
}

// ended says how the process ended. It is nil if it lives, or is not local.
func (t *target) ended() error {
	if t.process == nil {
		return nil
	}
	return t.process.Err()
}

func isEnded(err error) bool {
	return errors.Is(err, proc.ErrExited) || errors.Is(err, proc.ErrReplaced)
}

// take returns a snapshot without a graph. It pauses nothing.
func (t *target) take(ctx context.Context, graphFollows bool, step func(string)) (*snapshot.Snapshot, error) {
	if err := t.ended(); err != nil {
		return nil, err
	}
	if err := memoryBound(t.options.MaxMemoryBytes).checkBetweenGraphs(); err != nil {
		return nil, err
	}
	s, err := t.takeProfiles(ctx, step)
	switch {
	case err == nil:
	case ctx.Err() != nil || t.ended() != nil || !graphFollows:
		return nil, cmp.Or(ctx.Err(), t.ended(), err)
	case t.last != nil:
		// An endpoint that stops answering is no reason to stop reading the process.
		s = t.describeProcess(&snapshot.Snapshot{Time: time.Now()}, t.measure())
		addNote(s, "endpoint-failed", endpoint.Cause(err)+"; some snapshots were taken from the process alone")
	case endpoint.IsFailure(err):
		return nil, fmt.Errorf("%w; without the URL, the process alone would be read", err)
	default:
		return nil, err
	}
	for i, note := range s.Notes {
		s.Notes[i].Message = wording.Sentence(note.Message)
	}
	t.last = s
	t.record(s.Memory)
	return s, nil
}

// addGraph merges what a graphSource returned into s. After a failure, s is kept if it has a profile,
// or else for its RSS if earlier graphs worked and the failure is a lasting one. An error means that s
// should be dropped.
func (t *target) addGraph(s, read *snapshot.Snapshot, err error) error {
	if read != nil {
		mergeGraph(s, read)
	}
	// One temporary failure says nothing of the process, and its cause would mislead.
	mayPass := isPassing(err) && t.graphErr == nil
	t.gaveGraph, t.graphErr, t.unsaid = t.gaveGraph || err == nil, err, nil
	switch {
	case err == nil:
		t.graphed = s.Target
		return nil
	case s.Heap != nil && mayPass:
		t.unsaid = err
		return nil
	case s.Heap == nil && t.ended() != nil:
		return t.ended()
	case mayPass && t.gaveGraph:
		return fmt.Errorf("%s: the heap could not be read at that moment", s.Source)
	case s.Heap != nil, t.gaveGraph:
		// RSS alone is worth keeping: graphs often stop because the heap has outgrown the room for them.
		addNote(s, noteNoGraph, err.Error())
		if s.GraphFailed = true; s.OnlyRSS() {
			s.Target = t.graphed
		}
		return nil
	case errors.Is(err, goheap.ErrUnsupported):
		return fmt.Errorf("%w; give its pprof URL instead", err)
	}
	return err
}

func (t *target) takeProfiles(ctx context.Context, step func(string)) (*snapshot.Snapshot, error) {
	if t.endpoint == nil {
		return t.describeProcess(&snapshot.Snapshot{Time: time.Now()}, t.measure()), nil
	}
	var memory proc.Memory
	// A graph tells garbage from what is live by itself. A collection would cost the target seconds, and
	// change the RSS that is measured.
	t.endpoint.SpareCollections(t.graphs != nil && t.graphErr == nil)
	s, err := t.endpoint.Take(ctx, step, func() {
		if t.process == nil && !t.matched {
			t.process = t.listener()
		}
		memory = t.measure()
	})
	if err != nil {
		return nil, err
	}
	if !t.matched {
		if err := t.match(ctx, s); err != nil {
			return nil, err
		}
	}
	if t.process != nil {
		t.describeProcess(s, memory)
		s.Memory.AnonOutsideHeapBytes = anonBytesOutsideGoHeap(t.process, s.Memory)
	}
	return s, nil
}

// measure returns zeros, which stand for unknown, if there is nothing to read.
func (t *target) measure() (m proc.Memory) {
	if t.process != nil {
		m, _ = t.process.Memory()
	}
	return m
}

// describeProcess adds what the kernel knows, in place of what the endpoint reported.
func (t *target) describeProcess(s *snapshot.Snapshot, m proc.Memory) *snapshot.Snapshot {
	info := t.process.Info()
	s.Source = cmp.Or(s.Source, fmt.Sprintf("pid %d", info.PID))
	s.Target.PID, s.Target.Module, s.Target.Version, s.Target.Race = info.PID, info.Module, info.Version, info.Race
	s.Target.Package, s.Target.StartTime = info.Package, cmp.Or(info.StartTime, s.Target.StartTime)
	s.Target.Runtime = cmp.Or(info.GoVersion, s.Target.Runtime)
	if !info.ProgramIsGuess || s.Target.Program == "" {
		s.Target.Program = info.Program
	}
	s.Memory.RSSBytes, s.Memory.AnonRSSBytes = cmp.Or(m.RSSBytes, s.Memory.RSSBytes), m.AnonRSSBytes
	s.Memory.LimitBytes, s.Memory.ChargedBytes = m.LimitBytes, m.ChargedBytes
	s.Memory.RuntimeLimitBytes = cmp.Or(s.Memory.RuntimeLimitBytes, info.GoMemLimitBytes)
	s.CPUTime, s.Stopped = t.process.Activity()
	s.Children = t.children()
	if descriptors, err := t.process.Descriptors(); err == nil {
		s.Memory.Descriptors = descriptors
	}
	return s
}

// pollLengths reads the lengths of the latest graph's collections. No graph may be pending.
func (t *target) pollLengths() {
	if g, ok := t.graphs.(*grapher); ok && t.gaveGraph {
		g.reader.PollLengths()
	}
}

// poll returns the cheapest figures that there are, in the same terms as a
// snapshot's. It fails only if the target is gone.
func (t *target) poll(ctx context.Context) (snapshot.Memory, error) {
	switch {
	case t.last == nil:
		return snapshot.Memory{}, nil
	case t.process == nil:
		m, err := t.endpoint.Poll(ctx)
		t.record(m)
		return m, err
	}
	m := t.measure()
	return snapshot.Memory{
		RSSBytes: m.RSSBytes, AnonRSSBytes: m.AnonRSSBytes, LimitBytes: m.LimitBytes, ChargedBytes: m.ChargedBytes,
		RuntimeLimitBytes: t.last.Memory.RuntimeLimitBytes,
	}, nil
}
