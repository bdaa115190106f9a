package snapshot

import "time"

// A Past is what one look at a field's members shows of how they came to be there.
type Past struct {
	Finished *Finished `json:"finished,omitempty"`
	// Dates has an entry for each time that most members carry. For goroutines it is when they began to wait.
	Dates []Dates `json:"dates,omitempty"`
	// Loaded is set if the members were made as the program started, by code that will not run again.
	Loaded bool `json:"loaded,omitempty"`
	// Stuck counts the goroutines that can never wake, since nothing that can run reaches what they wait on.
	Stuck int64 `json:"stuck,omitempty"`
	// Waste has one entry for each cause.
	Waste []Waste `json:"waste,omitempty"`
}

// LeastPileBytes is the size from which a verdict asks where a collection's members came from, and so
// from which a reader looks for [Past.Loaded].
const LeastPileBytes = 16 << 20

// Finished counts the members whose own stream is closed.
type Finished struct {
	Members int64      `json:"members"`
	Stream  StreamKind `json:"stream"`
	// Marks are the lowest hashes of where those streams lie, in rising order. A later snapshot that
	// lacks some has lost those members. There are none where objects move.
	Marks []uint32 `json:"marks,omitempty"`
}

// A StreamKind says what can be closed.
type StreamKind string

// The kinds of stream.
const (
	StreamSocket StreamKind = "socket"
	StreamFile   StreamKind = "file"
	StreamOther  StreamKind = "stream"
)

// Dates counts members by a time that they carry, scaled up from a sample.
type Dates struct {
	// Field is the way to the time within a member. It is empty if the member is the time.
	Field string `json:"field,omitempty"`
	// Members has a count for each Step, starting at From, which is a multiple of Step.
	From    time.Time     `json:"from"`
	Step    time.Duration `json:"step_ns"`
	Members []int64       `json:"members"`
	// OwnClock is set if the times are known to come from the process's own clock, and not from its input.
	OwnClock bool `json:"own_clock,omitempty"`
}

// Waste is memory that a fix would free without losing a member.
type Waste struct {
	By    WasteCause `json:"by"`
	Bytes int64      `json:"bytes"`
}

// A WasteCause says why memory is wasted.
type WasteCause string

// The causes.
const (
	WastePinned    WasteCause = "pinned"    // a small part keeps a large array
	WasteStale     WasteCause = "stale"     // pointers lie beyond a slice's length
	WasteSparse    WasteCause = "sparse"    // a map has far more room than members
	WasteDuplicate WasteCause = "duplicate" // equal strings
)

// EnsurePast returns the row's Past, for a reader to fill in.
func (f *FieldUsage) EnsurePast() *Past {
	if f.Past == nil {
		f.Past = &Past{}
	}
	return f.Past
}

// AddWaste counts more wasted bytes.
func (p *Past) AddWaste(by WasteCause, bytes int64) {
	for i := range p.Waste {
		if p.Waste[i].By == by {
			p.Waste[i].Bytes += bytes
			return
		}
	}
	p.Waste = append(p.Waste, Waste{by, bytes})
}

// Members counts a collection's entries, or else the field's instances that are set, or its goroutines.
func (f *FieldUsage) Members() int64 {
	if f.Shape != nil {
		return f.Shape.Length
	}
	return f.Refs
}
