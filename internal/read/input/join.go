package input

import (
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// joinWindow allows for two commands typed one after the other, or for a 30 s
// CPU profile taken between them.
const joinWindow = time.Minute

// A groupsField selects one of a snapshot's two lists of goroutines.
type groupsField func(*snapshot.Snapshot) *[]snapshot.GoroutineGroup

// join moves each goroutine profile into the snapshot that it was taken with.
// One that has none stays a snapshot of its own.
func join(snapshots []*snapshot.Snapshot) []*snapshot.Snapshot {
	snapshots = joinField(withoutRepeats(snapshots), func(s *snapshot.Snapshot) *[]snapshot.GoroutineGroup { return &s.Goroutines })
	return joinField(snapshots, func(s *snapshot.Snapshot) *[]snapshot.GoroutineGroup { return &s.LeakedGoroutines })
}

func joinField(snapshots []*snapshot.Snapshot, field groupsField) []*snapshot.Snapshot {
	var hosts, guests []*snapshot.Snapshot
	for _, s := range snapshots {
		switch {
		case *field(s) == nil && (s.Heap != nil || s.Goroutines != nil):
			hosts = append(hosts, s)
		case *field(s) != nil && s.Heap == nil && s.Graph == nil && (s.Goroutines == nil || field(s) == &s.Goroutines):
			guests = append(guests, s)
		}
	}
	joined := map[*snapshot.Snapshot]bool{}
	for i, guest := range guests {
		host := nearest(hosts, guest)
		if host != nil && nearest(guests, host) != guest {
			continue
		}
		// Text profiles have no time, so only their order can pair them.
		if host == nil && len(hosts) == len(guests) && (guest.Time.IsZero() || hosts[i].Time.IsZero()) {
			host = hosts[i]
		}
		if host == nil || *field(host) != nil || !sameProgram(host.Target, guest.Target) {
			continue
		}
		*field(host), joined[guest] = *field(guest), true
		if host.LeakedGoroutines == nil {
			host.LeakedGoroutines = guest.LeakedGoroutines
		}
		host.Incomplete = host.Incomplete || guest.Incomplete
		host.Notes = append(host.Notes, guest.Notes...)
	}
	return slices.DeleteFunc(snapshots, func(s *snapshot.Snapshot) bool { return joined[s] })
}

// nearest returns the snapshot closest in time to s, if one is close enough.
func nearest(among []*snapshot.Snapshot, s *snapshot.Snapshot) *snapshot.Snapshot {
	var best *snapshot.Snapshot
	gap := joinWindow
	for _, other := range among {
		if d := other.Time.Sub(s.Time).Abs(); d < gap && !s.Time.IsZero() && sameProgram(other.Target, s.Target) {
			best, gap = other, d
		}
	}
	return best
}

func sameProgram(a, b snapshot.Target) bool {
	agree := func(x, y string) bool { return x == "" || y == "" || x == y }
	return agree(a.Program, b.Program) && agree(a.BuildID, b.BuildID)
}
