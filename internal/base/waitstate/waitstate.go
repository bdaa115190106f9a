// Package waitstate says what a goroutine waits for, so that profiles, dumps and
// the heap reader agree. It goes by names, since the runtime's numbers for its
// reasons change with every release.
package waitstate

import "strings"

// A State is what a goroutine waits for. Package snapshot publishes them.
type State string

// The states.
const (
	Other   State = ""
	Send    State = "chan send"
	Receive State = "chan receive"
	Select  State = "select"
	Lock    State = "lock"
	Wait    State = "wait"
	Sleep   State = "sleep"
	IO      State = "I/O"
)

// reasons are how the runtime's waitReasonStrings start.
var reasons = []struct {
	prefix string
	state  State
}{
	{"chan send", Send},
	{"chan receive", Receive},
	{"select", Select},
	{"sync.Mutex.", Lock},
	{"sync.RWMutex.", Lock},
	{"sync.Cond.", Wait},
	{"sync.WaitGroup.", Wait},
	{"sleep", Sleep},
	{"IO wait", IO},
}

// OfReason reads the reason in a goroutine dump's header.
func OfReason(reason string) State {
	for _, r := range reasons {
		if strings.HasPrefix(reason, r.prefix) {
			return r.state
		}
	}
	return Other
}

// parkers are the functions in which goroutines wait. There are several for each
// state, because some inputs leave out the runtime's frames.
var parkers = map[string]State{
	"runtime.chansend": Send, "runtime.chansend1": Send,
	"runtime.chanrecv": Receive, "runtime.chanrecv1": Receive, "runtime.chanrecv2": Receive,
	"runtime.selectgo": Select, "runtime.block": Select,

	"sync.runtime_SemacquireMutex": Lock, "internal/sync.runtime_SemacquireMutex": Lock,
	"sync.runtime_SemacquireRWMutex": Lock, "sync.runtime_SemacquireRWMutexR": Lock,

	"sync.runtime_notifyListWait": Wait, "sync.(*Cond).Wait": Wait, "sync.(*WaitGroup).Wait": Wait,

	"time.Sleep": Sleep,

	"runtime.netpollblock": IO, "internal/poll.runtime_pollWait": IO,
}

// OfStack looks at the runtime's frames at the leaf of a stack, which comes first.
func OfStack[Frame any](stack []Frame, functionOf func(Frame) string) State {
	for _, frame := range stack {
		name := functionOf(frame)
		if state, ok := parkers[name]; ok {
			return state
		}
		if !strings.HasPrefix(name, "runtime.") && !strings.HasPrefix(name, "sync.") {
			break
		}
	}
	return Other
}
