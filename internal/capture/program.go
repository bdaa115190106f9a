package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/endpoint"
	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

const (
	// minWarmup lets the runtime and the program's packages initialise.
	minWarmup = 200 * time.Millisecond
	// defaultStartWait allows for a build without a cache.
	defaultStartWait = 10 * time.Minute
	// exitWait is how long a command takes to end after its last program has.
	exitWait = time.Second
)

var errNoProgram = errors.New("ended before a Go or Java program was seen running")

// A member is the capture of one program of a command. It runs on a goroutine of its own.
type member struct {
	countedCapture
	of *command
	// pid is zero where processes cannot be opened.
	pid int
	// err is why the capture stopped short, and awaitsMore the answer of [Options.AwaitsMore].
	err        error
	awaitsMore bool
}

func (c *command) newMember(pid int) *member {
	m := &member{of: c, pid: pid}
	o := c.options
	o.Progress, o.unread = m.show, m.unread
	if c.hasStayer { // The URL is the first program's that stays.
		o.URL = ""
	}
	if o.ForProcess != nil {
		o.Next, o.Visitor = o.ForProcess(pid)
	}
	m.options, m.turn = o, &c.turn
	m.history = &history{claimFolder: m.claimFolder, onNote: func(note snapshot.Note) { m.tell("", &note) }}
	return m
}

func (m *member) endedEarly() bool { return isEnded(m.err) && m.progress.Awaiting == "" }

func (m *member) close() {
	if m.history.writer != m.of.folder {
		m.history.close()
	}
}

// show passes on the progress of one member, and only the notes of the others.
func (m *member) show(p Progress) {
	if listener := m.of.options.Progress; listener != nil && (m.of.shown.Load() == m || p.Note != nil) {
		listener(p)
	}
}

func (m *member) unread() (pids []int) {
	if m.of.shown.Load() != m {
		return nil
	}
	all, _ := m.of.program.Members()
	for _, p := range all {
		if p.Role == proc.RoleOther && p.PID != m.pid {
			pids = append(pids, p.PID)
		}
	}
	return pids
}

func (m *member) claimFolder() (*snapfile.Writer, error) {
	c := m.of
	if !slices.Contains(c.saved, m) {
		c.saved = append(c.saved, m)
	}
	if c.folder == nil || c.saved[0] == m {
		return c.folder, nil
	}
	return c.folder.CreateOther()
}

func (m *member) capture(ctx context.Context) {
	m.turn.Lock()
	defer m.turn.Unlock()
	m.err = m.start(func(string, func(snapshot.Note)) (*history, error) { return m.history, nil })
	if m.err != nil {
		return
	}
	defer m.target.close()
	if m.err = m.read(ctx); errors.Is(m.err, proc.ErrExited) {
		m.offTurn(func() {
			select {
			case <-m.of.program.Done():
				m.err = fmt.Errorf("%w (%s)", m.err, m.of.program.Wait())
			case <-time.After(exitWait):
			}
		})
	}
	if m.conclude(ctx.Err() != nil, m.err) == nil && m.options.AwaitsMore != nil {
		m.awaitsMore = m.options.AwaitsMore(m.history.snapshots)
	}
}

func (m *member) read(ctx context.Context) (err error) {
	process, err := proc.Open(m.pid)
	switch {
	case err == nil:
		if m.target.attach(process); m.of.shown.Load() != m {
			m.tell("", &snapshot.Note{Code: "also-reading", Message: fmt.Sprintf("also reading pid %d (%s)", m.pid, process.Info().Program)})
		}
	case !errors.Is(err, proc.ErrUnsupported):
		return fmt.Errorf("process %d %w", m.pid, proc.ErrExited)
	case m.target.endpoint == nil:
		return err
	}
	if err = nil; m.target.endpoint != nil {
		m.step("waiting for the endpoint")
		m.offTurn(func() { err = m.awaitEndpoint(ctx) })
	}
	if err == nil {
		err = m.warmUp(ctx)
	}
	if err != nil {
		return err
	}
	return m.series(ctx)
}

// awaitEndpoint gives a program one time-out in which to start answering. If it
// does not, the first snapshot says why.
func (m *member) awaitEndpoint(ctx context.Context) error {
	timeout := cmp.Or(m.options.Access.Timeout, endpoint.DefaultTimeout)
	for end := time.Now().Add(timeout); time.Now().Before(end); {
		if m.target.endpoint.HasStarted(ctx) {
			break
		}
		if err := errors.Join(ctx.Err(), m.target.ended()); err != nil {
			return err
		}
		if m.target.process == nil && hasEnded(m.of.program) {
			return fmt.Errorf("the program %w", proc.ErrExited)
		}
	}
	return nil
}

func hasEnded(program *proc.Program) bool {
	select {
	case <-program.Done():
		return true
	default:
		return false
	}
}
