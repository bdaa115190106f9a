// Package explore lets a person browse a heap in a terminal: suspects, holders, dominators,
// types and, where the heap is at hand, single objects.
package explore

import (
	"context"
	"errors"
	"fmt"
	"io"

	tea "charm.land/bubbletea/v2"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/graph/contents"
	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// An Input is what there is to browse.
type Input struct {
	Result *analyze.Result
	// Snapshot must have a graph.
	Snapshot *snapshot.Snapshot
	// Heap is nil for a capture folder, which has only the summary.
	Heap *contents.Heap
}

// A browser makes the screens of one input.
type browser struct {
	Input
	holders []contents.Located
	// index is nil without a heap, and flattener without values.
	index          *heapgraph.Index
	flattener      *contents.Flattener
	revealsSecrets bool
	// closed has the sockets, files and streams that are.
	closed map[heapgraph.ObjectID]bool
}

// New indexes the heap, so that no move needs a pass over it.
func New(ctx context.Context, in Input) (*Model, error) {
	b := &browser{Input: in, holders: contents.AllHolders(in.Snapshot.Graph)}
	if in.Heap != nil {
		err := checkRoom(heapgraph.IndexBytes(in.Heap.Graph))
		if err == nil {
			b.index, err = heapgraph.NewIndex(ctx, in.Heap.Graph)
		}
		if err != nil {
			return nil, err
		}
		if b.closed = closedStreams(in.Heap.Graph); in.Heap.Source != nil {
			b.flattener = contents.NewFlattener(in.Heap, b.index.Places)
		}
	}
	return newModel(b), nil
}

// checkRoom leaves a quarter of the free memory, as a capture does: the target may run beside us.
func checkRoom(neededBytes int64) error {
	if available, err := proc.AvailableBytes(); err == nil && neededBytes > available/4*3 {
		return fmt.Errorf("browsing this heap's objects needs about %s more memory, and %s is free; "+
			"explore a capture folder, or a core file or dump on a larger machine", units.Bytes(neededBytes), units.Bytes(available))
	}
	return nil
}

// Run takes over the terminal until the user quits or ctx ends.
func (m *Model) Run(ctx context.Context, keys io.Reader, screen io.Writer) error {
	defer m.Close()
	_, err := tea.NewProgram(m, tea.WithContext(ctx), tea.WithInput(keys), tea.WithOutput(screen), tea.WithoutSignalHandler()).Run()
	if errors.Is(err, tea.ErrProgramKilled) && ctx.Err() != nil {
		return nil
	}
	return err
}
