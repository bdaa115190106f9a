package pod

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/await"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/capture/steer"
	"github.com/leakhunt/leakhunt/internal/cli/sourcelines"
	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

// AgentCommand is the hidden command that calls [RunAgent].
const AgentCommand = "pod-agent"

// RunAgent is the half of a capture that runs in the debug container. It stops when
// stdin ends, so a process is not paused for a laptop that has gone.
func RunAgent(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
	input := bufio.NewReader(stdin)
	line, err := input.ReadBytes('\n')
	var r request
	if err := cmp.Or(err, json.Unmarshal(line, &r)); err != nil {
		return fmt.Errorf("reading the request: %w; this command is run by capture --pod", err)
	}
	connected, hangUp := context.WithCancel(ctx)
	defer hangUp()
	go func() {
		_, _ = io.Copy(io.Discard, input)
		hangUp()
	}()
	capturing, stop := context.WithCancelCause(connected)
	defer stop(nil)
	a := &agent{out: json.NewEncoder(stdout), stop: stop}
	notes, err := a.capture(capturing, r)
	end := &ending{}
	if err != nil {
		_, blocked := errors.AsType[obstacle](err)
		_, refused := errors.AsType[*proc.Refusal](err)
		end = &ending{Error: err.Error(), IsObstacle: blocked || refused, IsShortage: errors.Is(err, capture.ErrOutOfMemory)}
	}
	a.send(message{Notes: notes, End: end, Facts: a.facts, Rises: a.rises})
	debug.FreeOSMemory() // The process may need it before we are gone.
	// The container ends with us, and would take along what is still on its way.
	_ = await.Time(connected, time.Minute)
	return nil
}

type agent struct {
	out  *json.Encoder
	stop context.CancelCauseFunc
	// known are the snapshots that have been sent, in the capture's order.
	known []*snapshot.Snapshot
	// facts are set when the capture is over.
	facts snapfile.Facts
	// rises are the latest that are known.
	rises []snapshot.Rise
}

// capture returns the notes that can be made only at the end.
func (a *agent) capture(ctx context.Context, r request) ([]snapshot.Note, error) {
	if r.Protocol != protocol {
		return nil, errors.New("the leakhunt in the pod is of another version; give this version's with --pod-binary")
	}
	process, err := r.Process.open()
	if err != nil {
		return nil, err
	}
	defer process.Close()
	info, o := process.Info(), r.options()
	o.PodRoomBytes = func() int64 { return math.MaxInt64 }
	if r.Share.Limited {
		self, err := proc.Open(os.Getpid())
		if err != nil {
			return nil, err
		}
		defer self.Close()
		own, err := self.OpenRSS()
		if err != nil {
			return nil, err
		}
		defer own.Close()
		g := gauge{r.Share.Bytes, capture.BudgetCores(o.CPUQuotaCores), process, own}
		if room := g.roomBytes(); room < minRoomBytes && process.Alive() {
			return nil, obstaclef("only %s of the pod's memory limit is left, and reading the heap there could get %s killed", units.Bytes(room), info.Program)
		}
		var watching sync.WaitGroup
		defer watching.Wait()
		watched, done := context.WithCancel(ctx)
		defer done()
		watching.Go(func() { g.watch(watched, a.stop) })
		o.PodRoomBytes = g.roomBytes
	}
	a.send(message{Found: fmt.Sprintf("pid %d (%s)", info.PID, info.Program)})
	o.PID, o.Next = info.PID, r.Steering.guide(info.PID).Next
	o.Progress = func(p capture.Progress) {
		if ctx.Err() == nil { // Its note would blame an interrupt.
			a.relay(p)
		}
	}
	snapshots, err := capture.Run(ctx, o)
	if err := cmp.Or(context.Cause(ctx), err); err != nil {
		return nil, err
	}
	a.facts = snapfile.FactsOf(snapshots[len(snapshots)-1])
	a.rises = snapshots[len(snapshots)-1].Rises
	own := a.known[len(a.known)-1].Notes
	return slices.DeleteFunc(slices.Clone(snapshots[len(snapshots)-1].Notes), func(n snapshot.Note) bool { return slices.Contains(own, n) }), nil
}

func (s Steering) guide(pid int) *steer.Guide {
	options := sourcelines.NewFinder(nil, pid).Options(s.Ignore)
	plumbing.Of(&options).DetectBytesPerSecond = s.DetectBytesPerSecond
	plumbing.Of(&options).LimitBytes = s.LimitBytes
	guide := steer.New(options)
	guide.MaxTime, guide.Extends = s.MaxTime, s.Extends
	return guide
}

func (a *agent) relay(p capture.Progress) {
	m := message{Done: p.Done, Awaiting: p.Awaiting, Step: p.Step}
	if !slices.Equal(p.Rises, a.rises) {
		a.rises, m.Rises = p.Rises, p.Rises
	}
	if p.Note != nil {
		m.Notes = []snapshot.Note{*p.Note}
	}
	if len(p.Snapshots) > len(a.known) {
		var err error
		if m.Snapshot, err = pack(p.Snapshots[len(a.known)]); err != nil {
			a.stop(fmt.Errorf("packing a snapshot in the debug container: %w", err))
			return
		}
		a.known = p.Snapshots[:len(a.known)+1]
	}
	a.send(m)
}

func (a *agent) send(m message) {
	if err := a.out.Encode(m); err != nil {
		a.stop(err)
	}
}
