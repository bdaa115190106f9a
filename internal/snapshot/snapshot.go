// Package snapshot holds leakhunt's model of a process at one moment, the [Snapshot].
//
// A snapshot is an allow-list of names and numbers. It has no value from the
// heap, no goroutine label or argument, no metric label and no command line.
package snapshot

import (
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/lists"
)

// A Snapshot is what was seen of one process at one moment. Any part may be
// missing. Readers fill it in once; nothing changes it afterwards.
type Snapshot struct {
	// Source names the input, for messages. It is not saved.
	Source string
	// Time is zero when the input carries none.
	Time   time.Time
	Target Target
	// Heap says who allocated the memory in use.
	Heap *Heap
	// Goroutines is nil when no goroutine profile was taken.
	Goroutines []GoroutineGroup
	// LeakedGoroutines are those that the runtime has proved can never wake.
	LeakedGoroutines []GoroutineGroup
	Memory           Memory
	// CPUTime is what the process had used since it began, or zero if that is unknown.
	CPUTime time.Duration
	// Stopped is set if a signal or a debugger had stopped the process.
	Stopped bool
	// Children are the processes that it, or its command, had started and that were not read.
	Children []Child
	// Gauges are the application's gauges by metric name, summed over labels.
	Gauges map[string]float64
	// Graph says who holds the memory in use.
	Graph *Graph
	// Classes is a JVM's class histogram, largest first: every object is counted,
	// but nothing says who holds it.
	Classes []TypeUsage
	// Traces say who changed what grows, since an earlier snapshot.
	Traces []Trace
	// Incomplete is set when the input was cut short, so that counts and sizes
	// may be too low.
	Incomplete bool
	// Light is set for one that was taken between two graphs, without a pause.
	Light bool
	// OpenEnded is set if leakhunt chose how long to look, and not the user by a count.
	OpenEnded bool
	// GraphFailed is set when a heap graph was asked for, and could not be taken.
	GraphFailed bool
	// OutOfMemory is set if the process ran out of memory, or was about to, during the capture.
	// The last snapshot has it, and earlier ones may not.
	OutOfMemory bool
	// WorkersUnseen is set on the last snapshot if a Go or Java program of the command was not read.
	WorkersUnseen bool
	// CutShort is set on the last snapshot if the capture stopped before it had its count, or has lost some.
	CutShort bool
	// Wanted is set on the last snapshot to the count that the capture was to take.
	Wanted int
	// Others is set on the last snapshot to the snapshots of each other process of the same command.
	Others [][]*Snapshot
	// Rises are those of the whole capture so far, in order. Once it is saved, only the last snapshot has them.
	Rises []Rise
	// Unsaved is set on the last snapshot if the capture's folder lacks some. It is never saved.
	Unsaved bool
	// Notes say what could not be seen.
	Notes []Note
}

// OnlyRSS reports whether the snapshot's graph failed, and it has no heap profile either.
func (s *Snapshot) OnlyRSS() bool { return s.GraphFailed && s.Heap == nil }

// Target identifies the process. A zero field is unknown.
type Target struct {
	// Program is the executable's base name, or a JVM's main class.
	Program string `json:"program,omitempty"`
	// Runtime is "go1.26.8", or starts with [RuntimeJVM].
	Runtime string `json:"runtime,omitempty"`
	// Module is the import path of a Go program's main module.
	Module string `json:"module,omitempty"`
	// Package is the import path of its main package, which tells two programs of a module apart.
	Package string `json:"package,omitempty"`
	// Version is that module's version or, without one, its commit.
	Version string `json:"version,omitempty"`
	BuildID string `json:"build_id,omitempty"`
	PID     int    `json:"pid,omitempty"`
	// Race is set for a build with the race detector, which has native memory of its own.
	Race bool `json:"race,omitempty"`
	// StartTime tells one run of a program from the next.
	StartTime time.Time `json:"start_time,omitzero"`
}

// RuntimeJVM starts [Target.Runtime] for a Java virtual machine.
const RuntimeJVM = "jvm"

// IsJVM reports whether the process is a Java virtual machine.
func (t Target) IsJVM() bool { return strings.HasPrefix(t.Runtime, RuntimeJVM) }

// Owns reports whether a Go package is surely part of the user's program.
func (t Target) Owns(pkg string) bool {
	return pkg == "main" || t.Module != "" && (pkg == t.Module || strings.HasPrefix(pkg, t.Module+"/"))
}

