package capture

import (
	"context"
	"time"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// graphPatience is how long a graph may hold up the next profiles. Graphs of
// heaps of several gigabytes fit in it, on a machine that is not starved.
const graphPatience = 5 * time.Second

// A pendingGraph is being read on a goroutine of its own, so that a watch's polls and
// profiles can keep their schedule meanwhile.
type pendingGraph struct {
	// snapshot has the profiles that were taken with it.
	snapshot *snapshot.Snapshot
	reason   Reason
	started  time.Time
	// overtaken is set once a later snapshot has been taken.
	overtaken bool
	step      string

	cancel context.CancelFunc
	// news carries the reader's progress reports, as functions to run on the session's goroutine.
	news chan func()
	// read and err are set when done is closed.
	done chan struct{}
	read *snapshot.Snapshot
	err  error
}

// A taken is a finished snapshot.
type taken struct {
	*snapshot.Snapshot
	reason Reason
	// late is set if later snapshots were finished before it.
	late bool
}

// begin takes profiles. With graph set it returns no snapshot, but leaves one
// pending, which [session.finishGraph] returns.
func (s *session) begin(ctx context.Context, reason Reason, graph bool) (taken, error) {
	graph = graph && s.target.graphs != nil
	snapshot, err := s.target.take(ctx, graph, s.step)
	s.progress.Step = ""
	if s.pending != nil {
		s.pending.overtaken, s.progress.Step = s.pending.overtaken || err == nil, s.pending.step
	}
	if err != nil || !graph {
		return taken{Snapshot: snapshot, reason: reason}, err
	}
	s.startGraph(ctx, snapshot, reason)
	return taken{}, nil
}

func (s *session) startGraph(ctx context.Context, snapshot *snapshot.Snapshot, reason Reason) {
	// Reading a graph sends about ten progress messages, and should never block on one.
	const newsRoom = 32
	ctx, cancel := context.WithCancel(ctx)
	p := &pendingGraph{
		snapshot: snapshot, reason: reason, started: time.Now(), step: "heap graph",
		cancel: cancel, news: make(chan func(), newsRoom), done: make(chan struct{}),
	}
	send := func(news func()) {
		select {
		case p.news <- news:
		case <-ctx.Done():
		}
	}
	tell := reporter{
		step:  func(name string) { send(func() { p.step = name; s.step(name) }) },
		warn:  func(code, message string) { send(func() { s.history.note(code, message) }) },
		needs: func(bytes int64) { send(func() { s.progress.GraphNeedsBytes = bytes }) },

		interim: s.interim,
	}
	s.pending, s.meter, s.target.pace.studied = p, &meter{began: p.started, studies: s.hasNewFocus()}, s.detail.Focus
	s.step(p.step)
	source, detail, mayRetry := s.target.graphs, s.detail, s.target.graphErr == nil
	go func() {
		defer close(p.done)
		if p.read, p.err = source.read(ctx, detail, tell); isPassing(p.err) && mayRetry && ctx.Err() == nil {
			p.read, p.err = source.read(ctx, detail, tell)
		}
	}()
}

// awaitGraph reports whether the pending graph ended by the deadline. With a
// zero deadline it waits for that.
func (s *session) awaitGraph(deadline time.Time) bool {
	var expired <-chan time.Time
	if !deadline.IsZero() {
		expired = time.After(time.Until(deadline))
	}
	for {
		select {
		case news := <-s.pending.news:
			news()
		case <-s.pending.done:
			return true
		case <-expired:
			return false
		}
	}
}

// finishGraph waits for the pending snapshot.
func (s *session) finishGraph(ctx context.Context) (taken, error) {
	s.awaitGraph(time.Time{})
	p := s.pending
	for len(p.news) > 0 {
		(<-p.news)()
	}
	p.cancel()
	s.pending, s.progress.Step = nil, ""
	if p.err != nil && ctx.Err() != nil {
		return taken{}, ctx.Err()
	}
	if p.read != nil && p.read.Graph != nil {
		s.meter.pause = p.read.Graph.Pause
	}
	profiledAt := p.snapshot.Time
	if err := s.target.addGraph(p.snapshot, p.read, p.err); err != nil {
		return taken{}, err
	}
	if p.overtaken {
		// Date it by its profiles. With the graph's later time, its allocation totals would seem to fall,
		// which looks like a restart.
		p.snapshot.Time = profiledAt
	}
	return taken{p.snapshot, p.reason, p.overtaken}, nil
}

// dropGraph gives up the pending graph, if there is one.
func (s *session) dropGraph() {
	if s.pending != nil {
		s.pending.cancel()
		<-s.pending.done
		s.pending = nil
	}
}
