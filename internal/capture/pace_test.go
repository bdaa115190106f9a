package capture

import (
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

func TestGraphsKeepToTheBudget(t *testing.T) {
	const interval, length = DefaultInterval, 10 * time.Minute
	for name, test := range map[string]struct {
		cost   cost
		cores  float64
		graphs int
	}{
		"cheap":        {cost{cpu: 50 * time.Millisecond, pause: 5 * time.Millisecond}, 0, 240},
		"dear in CPU":  {cost{cpu: time.Second, pause: 5 * time.Millisecond}, 4, 60},
		"a long pause": {cost{cpu: 50 * time.Millisecond, pause: 200 * time.Millisecond}, 0, 30},
		"a quota":      {cost{cpu: time.Second, pause: 5 * time.Millisecond}, 0.5, 24},
	} {
		p, graphs := newPace(test.cores, interval), 0
		p.spent(epoch, test.cost)
		for elapsed := interval; elapsed <= length; elapsed += interval {
			if now := epoch.Add(elapsed); !now.Before(p.dueAt()) {
				p.spent(now, test.cost)
				graphs++
			}
		}
		if graphs != test.graphs {
			t.Errorf("%s: %d graphs after the first, want %d", name, graphs, test.graphs)
		}
	}
}

func TestADearGraphIsTakenInBetweenOnlyWithRoomToSpare(t *testing.T) {
	p := newPace(0, DefaultInterval)
	p.spent(epoch, cost{cpu: time.Second}) // the next should take half of that, and so needs 5 s
	for _, test := range []struct {
		elapsed, left    time.Duration
		hasSuspect, want bool
	}{
		{4 * time.Second, time.Minute, true, false}, {6 * time.Second, time.Minute, true, true},
		{19 * time.Second, time.Minute, false, false}, {21 * time.Second, time.Minute, false, true},
		{11 * time.Second, 4 * time.Second, true, false},
	} {
		if got := p.allowsInterim(epoch.Add(test.elapsed), test.left, test.hasSuspect); got != test.want {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}

func TestALightSnapshotIsPaidForUnderASmallQuota(t *testing.T) {
	p := newPace(0.1, DefaultInterval)
	if got := p.lightRest(20 * time.Millisecond).Round(time.Millisecond); got != 10*time.Second {
		t.Errorf("20 ms of work under a quota of 100m is paid for in %v", got)
	}
}

func TestACaptureThatEndsWithoutItsGraphNamesTheBudget(t *testing.T) {
	r := &countedCapture{session: session{target: &target{pace: newPace(0.5, DefaultInterval)}, history: &history{onNote: func(snapshot.Note) {}}}}
	r.history.snapshots, r.progress.GraphIn = []*snapshot.Snapshot{{Light: true}}, time.Minute
	r.noteBudget()
	if notes := r.history.notes; len(notes) != 1 || !strings.Contains(notes[0].Message, "under 4% of a core") {
		t.Errorf("got the notes %v", notes)
	}
}

func TestAGraphThatStudiesCodeIsPaidForBeforehandAndOnce(t *testing.T) {
	p := newPace(0, DefaultInterval)
	p.spent(epoch, cost{cpu: 2 * time.Second})
	if p.willStudy = true; p.dueAt().Sub(epoch) != 30*time.Second {
		t.Errorf("it is due after %v", p.dueAt().Sub(epoch))
	}
	p.spent(p.dueAt(), cost{cpu: 4 * time.Second, studies: true})
	if p.willStudy = false; p.dueAt().Sub(epoch) != 55*time.Second {
		t.Errorf("the one after it is due after %v", p.dueAt().Sub(epoch))
	}
}

func TestWorkBetweenGraphsPutsOffTheNextButNotForEver(t *testing.T) {
	for cpu, want := range map[time.Duration]time.Duration{100 * time.Millisecond: 6 * time.Second, time.Minute: 8400 * time.Millisecond} {
		p := newPace(0, DefaultInterval)
		p.spent(epoch, cost{cpu: time.Second})
		if p.spentBetween(4*time.Second, cpu); p.dueAt().Sub(epoch) != want {
			t.Errorf("after %v of work, it is due after %v", cpu, p.dueAt().Sub(epoch))
		}
	}
}