// Memory holds the runtime's and the operating system's own figures. A zero
// field is unknown.
type Memory struct {
	// HeapAllocBytes is what heap objects occupy, uncollected garbage included.
	HeapAllocBytes int64 `json:"heap_alloc_bytes,omitempty"`
	// HeapSysBytes is the heap's address space, of which HeapReleasedBytes went
	// back to the operating system.
	HeapSysBytes      int64 `json:"heap_sys_bytes,omitempty"`
	HeapReleasedBytes int64 `json:"heap_released_bytes,omitempty"`
	StackBytes        int64 `json:"stack_bytes,omitempty"`
	// SysBytes is all that the runtime has mapped: heap, stacks and metadata.
	SysBytes int64 `json:"sys_bytes,omitempty"`
	// TotalAllocBytes only ever rises within one process.
	TotalAllocBytes int64 `json:"total_alloc_bytes,omitempty"`

	RSSBytes int64 `json:"rss_bytes,omitempty"`
	// AnonRSSBytes is the part of RSSBytes with no file behind it, shared or not.
	AnonRSSBytes int64 `json:"anon_rss_bytes,omitempty"`
	// AnonOutsideHeapBytes is the part of AnonRSSBytes in mappings that hold
	// neither the managed heap nor goroutine stacks. It includes the runtime's
	// metadata.
	AnonOutsideHeapBytes int64 `json:"anon_outside_heap_bytes,omitempty"`
	// RuntimeAreaBytes is the part of AnonOutsideHeapBytes that is known to be the
	// runtime's own: a JVM's classes, compiled code and threads.
	RuntimeAreaBytes int64 `json:"runtime_area_bytes,omitempty"`

	// LimitBytes is the tightest cgroup limit above the process.
	LimitBytes int64 `json:"limit_bytes,omitempty"`
	// ChargedBytes is what counts against LimitBytes: the memory of every process
	// in that cgroup and the kernel's for them, less reclaimable file pages.
	ChargedBytes int64 `json:"charged_bytes,omitempty"`
	// RuntimeLimitBytes is GOMEMLIMIT, or a JVM's largest heap.
	RuntimeLimitBytes int64 `json:"runtime_limit_bytes,omitempty"`

	Descriptors Descriptors `json:"descriptors,omitzero"`
}

// A Heap is a sampled heap profile, scaled to estimates of real bytes.
type Heap struct {
	// PeriodBytes is the mean distance between samples, or zero if unknown.
	PeriodBytes int64
	// Delta is set when the in-use values are already a difference.
	Delta bool
	// Duration is the time that a delta covers.
	Duration time.Duration
	// AfterGC is set when the profile is known to be current: a collection was
	// forced, or the samples were checked against a heap graph.
	AfterGC bool
	// Allocs is set for Go's allocs profile, which has the same figures as its heap profile.
	Allocs bool
	// Sites has one entry for each distinct stack.
	Sites []Site
}

// InUseBytes returns the signed sum over all sites.
func (h *Heap) InUseBytes() int64 {
	var sum int64
	for i := range h.Sites {
		sum += h.Sites[i].Bytes
	}
	return sum
}

// A Site is one allocation stack with the memory that it still has in use.
type Site struct {
	Stack   Stack `json:"stack"`
	Bytes   int64 `json:"bytes"`
	Objects int64 `json:"objects,omitempty"`
	// AllocatedBytes counts since the process began, freed memory included.
	AllocatedBytes int64 `json:"allocated_bytes,omitempty"`
	// Samples is how many sampled objects a holder's site rests on.
	Samples int64 `json:"samples,omitempty"`
}

// A Stack lists calls leaf first, with inlined calls expanded. Stacks share
// their frames.
type Stack []*Frame

// A Frame is one call.
type Frame struct {
	// Function is the full name with its import path or, without symbols, the
	// address as "0x4a5b6c".
	Function string `json:"function"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
}

// A GoroutineGroup counts the goroutines that share a stack and a state.
type GoroutineGroup struct {
	Stack Stack
	Count int64
	State State
}

// CountGoroutines sums the groups.
func CountGoroutines(groups []GoroutineGroup) int64 {
	return lists.Sum(groups, func(g GoroutineGroup) int64 { return g.Count })
}

// State is what a goroutine waits for.
type State string

// The states. StateOther covers running goroutines, and inputs that do not say.
const (
	StateOther   State = ""
	StateSend    State = "chan send"
	StateReceive State = "chan receive"
	StateSelect  State = "select"
	StateLock    State = "lock"
	StateWait    State = "wait" // sync.Cond or sync.WaitGroup
	StateSleep   State = "sleep"
	StateIO      State = "I/O"
)

// A Note says what could not be seen, and how to see it.
type Note struct {
	// Code is a stable, lower-case word or hyphenated phrase.
	Code    string `json:"code"`
	Message string `json:"message"`
	// Command is the suggested command that Message ends with, if it does.
	Command string `json:"-"`
}
