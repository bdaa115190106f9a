package janitors

import (
	"time"

	"github.com/leakhunt/leakhunt/internal/read/goheap/locate"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	// A member's deadline lies in the member, or in a record that it points at: behind
	// a map's directory, table and group, and perhaps a list's element.
	memberHops = 6
	// Searching maxMemberObjects takes some tens of milliseconds. A larger collection gets no
	// expiry times.
	maxMemberObjects = 400_000
	// maxPlainBytes is the most that is read of an object beyond its copy. Data
	// without pointers is not copied and must be fetched from the process, which
	// pays only for small structs.
	maxPlainBytes = 64
	// Further off than this, a number that looks like a time is more likely something else.
	farthestExpiry = 48 * time.Hour
)

// addExpiry counts the times in the collection's members that have not come yet, or else their own timers. A
// janitor that removes nothing is only waiting, if every member has one.
func (sc *scan) addExpiry(s *snapshot.Schedule, found locate.Found, t target) {
	type member struct {
		start uint64
		hops  int
	}
	var queue []member
	seen := map[uint64]bool{}
	for _, instance := range found.Instances {
		pointer := instance.Address
		if instance.Kind == snapshot.ShapeSlice {
			pointer = sc.Load(pointer)
		}
		if start := sc.objectAt(pointer); start != 0 && !seen[start] {
			seen[start], queue = true, append(queue, member{start, 0})
		}
	}
	var count, timers int64
	var alarm, timersAlarm *snapshot.Alarm
	for i := 0; i < len(queue); i++ {
		if len(queue) > maxMemberObjects {
			return
		}
		o, start, v := sc.open(queue[i].start)
		size := uint64(len(o.Data))
		if span := sc.Heap.SpanAt(start); span != nil && span.Room() <= size+maxPlainBytes && sc.Copy.Memory.MayPeek() {
			if !span.Noscan || v.Record {
				size = span.Room()
			}
		}
		for offset := uint64(0); offset < size; offset += mem.WordSize {
			if due, ok := timeUntil(sc.Load(start+offset), sc.Copy.Time); ok {
				count, alarm = count+1, widen(alarm, timer{due: due.Round(time.Second)})
				if !v.Repeat && v.Record {
					break // one for each record
				}
			}
		}
		for _, pointer := range pointersIn(o, mem.MaxAddress) {
			if span, slot := sc.Heap.Find(pointer); span != nil && !seen[span.Object(slot)] {
				if own, ok := sc.timers.once[span.Object(slot)]; ok {
					seen[span.Object(slot)], timers, timersAlarm = true, timers+1, widen(timersAlarm, own)
				}
			}
			next := sc.objectAt(pointer)
			if next == 0 || seen[next] || t.objects[next] || sc.SegmentAt(next) != nil {
				continue
			}
			hops := queue[i].hops + 1
			if _, _, nextView := sc.open(next); nextView == v {
				hops-- // a link of a chain or a tree
			}
			if hops <= memberHops {
				seen[next], queue = true, append(queue, member{next, hops})
			}
		}
	}
	if s.Expiring, s.Expiry = count, alarm; timers > count {
		s.Expiring, s.Expiry = timers, timersAlarm
	}
}

// timeUntil reads a word as a time in any of the usual forms, and reports whether that lies ahead.
func timeUntil(word uint64, now time.Time) (time.Duration, bool) {
	// A time.Time counts seconds from 1885 in its first word if it has a monotonic
	// reading, and else from the year 1 in its second.
	const from1885, fromYear1, nanosBits = 2682288000, 62135596800, 30
	value := int64(word)
	readings := []int64{value, value - fromYear1, value / 1e3, value / 1e6, value / 1e9}
	if value < 0 {
		readings = []int64{int64(word<<1>>(nanosBits+1)) - from1885}
	}
	// A time.Now taken while the heap was copied may lie just after now, and is
	// no deadline.
	const slackSeconds = 2
	for _, seconds := range readings {
		if ahead := seconds - now.Unix(); ahead > slackSeconds && ahead < int64(farthestExpiry/time.Second) {
			return time.Duration(ahead) * time.Second, true
		}
	}
	return 0, false
}
