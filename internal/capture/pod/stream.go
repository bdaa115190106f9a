package pod

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/await"
	"github.com/leakhunt/leakhunt/internal/base/wording"
	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

// maxMessageBytes is a hundred times a large snapshot.
const maxMessageBytes = 256 << 20

// errCut means that the agent's messages stopped before the last one.
var errCut = errors.New("the connection to the pod ended")

// runAgent saves each snapshot as it arrives. It returns why the capture stopped short, if it did.
func (v *visit) runAgent(ctx context.Context, name string, r request, mirror *capture.Mirror) error {
	v.Status.Step("starting leakhunt in the pod")
	running, hangUp := context.WithCancel(ctx)
	defer hangUp()
	c := v.kubectl.script(running, name, agentScript, true)
	stdin, errIn := c.StdinPipe() // The agent runs for as long as this is open.
	stdout, errOut := c.StdoutPipe()
	if err := cmp.Or(errIn, errOut, c.Start()); err != nil {
		return fmt.Errorf("running kubectl: %w", err)
	}
	_ = json.NewEncoder(stdin).Encode(r) // If kubectl has gone, its own words say why.
	// A kubectl that is a script leaves its child holding the pipe.
	context.AfterFunc(running, func() { _ = stdout.Close() })
	s := stream{visit: v, mirror: mirror}
	err := s.read(stdout)
	_ = stdin.Close()
	defer time.AfterFunc(endPatience, hangUp).Stop()
	said := c.explain(c.Wait())
	switch {
	case !errors.Is(err, errCut) || ctx.Err() != nil:
		return err
	case !s.began && said != nil:
		err = fmt.Errorf("leakhunt did not start in the pod: %w; it must be of this version, and built with CGO_ENABLED=0: see --pod-binary", said)
		return cmp.Or(v.awaitEnd(ctx, 0), err)
	case said != nil:
		err = fmt.Errorf("%w: %w", err, said)
	}
	v.Status.Step("asking what became of the pod")
	return cmp.Or(v.awaitEnd(ctx, endPatience), err)
}

// A stream is what one agent sends.
type stream struct {
	*visit
	mirror *capture.Mirror
	// began is set by the first message, and gave by the first snapshot.
	began, gave bool
}

func (s *stream) read(messages io.Reader) error {
	lines := bufio.NewScanner(messages)
	lines.Buffer(nil, maxMessageBytes)
	for lines.Scan() {
		var m message
		if err := json.Unmarshal(lines.Bytes(), &m); err != nil {
			if lines.Scan() { // Only the last line may be broken, by a cut.
				return fmt.Errorf("the pod sent something that is not from leakhunt: %w", err)
			}
			break
		}
		if err := s.take(m); err != nil || m.End != nil {
			return err
		}
	}
	return errCut
}

func (s *stream) take(m message) error {
	s.began = true
	if m.Found != "" {
		s.say("reading %s in container %s", m.Found, s.container.Name)
	}
	if m.End == nil {
		s.mirror.Show(m.Done, wording.OneLine(m.Awaiting), wording.OneLine(m.Step))
	}
	if m.Snapshot != nil {
		snapshot, err := unpack(m.Snapshot, "pod "+s.fullName())
		if err != nil {
			return fmt.Errorf("a snapshot from the pod cannot be read: %w", err)
		}
		s.mirror.Add(snapshot)
		s.gave = true
	}
	for _, note := range m.Notes {
		s.mirror.Note(note)
	}
	if !snapfile.SoundRises(m.Rises) {
		return fmt.Errorf("a rise of memory from pod %s cannot be read", s.fullName())
	}
	s.mirror.Record(m.Rises)
	s.mirror.Learn(m.Facts)
	switch {
	case m.End == nil:
		return nil
	case m.End.IsShortage:
		return shortage{obstacle{errors.New(m.End.Error)}}
	case m.End.IsObstacle:
		return obstacle{errors.New(m.End.Error)}
	case m.End.Error != "" || !s.gave:
		return fmt.Errorf("in pod %s: %s", s.fullName(), cmp.Or(m.End.Error, "no snapshot was taken"))
	}
	s.mirror.Finish()
	return nil
}

// awaitEnd says how the target ended, if the cluster reports that in time. The agent
// cannot: it is killed with the first process of the container whose pids it shares.
func (v *visit) awaitEnd(ctx context.Context, patience time.Duration) error {
	deadline := time.Now().Add(patience)
	ctx, cancel := context.WithTimeout(ctx, patience+endPatience)
	defer cancel()
	for {
		now, err := v.kubectl.getPod(ctx)
		if errors.Is(err, errNoPod) {
			return v.ended("the pod was deleted")
		} else if err != nil {
			return nil
		}
		if err := v.endIn(now); err != nil || time.Now().After(deadline) || await.Time(ctx, pollEvery) != nil {
			return err
		}
	}
}

// endIn returns nil if a later state of the pod still has the same run of the container.
func (v *visit) endIn(now *podObject) error {
	before, status := v.pod.statusOf(v.container.Name), now.statusOf(v.container.Name)
	switch same := status.ContainerID == before.ContainerID; {
	case now.Metadata.UID != v.pod.Metadata.UID:
		return v.ended("the pod was replaced")
	case now.Metadata.DeletionTimestamp != "":
		return v.ended("the pod is being deleted")
	case now.Status.Phase == "Failed" && now.Status.Reason != "":
		return v.ended("the pod failed: " + now.Status.Reason)
	case same && status.State.Running != nil:
		return nil
	case status.State.Terminated != nil:
		return v.endedAs(status.State)
	case status.LastState.Terminated != nil:
		return v.endedAs(status.LastState)
	}
	return v.ended("it was restarted")
}

func (v *visit) endedAs(state containerState) error {
	err := v.ended(state.String())
	if state.Terminated.Reason == "OOMKilled" {
		return shortage{err}
	}
	return err
}

func (v *visit) ended(how string) error {
	return fmt.Errorf("container %s %w (%s)", v.container.Name, proc.ErrExited, how)
}
