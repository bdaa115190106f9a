package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/endpoint"
	"github.com/leakhunt/leakhunt/internal/read/proc"
)

const (
	// stopGrace is how long a program has to end after SIGTERM.
	stopGrace = 5 * time.Second
	// minWarmup lets the runtime and the program's packages initialise.
	minWarmup = 200 * time.Millisecond
	// A process that gave fewer snapshots than enoughSnapshots cannot be judged.
	// It may have been a script's first step, so the next one is followed, up to
	// maxFollowed of them.
	enoughSnapshots = 4
	maxFollowed     = 10
)

// captureProgram starts the program, captures it and ends it.
func (r *countedCapture) captureProgram(ctx context.Context) error {
	program, err := proc.Start(*r.options.Program)
	if err != nil {
		return err
	}
	defer func() {
		r.target.detach()
		r.step("stopping the program")
		program.Stop(stopGrace)
	}()
	r.options.Warmup = max(r.options.Warmup, minWarmup)
	for range maxFollowed {
		done := r.progress.Done
		r.progress.Done = 0
		next := r.follow(ctx, program)
		r.history.noteShortage(next)
		if err != nil && errors.Is(next, proc.ErrEnded) {
			r.progress.Done = done
			break // how the last process ended says more
		}
		if err = next; !isEnded(err) || errors.Is(err, proc.ErrEnded) || r.progress.Done >= enoughSnapshots {
			break
		}
	}
	if !isEnded(err) {
		return err
	}
	select {
	case <-program.Done():
		if !errors.Is(err, proc.ErrEnded) {
			err = fmt.Errorf("%w (%s)", err, program.Wait())
		}
	case <-time.After(time.Second):
	}
	switch {
	case len(r.history.snapshots) > 0:
		return err
	case errors.Is(err, proc.ErrEnded):
		return fmt.Errorf("%w: %w; check its output, and that it keeps such a program running", ErrEndedEarly, err)
	default:
		return fmt.Errorf("%w: %w; give the program more work, or shorten --warmup", ErrEndedEarly, err)
	}
}

// follow captures the next Go or Java program that the command runs. See [proc.Program.Follow].
func (r *countedCapture) follow(ctx context.Context, program *proc.Program) error {
	r.step("waiting for the program")
	process, err := program.Follow(ctx)
	switch {
	case err == nil:
		r.target.attach(process)
	case !errors.Is(err, proc.ErrUnsupported) || r.target.endpoint == nil:
		return err
	}
	if r.target.endpoint != nil {
		if err := r.awaitEndpoint(ctx, program); err != nil {
			return err
		}
	}
	if err := r.warmUp(ctx); err != nil {
		return err
	}
	return r.series(ctx)
}

// awaitEndpoint gives a program one time-out in which to start answering. If it
// does not, the first snapshot says why.
func (r *countedCapture) awaitEndpoint(ctx context.Context, program *proc.Program) error {
	r.step("waiting for the endpoint")
	timeout := cmp.Or(r.options.Access.Timeout, endpoint.DefaultTimeout)
	for end := time.Now().Add(timeout); time.Now().Before(end); {
		if r.target.endpoint.HasStarted(ctx) {
			break
		}
		if err := errors.Join(ctx.Err(), r.target.ended()); err != nil {
			return err
		}
		if r.target.process == nil && hasEnded(program) {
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
