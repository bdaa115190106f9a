// Package plumbing holds what leakhunt's commands and the analyser tell each other, and
// keeps it out of the public API. A public type embeds a [Slot], and [Of] opens it.
package plumbing

import (
	"path/filepath"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/wording"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A Slot adds no exported field or method to the struct that embeds it.
type Slot[T Options | Result | Suspect] struct{ value T } //nolint:unused // Of reads it

func (s *Slot[T]) open() *T { return &s.value } //nolint:unused // Of calls it

// Of returns the plumbing of an analysis's options, result or suspect, to read or to set.
func Of[T Options | Result | Suspect](public interface{ open() *T }) *T { return public.open() }

// Options are what a command knows beyond the snapshots.
type Options struct {
	Target Target
	// MayMixRuns says that the snapshots may be of several processes, with nothing in them to tell
	// which. The verdict is then never "no leak".
	MayMixRuns bool
	// DetectBytesPerSecond, if set, is the highest floor at which the verdict may be "no leak".
	DetectBytesPerSecond float64
	// LimitBytes, if set, takes the place of the memory limit in the snapshots.
	LimitBytes int64
	// GrowthOnly leaves out what was there before the first snapshot.
	GrowthOnly bool
	// VariableAt, if set, names the field or global that a line of source adds to, or
	// returns "". It is asked for a holder that has no name in a stripped executable.
	VariableAt func(snapshot.Frame) string
}

// A Target says how the process was reached, for the commands that notes suggest.
type Target struct {
	// Arguments name it, as "localhost:6060 --pid 7" does. Without them the snapshots decide.
	Arguments string
	// CaptureOnly is set for a started program or a pod, which watch does not take.
	CaptureOnly bool
	// IsStore is set for profiles that a server has kept, so that the user has no say in how they are taken.
	IsStore bool
	// Saved names the folders or files that have the snapshots, and Later a folder for another capture.
	Saved, Later string
}

// SetSaved sets Saved and Later, as words for a shell.
func (t *Target) SetSaved(names ...string) {
	var words []string
	for _, name := range names {
		words, t.Later = append(words, wording.ShellWord(name)), wording.ShellWord(filepath.Clean(name)+"-later")
	}
	t.Saved = strings.Join(words, " ")
}

// A Result is what an analysis tells the capture and the gate.
type Result struct {
	// Focus names the collections that a next snapshot should read in detail,
	// most important first. FocusNative asks the same for native memory.
	Focus       []snapshot.Focus
	FocusNative bool
	// Awaits lists what a longer capture would see that could change the verdict.
	Awaits []Awaited
	// FloorTakes is about how long a capture must be for its floor to clear the process, if it is too high.
	FloorTakes time.Duration
	// Processes has the snapshots of each process that the verdict rests on.
	Processes [][]*snapshot.Snapshot
	// OutOfMemory is set if memory ran out during the capture, or was about to.
	OutOfMemory bool
	// IgnoredGrowthBytes is what all ignored suspects grew, also those that the report has no room for.
	IgnoredGrowthBytes int64
}

// Awaited is what a longer capture would see.
type Awaited struct {
	// What completes "waiting for".
	What string
	// In is how much longer that takes at least.
	In time.Duration
}

// A Suspect has what finds a suspect again in a heap, and what its JSON has no field for.
type Suspect struct {
	// Steps lead from a root of the last graph to its main collection or, without one, to its holder.
	Steps []snapshot.Step
	// Stands is set if it is listed for what its members show, and not for its growth.
	Stands bool
	// CountsDescriptors is set if what grows is the number of open descriptors, which stand for its
	// members. It then has no bytes.
	CountsDescriptors    bool
	DescriptorsPerSecond float64
}
