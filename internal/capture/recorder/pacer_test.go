package recorder

import (
	"testing"
	"time"
)

func TestDearPollsComeLessOftenUnderAQuota(t *testing.T) {
	for cost, want := range map[time.Duration]time.Duration{time.Microsecond: calmPoll, time.Millisecond: 100 * time.Millisecond, time.Second: slowestPoll} {
		p, cpu, got := pacer{mostCores: 0.01}, time.Duration(0), time.Duration(0)
		for i := range 40 {
			if cpu += cost; i == 35 {
				cpu += time.Second // a graph
			}
			got = p.next(func() time.Duration { return cpu })
		}
		if got != want {
			t.Errorf("at %v each, polls are %v apart", cost, got)
		}
	}
}
