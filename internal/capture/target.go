package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/internal/goheap"
	"github.com/leakhunt/leakhunt/internal/proc"
	"github.com/leakhunt/leakhunt/internal/wording"
	"github.com/leakhunt/leakhunt/profile"
)

// A graphSource adds a heap graph to snapshots of one process. It fills in what
// it can, and turns every failure into a note. It may tell step what it is busy with.
type graphSource interface {
	take(ctx context.Context, s *profile.Snapshot, step func(string))
	close()
}

// newGraphSource picks the reader for the process's runtime.
func (t *target) newGraphSource(p *proc.Process) graphSource {
	if p.Info().JVM {
		return &jvmSource{process: p, maxPause: t.maxPause, keepDir: t.dumpDir, warn: t.warn}
	}
	g := newGrapher(p, t.maxPause)
	g.maxObjects = t.limitFactor * goheap.DefaultMaxObjects
	return g
}

// A target is what snapshots are taken of: an endpoint, a process, or both.
type target struct {
	endpoint *endpoint
	// process is the one that the user named or, without graphs, the one found
	// to serve the endpoint.
	process *proc.Process
	// graphs is set only for a process that the user allowed to be paused.
	graphs      graphSource
	maxPause    time.Duration
	limitFactor int64
	// dumpDir is where a JVM's dumps are kept, if they are.
	dumpDir string
	warn    func(code, message string)
	// matched is set once the endpoint has been tied to a process, or to none.
	matched bool
	// last is the latest snapshot of the current process.
	last *profile.Snapshot
}

func openTarget(o Options, warn func(code, message string)) (t *target, err error) {
	t = &target{maxPause: o.MaxPause, limitFactor: int64(o.LimitFactor), warn: warn}
	if o.KeepDumps && o.Dir != "" {
		t.dumpDir = filepath.Join(o.Dir, "dumps")
	}
	if o.URL != "" {
		if t.endpoint, err = newEndpoint(o); err != nil {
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
	t.process, t.graphs = p, t.newGraphSource(p)
}

// detach forgets all that was learnt about the current process.
func (t *target) detach() {
	if t.graphs != nil {
		t.graphs.close()
	}
	if t.process != nil {
		_ = t.process.Close()
	}
	if t.endpoint != nil {
		t.endpoint.reset()
	}
	t.process, t.graphs, t.matched, t.last = nil, nil, false, nil
}

func (t *target) close() {
	t.detach()
	if t.endpoint != nil {
		t.endpoint.close()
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
	return errors.Is(err, proc.ErrExited) || errors.Is(err, proc.ErrReplaced) || errors.Is(err, proc.ErrEnded)
}

// take returns one snapshot. With graph unset, nothing is paused.
func (t *target) take(ctx context.Context, graph bool, step func(string)) (*profile.Snapshot, error) {
	if err := t.ended(); err != nil {
		return nil, err
	}
	s, err := t.takeProfiles(ctx, step)
	if graph && t.graphs != nil && ctx.Err() == nil {
		// An endpoint that stops answering is no reason to stop reading the process.
		if err != nil && t.last != nil && t.process.Alive() {
			s = t.describeProcess(&profile.Snapshot{Time: time.Now(), Notes: []profile.Note{{Code: "endpoint-failed", Message: causeOf(err) +
				"; some snapshots were taken from the process alone"}}}, t.measure())
			err = nil
		}
		if _, ok := errors.AsType[*failure](err); ok {
			err = fmt.Errorf("%w; without the URL, the process alone would be read", err)
		}
		if err == nil {
			step("heap graph")
			err = t.addGraph(ctx, s, step)
		}
	}
	if err != nil {
		return nil, cmp.Or(ctx.Err(), t.ended(), err)
	}
	for i, note := range s.Notes {
		s.Notes[i].Message = wording.Sentence(note.Message)
	}
	t.last = s
	return s, nil
}

// addGraph fails only if the snapshot is left with nothing to judge.
func (t *target) addGraph(ctx context.Context, s *profile.Snapshot, step func(string)) error {
	t.graphs.take(ctx, s, step)
	if s.Graph != nil || s.Heap != nil && ctx.Err() == nil {
		return nil
	}
	causes := make([]string, len(s.Notes))
	for i, note := range s.Notes {
		causes[i] = note.Message
	}
	return errors.New(cmp.Or(strings.Join(causes, "; "), s.Source+": the heap could not be read"))
}

func (t *target) takeProfiles(ctx context.Context, step func(string)) (*profile.Snapshot, error) {
	if t.endpoint == nil {
		return t.describeProcess(&profile.Snapshot{Time: time.Now()}, t.measure()), nil
	}
	var memory proc.Memory
	s, err := t.endpoint.take(ctx, step, func() {
		if t.process == nil && !t.matched {
			t.process = t.endpoint.listener()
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

// describeProcess adds what the kernel knows, which outranks the endpoint's word.
func (t *target) describeProcess(s *profile.Snapshot, m proc.Memory) *profile.Snapshot {
	info := t.process.Info()
	s.Source = cmp.Or(s.Source, fmt.Sprintf("pid %d", info.PID))
	s.Target.PID, s.Target.Module = info.PID, info.Module
	s.Target.StartTime = cmp.Or(info.StartTime, s.Target.StartTime)
	s.Target.Program, s.Target.Runtime = cmp.Or(info.Program, s.Target.Program), cmp.Or(info.GoVersion, s.Target.Runtime)
	s.Memory.RSSBytes, s.Memory.AnonRSSBytes = cmp.Or(m.RSSBytes, s.Memory.RSSBytes), m.AnonRSSBytes
	s.Memory.LimitBytes, s.Memory.ChargedBytes = m.LimitBytes, m.ChargedBytes
	s.Memory.RuntimeLimitBytes = cmp.Or(s.Memory.RuntimeLimitBytes, info.GoMemLimitBytes)
	return s
}

// poll returns the cheapest figures that there are, in the same terms as a
// snapshot's. It fails only if the target is gone.
func (t *target) poll(ctx context.Context) (profile.Memory, error) {
	switch {
	case t.last == nil:
		return profile.Memory{}, nil
	case t.process == nil:
		return t.endpoint.poll(ctx)
	}
	m := t.measure()
	return profile.Memory{RSSBytes: m.RSSBytes, LimitBytes: m.LimitBytes, RuntimeLimitBytes: t.last.Memory.RuntimeLimitBytes}, nil
}
