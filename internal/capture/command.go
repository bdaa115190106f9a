package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

const (
	// stopGrace is how long a command has to end after SIGTERM.
	stopGrace = 5 * time.Second
	// Each look for new processes reads all of /proc, so there are fewer once one is being read.
	firstPoll, laterPoll = 25 * time.Millisecond, 500 * time.Millisecond
	// A program must have run for settleTime to be read, which skips the tools that a script runs first.
	// Beside another it takes laterSettleTime, or a client that is run in a loop would use up the budget.
	settleTime, laterSettleTime = 200 * time.Millisecond, 2 * time.Second
	// loneTime is how long a command in another language must run without a child before it counts as the
	// program. A command that has ended has as long to leave one running.
	loneTime = 3 * time.Second
	// mostAtOnce bounds leakhunt's memory: the tables of a large executable take 20 MiB.
	mostAtOnce = 16
)

// A command captures each Go and Java program that [Options.Program] starts.
type command struct {
	options Options
	program *proc.Program
	// folder is nil if nothing is to be saved.
	folder *snapfile.Writer

	// turn is held by the one member that is at work, so that only one heap is in memory and each
	// is charged for the others' CPU. It guards saved and the folder.
	turn sync.Mutex
	// saved are the members that have a snapshot. The folder is the first's, and the others' lie in it.
	saved []*member
	// shown is the member whose progress is shown, and which measures the processes that are not read.
	shown atomic.Pointer[member]

	// The rest belongs to the goroutine of follow.
	live, done []*member
	finished   chan *member
	// firstSeen has the programs that wait to be read.
	firstSeen map[int]time.Time
	// lonely is since when the command has been alone, and in another language.
	lonely time.Time
	// closesAt is the time after which no further program is taken on.
	closesAt time.Time
	// hasStayer is set if a program is being read and still runs, or was read to the end.
	hasStayer bool
	// mayStartMore is set while the command itself runs, and is a script.
	mayStartMore bool
}

// runCommand is [Run] for a command, which it starts and ends.
func runCommand(ctx context.Context, o Options) (snapshots []*snapshot.Snapshot, err error) {
	o.Warmup, o.StartWait = max(o.Warmup, minWarmup), cmp.Or(o.StartWait, defaultStartWait)
	c := &command{options: o, finished: make(chan *member), lonely: time.Now(), closesAt: time.Now().Add(o.StartWait)}
	if o.Dir != "" {
		if c.folder, err = snapfile.Create(o.Dir); err != nil {
			return nil, err
		}
		defer c.folder.Close()
	}
	if c.program, err = proc.Start(*o.Program); err != nil {
		return nil, err
	}
	err = c.follow(ctx)
	c.step("stopping the program")
	c.program.Stop(stopGrace)
	defer func() {
		for _, m := range c.done {
			m.close()
		}
	}()
	if len(c.saved) == 0 {
		return nil, c.explainNothing(ctx, err)
	}
	c.noteUnread()
	snapshots = c.saved[0].result()
	last := snapshots[len(snapshots)-1]
	for _, m := range c.saved[1:] {
		others := m.result()
		last.Others, last.Unsaved = append(last.Others, others), last.Unsaved || !AllSaved(others)
	}
	return snapshots, nil
}

func (c *command) step(name string) {
	if c.options.Progress != nil {
		c.options.Progress(Progress{Total: c.options.Count, Step: name})
	}
}

// follow takes on programs as they start, and returns why it stopped doing so, once all have finished.
func (c *command) follow(ctx context.Context) error {
	var endedAt time.Time
	for {
		isOpen := ctx.Err() == nil && time.Now().Before(c.closesAt)
		left := c.survey(ctx, isOpen)
		if endedAt.IsZero() && hasEnded(c.program) {
			endedAt = time.Now()
		}
		switch {
		case len(c.live) > 0:
		case ctx.Err() != nil:
			return ctx.Err()
		case !isOpen:
			return fmt.Errorf("%s started no Go or Java program in %s", c.options.Program.Args[0], units.Duration(c.options.StartWait))
		case len(c.firstSeen) > 0:
		case !endedAt.IsZero() && (left == 0 || time.Since(endedAt) > loneTime):
			return fmt.Errorf("%s %w (%s)", c.options.Program.Args[0], errNoProgram, c.program.Wait())
		case !c.awaitsMore():
			return nil
		case len(c.done) == 0:
			c.step("waiting for the command to start a Go or Java program")
		default:
			c.step("waiting for the command to end, or to start another program")
		}
		poll := firstPoll
		if c.hasStayer {
			poll = laterPoll
		}
		select {
		case m := <-c.finished:
			c.retire(m)
		case <-time.After(poll):
		}
	}
}

// allEnded reports whether each program that is done with ended before its capture did.
func (c *command) allEnded() bool {
	return !slices.ContainsFunc(c.done, func(m *member) bool { return !m.endedEarly() })
}

