package profile

import "github.com/leakhunt/leakhunt/internal/waitstate"

var states = []State{StateOther, StateSend, StateReceive, StateSelect, StateLock, StateWait, StateSleep, StateIO}

func stateOfFrames(frames []hashedFrame) State {
	return State(waitstate.OfStack(frames, func(f hashedFrame) string { return f.frame.Function }))
}
