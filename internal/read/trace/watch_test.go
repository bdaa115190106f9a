package trace

import (
	"testing"

	"github.com/leakhunt/leakhunt/internal/read/goheap/locate"
)

func TestAShardThatShrankUnwatchedKeepsATraceFromSayingThatNothingRemoves(t *testing.T) {
	shards := func(second int64) locate.Found {
		return locate.Found{Count: 2, Instances: []locate.Instance{
			{LengthAddress: 0x1000, LengthBytes: 8, Length: 500}, {LengthAddress: 0x2000, LengthBytes: 8, Length: second},
		}}
	}
	for later, want := range map[int64]int64{99: 1, 100: 0, 101: 0} {
		w := newWatch(target{}, 0)
		w.follow(shards(100), 1)
		w.follow(shards(later), 1)
		if trace, _ := w.collect(); trace.Undecided != want {
			t.Errorf("from 100 to %d members: %d undecided", later, trace.Undecided)
		}
	}
}
