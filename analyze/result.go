// Package analyze judges a series of snapshots: whether memory leaks, which
// kind of leak it is, and what holds it. It does no I/O.
package analyze

import (
	"time"

	"github.com/leakhunt/leakhunt/analyze/internal/cause"
	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/analyze/internal/outlook"
	"github.com/leakhunt/leakhunt/analyze/internal/past"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

// Schema is the version of [Result]'s JSON form.
const Schema = 1

// A Result is everything that a report shows. Its JSON form is a contract: an
// unknown value is left out, and an empty list is [].
type Result struct {
	Schema  int     `json:"schema"`
	Verdict Verdict `json:"verdict"`
	// Summary is one sentence to follow the verdict.
	Summary string `json:"summary"`
	Target  Target `json:"target"`
	// DetectionFloorBytesPerSecond is the fastest growth that could hide in what was cleared.
	DetectionFloorBytesPerSecond int64 `json:"detection_floor_bytes_per_second,omitempty"`
	// GrowthBytes is how much memory grew over the judged snapshots, on and off
	// the heap. It is nil when they cannot be compared.
	GrowthBytes    *int64 `json:"growth_bytes,omitempty"`
	LimitBytes     int64  `json:"limit_bytes,omitempty"`
	SecondsToLimit int64  `json:"seconds_to_limit,omitempty"`
	// Snapshots are in order of time.
	Snapshots []Point `json:"snapshots"`
	// Suspects come most important first.
	Suspects []Suspect `json:"suspects"`
	// Spikes come largest first.
	Spikes []Spike `json:"spikes"`
	// Changes are what grew and shrank most, largest change first.
	Changes []Change `json:"changes"`
	// Largest are the biggest holders or, without a graph, allocating functions.
	Largest []Usage `json:"largest"`
	Notes   []Note  `json:"notes"`

	resultSlot //nolint:unused // plumbing.Of reads it
}

// The slots carry what leakhunt's own commands need.
//
//nolint:unused // the linter does not follow plumbing.Of
type (
	optionsSlot = plumbing.Slot[plumbing.Options]
	resultSlot  = plumbing.Slot[plumbing.Result]
	suspectSlot = plumbing.Slot[plumbing.Suspect]
)

// Verdict answers "is it a leak?".
type Verdict string

// The verdicts.
const (
	// Leak needs a suspect of medium or high confidence that is not ignored.
	Leak Verdict = "leak"
	// NoLeak means that nothing grows faster than the detection floor, except what is ignored or
	// has a bound that was read from the program.
	NoLeak Verdict = "no-leak"
	// Inconclusive comes with a note on what would decide.
	Inconclusive Verdict = "inconclusive"
)

// Target identifies the process.
type Target struct {
	Program string `json:"program,omitempty"`
	// Version is the program's own version or, without one, its commit.
	Version string `json:"version,omitempty"`
	Runtime string `json:"runtime,omitempty"`
	PID     int    `json:"pid,omitempty"`
	// AgeSeconds is how long it had run by the last judged snapshot.
	AgeSeconds int64 `json:"age_seconds,omitempty"`
}

// A Point is one snapshot's totals.
type Point struct {
	Time time.Time `json:"time,omitzero"`
	// Skipped is set for a snapshot that was left out of the judged series: it is
	// from another run or inside a spike, or lacks their basis.
	Skipped bool `json:"skipped,omitempty"`
	// HeapBytes is nil for a snapshot with neither a heap profile nor a graph.
	HeapBytes *int64 `json:"heap_bytes,omitempty"`
	Basis     Basis  `json:"basis,omitempty"`
	// Approximate, Coverage, TypedShare and PauseMillis describe a graph.
	Approximate *bool   `json:"approximate,omitempty"`
	Coverage    float64 `json:"coverage,omitempty"`
	TypedShare  float64 `json:"typed_share,omitempty"`
	PauseMillis float64 `json:"pause_ms,omitempty"`
	RSSBytes    int64   `json:"rss_bytes,omitempty"`
	Goroutines  int64   `json:"goroutines,omitempty"`
	// RSS splits RSSBytes, where the figures allow it.
	RSS *RSSParts `json:"rss_parts,omitempty"`
}

// Basis says where a heap size comes from.
type Basis = window.Basis

// The bases.
const (
	BasisGraph   Basis = window.Graphs   // reachable bytes, exact
	BasisProfile Basis = window.Profiles // the in-use total, sampled
	// BasisHistogram is a JVM's class histogram.
	BasisHistogram Basis = window.Histograms
	// BasisGoroutines is an inspection of a goroutine dump, which shows no heap.
	BasisGoroutines Basis = window.NoHeap
)

// RSSParts add up to the resident set. A part that cannot be told apart is
// zero, and counts in NativeBytes.
type RSSParts struct {
	LiveHeapBytes int64 `json:"live_heap_bytes,omitempty"`
	// IdleHeapBytes is garbage, and free heap that has not been given back.
	IdleHeapBytes int64 `json:"idle_heap_bytes,omitempty"`
	StackBytes    int64 `json:"stack_bytes,omitempty"`
	RuntimeBytes  int64 `json:"runtime_bytes,omitempty"`
	NativeBytes   int64 `json:"native_bytes,omitempty"`
	FileBytes     int64 `json:"file_bytes,omitempty"`
}

// A Suspect is one leak, or with low confidence one possible leak.
type Suspect struct {
	// ID is a hash of the holder's name or the allocating function's, with more detail where that
	// name alone could mean several leaks.
	ID         string     `json:"id"`
	Kind       Kind       `json:"kind"`
	Confidence Confidence `json:"confidence"`
	Ignored    bool       `json:"ignored,omitempty"`
	// PID is set if several processes were read. Unless it is the Target's, the series are of that
	// process's own snapshots.
	PID int `json:"pid,omitempty"`
	// Holder is package.Type.field, a global, or a goroutine's function.
	Holder string `json:"holder,omitempty"`
	// Path leads from a root to the holder, and Holds on from there to the bulk
	// of the memory.
	Path  []string `json:"path"`
	Holds []string `json:"holds,omitempty"`
	// SharedWith names whatever else holds the same objects.
	SharedWith []string `json:"shared_with,omitempty"`
	// Bytes is what the holder keeps alive, on and off the heap.
	Bytes int64 `json:"bytes"`
	// RetainedBytes is what cutting the holder alone would free.
	RetainedBytes *int64 `json:"retained_bytes,omitempty"`
	// Share is Bytes as a part of the heap, stacks and suspect native memory.
	Share float64 `json:"share,omitempty"`
	// SeriesBytes has one value for each snapshot that is not Skipped.
	SeriesBytes          []int64 `json:"series_bytes"`
	GrowthBytes          int64   `json:"growth_bytes,omitempty"`
	GrowthBytesPerSecond int64   `json:"growth_bytes_per_second,omitempty"`
	// GrowthIntervalBytesPerSecond has the two ends between which the true rate lies.
	GrowthIntervalBytesPerSecond []int64 `json:"growth_interval_bytes_per_second,omitempty"`
	// SeriesMembers counts its entries or goroutines, beside SeriesBytes.
	SeriesMembers []int64 `json:"series_members,omitempty"`
	// FinishedMembers counts those whose own socket, file or stream is closed.
	FinishedMembers int64     `json:"finished_members,omitempty"`
	Gathered        *Gathered `json:"gathered,omitempty"`
	Waste           *Waste    `json:"waste,omitempty"`
	// Sites are the allocation stacks, those that gained most first.
	Sites []Site `json:"sites"`
	// Module declares the holder. OwnedBy is the user's own field above a library's holder.
	Module  *Module `json:"module,omitempty"`
	OwnedBy string  `json:"owned_by,omitempty"`
	// AddedBy and RemovedBy come most frequent first. RemovedBy is nil without a
	// trace, and empty if one of TracedSeconds saw no removal.
	AddedBy       []Activity `json:"added_by,omitempty"`
	RemovedBy     []Activity `json:"removed_by,omitzero"`
	TracedSeconds float64    `json:"traced_seconds,omitempty"`
	// Removers is the code that could remove members, likeliest first. It is nil
	// when the code was not read, and empty when none was found.
	Removers []Frame `json:"removers,omitzero"`
	// Outlook is whether it will stop by itself, and Bound where, if it is [Bounded].
	Outlook  Outlook  `json:"outlook"`
	Bound    *Bound   `json:"bound,omitempty"`
	Evidence []string `json:"evidence"`
	Advice   string   `json:"advice"`
	// Values is set only by leakhunt's --show-values. It is application data.
	Values *Values `json:"values,omitempty"`
	Rules  Rules   `json:"rules,omitzero"`

	suspectSlot //nolint:unused // plumbing.Of reads it
}

// Rules name the rules that gave a suspect its kind and its outlook, or are "default" where none
// fitted. The names may change from one version to the next.
type Rules struct {
	Kind    string `json:"kind"`
	Outlook string `json:"outlook"`
}

// Outlook answers "will it stop?".
type Outlook = outlook.Outlook

// The outlooks.
const (
	Unbounded      Outlook = outlook.Unbounded
	Bounded        Outlook = outlook.Bounded
	UnknownOutlook Outlook = outlook.Unknown
)

// A Bound is where a suspect stops growing. By is "count", "bytes", "time" or "capacity". Field has
// the limit or, for a bound by time, is the function that will remove. Bytes is the size that the
// suspect will have, in Seconds from the last snapshot.
type Bound = outlook.Bound

// Kind is the kind of a leak. Later versions may add more.
type Kind = kinds.Kind

// The kinds.
const (
	UnboundedChannel  Kind = kinds.UnboundedChannel
	RetainedListener  Kind = kinds.RetainedListener
	UncommittedBytes  Kind = kinds.UncommittedBytes
	GoroutineLeak     Kind = kinds.GoroutineLeak
	GrowingCollection Kind = kinds.GrowingCollection
	NativeGrowth      Kind = kinds.NativeGrowth
	HeapGrowth        Kind = kinds.HeapGrowth
)

// Confidence is how sure it is that a suspect leaks.
type Confidence string

// The levels of confidence.
const (
	Low    Confidence = "low"
	Medium Confidence = "medium"
	High   Confidence = "high"
)

// A Module is a Go module of the program, with its Path and Version. Path is "std" for the standard
// library, and Main is set for the user's own module.
type Module = cause.Module

// An Activity is one stack that adds to a suspect, or removes from it.
type Activity struct {
	// Observed is set when a trace saw it, Count times. Otherwise it comes from the code.
	Observed  bool    `json:"observed"`
	Count     int64   `json:"count,omitempty"`
	PerSecond float64 `json:"per_second,omitempty"`
	// Bytes is the native memory that it touched first.
	Bytes int64 `json:"bytes,omitempty"`
	// Stack is leaf first.
	Stack []Frame `json:"stack"`
}

// Gathered is how many of a suspect's members had arrived by each Time of its Series. From is
// "members" if those carry their times, or "goroutines" if it is when they began to wait.
type Gathered = past.Gathered

// Arrivals counts the Members that had arrived by a Time.
type Arrivals = past.Arrivals

// Waste is the Bytes that a fix would free without losing a member. By is "pinned" (a small part keeps
// a large array), "stale" (pointers beyond a slice's length), "sparse" (an emptied map) or "duplicate"
// (equal strings).
type Waste = snapshot.Waste

// A Site is one allocation stack of a suspect.
type Site struct {
	Bytes int64 `json:"bytes"`
	// Samples is how many sampled objects Bytes rests on, where that is known.
	Samples int64 `json:"samples,omitempty"`
	// Stack is leaf first.
	Stack []Frame `json:"stack"`
}

// A Frame is one call of a stack.
type Frame struct {
	Function string `json:"function"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
	// Own marks the call nearest the leaf that is in the user's own code or,
	// failing that, outside the standard library. A stack has at most one.
	Own bool `json:"own,omitempty"`
	// Key marks the line that changes the holder, in an [Activity]. The frames nearer the leaf are
	// inside a general-purpose container, or in C.
	Key bool `json:"key,omitempty"`
	// Package is the name in the package's source, where its import path suggests another.
	Package string `json:"package,omitempty"`
	// Source is the line's text, when the file was on disk.
	Source string `json:"source,omitempty"`
}

// A Change compares the first and last size of a holder or allocating function.
type Change struct {
	Name        string `json:"name"`
	BeforeBytes int64  `json:"before_bytes"`
	AfterBytes  int64  `json:"after_bytes"`
}

// Usage is the latest size of a holder or allocating function.
type Usage struct {
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
}

// A Note says what could not be seen, and how to see it.
type Note = snapshot.Note

// Options adjust an analysis. The zero value is the default.
type Options struct {
	// Ignore lists accepted growth: a suspect's ID, or a pattern in which "*"
	// stands for any text, matched against its holder and allocating functions.
	Ignore []string

	optionsSlot //nolint:unused // plumbing.Of reads it
}
