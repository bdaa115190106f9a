package waitstate

import (
	"strings"
	"testing"
)

func TestOnlyTheRuntimesFramesAtTheLeafShowAState(t *testing.T) {
	for stack, want := range map[string]State{
		"runtime.gopark runtime.chanrecv runtime.chanrecv2 main.f":                 Receive,
		"runtime.gopark runtime.semacquire1 internal/sync.runtime_SemacquireMutex": Lock,
		"sync.runtime_SemacquireRWMutexR sync.(*RWMutex).RLock":                    Lock,
		"runtime.gopark sync.runtime_SemacquireWaitGroup sync.(*WaitGroup).Wait":   Wait,
		"runtime.blockevent main.f":                                                Other,
		"main.(*locker).Lock sync.(*Cond).Wait":                                    Other,
	} {
		if got := OfStack(strings.Fields(stack), func(name string) string { return name }); got != want {
			t.Errorf("%s: got %q, want %q", stack, got, want)
		}
	}
}
