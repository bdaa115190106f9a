package waitstate

import (
	"strings"
	"testing"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

func TestOnlyTheRuntimesFramesAtTheLeafShowAState(t *testing.T) {
	for stack, want := range map[string]snapshot.State{
		"runtime.gopark runtime.chanrecv runtime.chanrecv2 main.f":                 snapshot.StateReceive,
		"runtime.gopark runtime.semacquire1 internal/sync.runtime_SemacquireMutex": snapshot.StateLock,
		"sync.runtime_SemacquireRWMutexR sync.(*RWMutex).RLock":                    snapshot.StateLock,
		"runtime.gopark sync.runtime_SemacquireWaitGroup sync.(*WaitGroup).Wait":   snapshot.StateWait,
		"runtime.blockevent main.f":                                                snapshot.StateOther,
		"main.(*locker).Lock sync.(*Cond).Wait":                                    snapshot.StateOther,
	} {
		if got := OfStack(strings.Fields(stack), func(name string) string { return name }); got != want {
			t.Errorf("%s: got %q, want %q", stack, got, want)
		}
	}
}