// awaitsMore reports whether to go on, now that no program is being read.
func (c *command) awaitsMore() bool {
	isSettled := func(m *member) bool { return !m.awaitsMore && (!m.endedEarly() || len(m.history.snapshots) > 0) }
	return c.allEnded() || c.mayStartMore && !slices.ContainsFunc(c.done, isSettled)
}

// survey looks at the command's processes, starts on those that are ready, and counts them all.
func (c *command) survey(ctx context.Context, isOpen bool) int {
	members, err := c.program.Members()
	if errors.Is(err, proc.ErrUnsupported) && len(c.live)+len(c.done) == 0 {
		c.begin(ctx, 0) // a URL can still be read
	}
	if len(members) != 1 || members[0] != (proc.Member{PID: c.program.PID(), Role: proc.RoleOther}) || len(c.done) > 0 {
		c.lonely = time.Now()
	}
	// A member may take until its next snapshot to notice that its program has ended.
	c.hasStayer = !c.allEnded() || slices.ContainsFunc(members, func(p proc.Member) bool { return c.isLive(p.PID) })
	settle := settleTime
	if c.hasStayer {
		settle = laterSettleTime
	}
	before, isLone := c.firstSeen, time.Since(c.lonely) >= loneTime
	c.firstSeen, c.mayStartMore = map[int]time.Time{}, false
	for _, p := range members {
		isCommand := p.PID == c.program.PID()
		c.mayStartMore = c.mayStartMore || isCommand && p.Role <= proc.RoleScript && !c.hasTaken(p.PID)
		if p.Role != proc.RoleProgram && !isLone || c.hasTaken(p.PID) {
			continue
		}
		seen := cmp.Or(before[p.PID], time.Now())
		if isOpen && len(c.live) < mostAtOnce && (isCommand || time.Since(seen) >= settle) {
			c.begin(ctx, p.PID)
		} else {
			c.firstSeen[p.PID] = seen
		}
	}
	return len(members)
}

func (c *command) isLive(pid int) bool {
	return slices.ContainsFunc(c.live, func(m *member) bool { return m.pid == pid })
}

// hasTaken reports whether the pid is being read, or was. After an exec it is read again.
func (c *command) hasTaken(pid int) bool {
	return c.isLive(pid) || slices.ContainsFunc(c.done, func(m *member) bool { return m.pid == pid && !errors.Is(m.err, proc.ErrReplaced) })
}

func (c *command) begin(ctx context.Context, pid int) {
	o := c.options
	if len(c.live)+len(c.done) == 0 {
		c.closesAt = time.Now().Add(max(o.StartWait, o.Warmup+time.Duration(o.Count)*o.Interval))
	}
	m := c.newMember(pid)
	c.live, c.hasStayer = append(c.live, m), true
	c.shown.Store(c.live[0])
	go func() {
		m.capture(ctx)
		c.finished <- m
	}()
}

func (c *command) retire(m *member) {
	c.live, c.done = slices.DeleteFunc(c.live, func(other *member) bool { return other == m }), append(c.done, m)
	if len(c.live) > 0 {
		c.shown.Store(c.live[0])
	}
}

// explainNothing says why there is no snapshot. stop is why the command was followed no further.
func (c *command) explainNothing(ctx context.Context, stop error) error {
	if ctx.Err() != nil {
		return errInterrupted
	}
	if i := slices.IndexFunc(c.done, func(m *member) bool { return !m.endedEarly() }); i >= 0 {
		return c.done[i].err
	}
	switch {
	case len(c.done) > 0:
		return fmt.Errorf("%w: %w; give the program more work, or shorten --warmup", ErrEndedEarly, c.done[len(c.done)-1].err)
	case errors.Is(stop, errNoProgram):
		return fmt.Errorf("%w: %w; check its output, and that it keeps such a program running", ErrEndedEarly, stop)
	}
	return fmt.Errorf("%w: %w; check its output, build the program beforehand, or raise --max-time", ErrEndedEarly, stop)
}

// noteUnread says which programs gave no snapshot. It does so in each capture, since any may lead the report.
func (c *command) noteUnread() {
	note := func(code, message string) {
		for i, m := range c.saved {
			if i > 0 {
				m.listener = nil // It has been said.
			}
			m.history.note(code, message)
		}
	}
	unread := func(format string, args ...any) {
		c.saved[0].history.learn(snapfile.Facts{WorkersUnseen: true})
		note("workers-unseen", fmt.Sprintf(format, args...))
	}
	for _, m := range c.done {
		switch {
		case len(m.history.snapshots) > 0:
		case errors.Is(m.err, proc.ErrOOMKilled), !m.endedEarly():
			unread("pid %d could not be read: %v", m.pid, m.err)
		default:
			note("ended-unread", fmt.Sprintf("%v before its first snapshot", m.err))
		}
	}
	waiting := 0
	for _, seen := range c.firstSeen {
		if time.Since(seen) >= laterSettleTime {
			waiting++
		}
	}
	if waiting > 0 {
		unread("the capture ended before it came to %d of the command's programs; raise --max-time, or run fewer", waiting)
	}
	if c.mayStartMore {
		note("command-ended", "the command was still running when leakhunt ended it, so what it would have started later was not seen")
	}
}
