package snapshot

import (
	"time"
)

// A Schedule says which goroutines and timers will run the code that removes from a [Focus]'s
// collection, and when.
type Schedule struct {
	Focus Focus `json:"focus"`
	// Sweepers have code that reaches a remover, and pointers that lead to this very
	// collection.
	Sweepers []Sweeper `json:"sweepers,omitempty"`
	// AdderRemoves is set if the code that adds, or its caller, can reach a remover.
	AdderRemoves bool `json:"adder_removes,omitempty"`
	// Stopped names a function that removes in a loop with a wait, and that no
	// goroutine is running for this collection.
	Stopped string `json:"stopped,omitempty"`
	// Expiring counts the members that carry a time which has not come yet, and Expiry
	// is when those come. They are looked for only if a sweeper has an Alarm.
	Expiring int64  `json:"expiring,omitempty"`
	Expiry   *Alarm `json:"expiry,omitempty"`
	// Partial is set if the search was cut short, so that a sweeper may be missing.
	Partial bool `json:"partial,omitempty"`
}

// Sleepers are goroutines that wait at one place, or timers with one callback.
type Sleepers struct {
	// Function is the Name of the goroutines' [StepGoroutine], or the callback.
	Function string `json:"function"`
	Count    int64  `json:"count"`
	// State is [StateOther] for callbacks, and for goroutines that are running.
	State State `json:"state,omitempty"`
	// Alarm is nil if no timer or deadline will wake them.
	Alarm *Alarm `json:"alarm,omitempty"`
	// Loops is set if they wait in a loop, and so do not end on waking.
	Loops bool `json:"loops,omitempty"`
}

// A Sweeper is [Sleepers] whose code reaches a remover.
type Sweeper struct {
	Sleepers
	// Remover is the function that it reaches.
	Remover string `json:"remover"`
	// Adds is set if its code also reaches an adder.
	Adds bool `json:"adds,omitempty"`
	// Late is set if its ticker has fired and it has not yet received that tick.
	Late bool `json:"late,omitempty"`
}

// An Alarm is when some timers or deadlines are due, counted from the snapshot.
type Alarm struct {
	// Due is that of the first of them, and LastDue that of the last.
	Due     time.Duration `json:"due_ns"`
	LastDue time.Duration `json:"last_due_ns"`
	// Period is set for a ticker.
	Period time.Duration `json:"period_ns,omitempty"`
}
