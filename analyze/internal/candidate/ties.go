package candidate

import (
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// Ties are the facts by which two candidates of a graph are found to be one leak.
type Ties struct {
	// Steps are its own field, and those fields of its members that little else has.
	Steps []snapshot.Step
	// CoHolders are who else points at most of its members, and PartHolders at a small part of each.
	CoHolders, PartHolders []snapshot.Step
	// Waiters wait on its channels.
	Waiters []snapshot.Waiters
	// Package declares the holder, which points at a Type.
	Package, Type string
	// MemberTypes and Lengths describe the holder's own collection.
	MemberTypes []string
	Lengths     trend.Series
}

func (t Ties) hasOneOf(steps []snapshot.Step) bool {
	return slices.ContainsFunc(steps, func(step snapshot.Step) bool { return slices.Contains(t.Steps, step) })
}

// Holds reports whether a candidate points at the memory that is counted in the other.
func (t Ties) Holds(other Ties) bool { return t.hasOneOf(other.CoHolders) }

// Shares reports whether two candidates hold the same members.
func (t Ties) Shares(other Ties) bool { return t.Holds(other) || other.Holds(t) }

// Touches reports whether their members have at least something in common, such as their keys.
func (t Ties) Touches(other Ties) bool {
	return t.Shares(other) || t.hasOneOf(other.PartHolders) || other.hasOneOf(t.PartHolders)
}

func (t Ties) with(other Ties) Ties {
	t.Steps, t.CoHolders = slices.Concat(t.Steps, other.Steps), slices.Concat(t.CoHolders, other.CoHolders)
	t.Waiters = slices.Concat(t.Waiters, other.Waiters)
	return t
}
