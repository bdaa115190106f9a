package profile

import "strings"

var states = []State{StateOther, StateSend, StateReceive, StateSelect, StateLock, StateWait, StateSleep, StateIO}

// A waitSign is the start of a name that shows a state.
type waitSign struct {
	prefix string
	state  State
}

// waitReasons follow the runtime's waitReasonStrings.
var waitReasons = []waitSign{
	{"chan send", StateSend},
	{"chan receive", StateReceive},
	{"select", StateSelect},
	{"sync.Mutex.", StateLock},
	{"sync.RWMutex.", StateLock},
	{"sync.Cond.", StateWait},
	{"sync.WaitGroup.", StateWait},
	{"sleep", StateSleep},
	{"IO wait", StateIO},
}

var waitFunctions = []waitSign{
	{"runtime.chansend", StateSend},
	{"runtime.chanrecv", StateReceive},
	{"runtime.selectgo", StateSelect},
	{"runtime.block", StateSelect},
	{"sync.runtime_SemacquireMutex", StateLock},
	{"sync.runtime_SemacquireRWMutex", StateLock},
	{"internal/sync.runtime_SemacquireMutex", StateLock},
	{"sync.runtime_notifyListWait", StateWait},
	{"sync.(*Cond).Wait", StateWait},
	{"sync.(*WaitGroup).Wait", StateWait},
	{"time.Sleep", StateSleep},
	{"internal/poll.runtime_pollWait", StateIO},
}

func matchSign(signs []waitSign, name string) State {
	for _, sign := range signs {
		if strings.HasPrefix(name, sign.prefix) {
			return sign.state
		}
	}
	return StateOther
}

// stateOfFrames finds what a goroutine waits for in the runtime's frames at
// the leaf of its stack.
func stateOfFrames(frames []hashedFrame) State {
	for _, f := range frames {
		name := f.frame.Function
		if state := matchSign(waitFunctions, name); state != StateOther {
			return state
		}
		if !strings.HasPrefix(name, "runtime.") && !strings.HasPrefix(name, "sync.") {
			break
		}
	}
	return StateOther
}
