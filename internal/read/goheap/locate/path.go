package locate

import (
	"slices"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A position counts the steps of a path that have been taken.
type position int

const (
	// adrift is the position of a search that has yet to meet the holder's step.
	adrift position = -1
	// astray is the position after a step that leaves the path.
	astray position = -2
)

// A path is a focus, as a pattern for the labels of pointers.
type path snapshot.Focus

func (p path) end() position { return position(len(p.Path)) }

// isBelowHolder reports whether the holder's own step has been taken.
func (p path) isBelowHolder(at position) bool { return int(at) > p.Holder }

// follow returns where the steps of one label lead.
func (p path) follow(at position, steps []snapshot.Step) position {
	for _, step := range steps {
		if at = p.take(at, step); at == astray {
			break
		}
	}
	if at == adrift {
		return astray
	}
	return at
}

func (p path) take(at position, step snapshot.Step) position {
	switch {
	case at == adrift && isSame(p.Path[p.Holder], step):
		return position(p.Holder + 1)
	case at == adrift:
		return adrift
	case at < p.end() && isSame(p.Path[at], step):
		return at + 1
	case step.Kind == snapshot.StepField || step.Kind == snapshot.StepCapture:
		// The holder tree folds a repeated step back into its first use.
		if i := slices.Index(p.Path[:at], step); i >= 0 {
			return position(i + 1)
		}
	}
	return astray
}

// isSame allows for a stripped variable, which is named only once the graph is written.
func isSame(wanted, step snapshot.Step) bool {
	if step.Kind == snapshot.StepLocal && step.Name == "" {
		step.Name = wanted.Name
	}
	return wanted == step
}
