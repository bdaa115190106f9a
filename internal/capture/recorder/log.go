package recorder

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	// A log keeps its recentKept latest rises, and the worst of the others up to mostKept in all.
	mostKept, recentKept = 20, 10
	// At most mostLooks in lookPeriod keep a process that spikes all the time from being paused all the time.
	mostLooks, lookPeriod = 3, 15 * time.Minute
)

// A Log holds the rises of all the processes of one capture. The zero value is an empty one. It is
// safe for concurrent use.
type Log struct {
	mu      sync.Mutex
	changed chan struct{}
	// rises is replaced at each change, so that it can be handed out.
	rises []snapshot.Rise
	// looks are when the latest snapshots were asked for, and lookDue is set until the last is taken up.
	looks   [mostLooks]time.Time
	lookDue bool
}

// Changed receives after a change that is worth saving, when [Log.TakeLook] is set, and when a process exits.
func (l *Log) Changed() <-chan struct{} { return l.signal() }

func (l *Log) signal() chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.changed == nil {
		l.changed = make(chan struct{}, 1)
	}
	return l.changed
}

// Rises returns the rises in order of time. They must not be changed.
func (l *Log) Rises() []snapshot.Rise {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.rises
}

// Put adds rises, each in place of what was known of it.
func (l *Log) Put(rises ...snapshot.Rise) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range rises {
		all := slices.Clone(l.rises)
		if at := slices.IndexFunc(all, func(old snapshot.Rise) bool { return old.PID == r.PID && old.Time.Equal(r.Time) }); at >= 0 {
			all[at] = r
		} else {
			all = append(all, r)
		}
		slices.SortStableFunc(all, func(a, b snapshot.Rise) int { return a.Time.Compare(b.Time) })
		if len(all) > mostKept {
			at := slices.Index(all, slices.MinFunc(all[:len(all)-recentKept], byHarm))
			all = slices.Delete(all, at, at+1)
		}
		l.rises = all
	}
}

func byHarm(a, b snapshot.Rise) int {
	switch {
	case a.Fatal == b.Fatal:
		return cmp.Compare(a.Bytes(), b.Bytes())
	case a.Fatal:
		return 1
	}
	return -1
}

// TakeLook reports, once, that a rise has lasted, so that a snapshot now would show what holds it.
func (l *Log) TakeLook() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	due := l.lookDue
	l.lookDue = false
	return due
}

func (l *Log) askLook(now time.Time) {
	l.mu.Lock()
	isDue := now.Sub(l.looks[0]) >= lookPeriod
	if isDue {
		copy(l.looks[:], l.looks[1:])
		l.looks[mostLooks-1], l.lookDue = now, true
	}
	l.mu.Unlock()
	if isDue {
		l.announce()
	}
}

func (l *Log) announce() {
	select {
	case l.signal() <- struct{}{}:
	default:
	}
}
