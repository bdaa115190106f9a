// Package waitstate says what a goroutine waits for, so that profiles, dumps and
// the heap reader agree. It goes by names, since the runtime's numbers for its
// reasons change with every release.
package waitstate

import (
	"strings"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// reasons are how the runtime's waitReasonStrings start.
var reasons = []struct {
	prefix string
	state  snapshot.State
}{
	{"chan send", snapshot.StateSend},
	{"chan receive", snapshot.StateReceive},
	{"select", snapshot.StateSelect},
	{"sync.Mutex.", snapshot.StateLock},
	{"sync.RWMutex.", snapshot.StateLock},
	{"sync.Cond.", snapshot.StateWait},
	{"sync.WaitGroup.", snapshot.StateWait},
	{"sleep", snapshot.StateSleep},
	{"IO wait", snapshot.StateIO},
}

// OfReason reads the reason in a goroutine dump's header.
func OfReason(reason string) snapshot.State {
	for _, r := range reasons {
		if strings.HasPrefix(reason, r.prefix) {
			return r.state
		}
	}
	return snapshot.StateOther
}

// parkers are the functions in which goroutines wait. There are several for each
// state, because some inputs leave out the runtime's frames.
var parkers = map[string]snapshot.State{
	"runtime.chansend": snapshot.StateSend, "runtime.chansend1": snapshot.StateSend,
	"runtime.chanrecv": snapshot.StateReceive, "runtime.chanrecv1": snapshot.StateReceive, "runtime.chanrecv2": snapshot.StateReceive,
	"runtime.selectgo": snapshot.StateSelect, "runtime.block": snapshot.StateSelect,

	"sync.runtime_SemacquireMutex": snapshot.StateLock, "internal/sync.runtime_SemacquireMutex": snapshot.StateLock,
	"sync.runtime_SemacquireRWMutex": snapshot.StateLock, "sync.runtime_SemacquireRWMutexR": snapshot.StateLock,

	"sync.runtime_notifyListWait": snapshot.StateWait, "sync.(*Cond).Wait": snapshot.StateWait, "sync.(*WaitGroup).Wait": snapshot.StateWait,

	"time.Sleep": snapshot.StateSleep,

	"runtime.netpollblock": snapshot.StateIO, "internal/poll.runtime_pollWait": snapshot.StateIO,
}

// OfStack looks at the runtime's frames at the leaf of a stack, which comes first.
func OfStack[Frame any](stack []Frame, functionOf func(Frame) string) snapshot.State {
	for _, frame := range stack {
		name := functionOf(frame)
		if state, ok := parkers[name]; ok {
			return state
		}
		if !strings.HasPrefix(name, "runtime.") && !strings.HasPrefix(name, "sync.") {
			break
		}
	}
	return snapshot.StateOther
}
