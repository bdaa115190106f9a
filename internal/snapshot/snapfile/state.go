package snapfile

import (
	"github.com/leakhunt/leakhunt/internal/base/waitstate"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

var states = []snapshot.State{snapshot.StateOther, snapshot.StateSend, snapshot.StateReceive, snapshot.StateSelect, snapshot.StateLock, snapshot.StateWait, snapshot.StateSleep, snapshot.StateIO}

func stateOfFrames(frames []hashedFrame) snapshot.State {
	return snapshot.State(waitstate.OfStack(frames, func(f hashedFrame) string { return f.frame.Function }))
}
