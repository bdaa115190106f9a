package explore

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/graph/contents"
	"github.com/leakhunt/leakhunt/internal/read/input"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A Source says what to browse: an input, a live process, or a process with an earlier capture of it.
type Source struct {
	// Names has at most one input.
	Names []string
	Files input.Options
	// Live has a PID, or is not used.
	Live       capture.Options
	ShowValues bool
	Analysis   analyze.Options
	// Step is told what is being done, and Warn what the user should know at once.
	Step func(name string)
	Warn func(format string, args ...any)
}

// errShown ends the reading of a folder of dumps after the one that was browsed.
var errShown = errors.New("the heap was shown")

// Open reads the source and calls show, during which the heap stays in memory.
func Open(ctx context.Context, src Source, show func(context.Context, *Model) error) error {
	var captured []*snapshot.Snapshot
	browse := func(ctx context.Context, s *snapshot.Snapshot, heap *contents.Heap) error {
		if len(captured) == 0 {
			captured = []*snapshot.Snapshot{s}
		} else if was, is := captured[len(captured)-1].Target.Program, s.Target.Program; was != is {
			src.Warn("%s was taken of %q, and this is %q: its suspects may not be found", src.Names[0], was, is)
		}
		src.Step("indexing the objects")
		m, err := New(ctx, Input{Result: analyze.Analyze(captured, src.Analysis), Snapshot: s, Heap: heap})
		if err != nil {
			return err
		}
		defer m.Close()
		return show(ctx, m)
	}
	visitor := contents.Visitor{WantsValues: src.ShowValues, Visit: browse}
	if len(src.Names) > 0 {
		if src.Live.PID == 0 {
			src.Files.Visitor = stoppingAfter(visitor)
		}
		src.Step("reading the input")
		var err error
		if captured, err = input.LoadOne(ctx, src.Names[0], src.Files); errors.Is(err, errShown) {
			return nil
		} else if err != nil {
			return err
		}
	}
	if src.Live.PID != 0 {
		src.Step(fmt.Sprintf("reading the heap of pid %d", src.Live.PID))
		src.Live.Visitor = visitor
		return capture.Once(ctx, src.Live, func(message string) { src.Warn("%s", message) })
	}
	for _, s := range slices.Backward(captured) {
		if s.Graph != nil && src.ShowValues {
			return fmt.Errorf("%s is a capture, which holds no values; add --pid PID to read them from the process, or leave out --show-values", src.Names[0])
		} else if s.Graph != nil {
			return browse(ctx, s, nil)
		}
	}
	return errors.New(`this input has no heap graph to explore; give --pid PID, a capture taken with it, a core file or a JVM heap dump`)
}

func stoppingAfter(v contents.Visitor) contents.Visitor {
	return contents.Visitor{WantsValues: v.WantsValues, Visit: func(ctx context.Context, s *snapshot.Snapshot, h *contents.Heap) error {
		if err := v.Visit(ctx, s, h); err != nil {
			return err
		}
		return errShown
	}}
}
