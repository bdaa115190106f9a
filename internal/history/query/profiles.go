package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/read/endpoint"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

// PyroscopePrefix before a URL names a Pyroscope server.
const PyroscopePrefix = "pyroscope+"

// ErrNoProfiles is wrapped by the error for a selector that matches nothing.
var ErrNoProfiles = errors.New("no heap profile matches")

const (
	day = 24 * time.Hour
	// The history is cut into this many slots, and one profile is fetched from each. Over a week a slot
	// is under five hours, enough to span a buffer that is flushed every two.
	slots = 36
)

// Profiles are one instance's heap profiles, in order of time.
type Profiles struct {
	Snapshots []*snapshot.Snapshot
	Notes     []snapshot.Note
	// MayMixRuns is set when their totals suggest restarts or several replicas.
	MayMixRuns bool
}

// ReadProfiles takes a series of one instance's heap profiles from Pyroscope. A
// merge there sums over time and over pods, so each is fetched as a single instant.
func ReadProfiles(ctx context.Context, q Query, limits snapfile.Limits) (*Profiles, error) {
	service, err := endpoint.NewService(q.URL, q.Access)
	if err != nil {
		return nil, err
	}
	defer service.Close()
	p := pyroscope{service, q.Selector}
	end := q.Now.Truncate(uploadStep)
	start := end.Add(-q.Since)
	instances, err := p.instances(ctx, start, end)
	if err != nil {
		return nil, err
	}
	if len(instances) > 1 {
		return nil, fmt.Errorf("%s: %s matches %d instances, whose profiles Pyroscope would add up; match one, as in %s or %s",
			service, q.Selector, len(instances), instances[0], instances[1])
	}
	var uploads []upload
	if len(instances) == 1 {
		if uploads, err = p.uploads(ctx, start, end); err != nil {
			return nil, err
		}
	}
	if len(uploads) == 0 {
		return nil, fmt.Errorf("%s: %w %s in the last %s; check --match, --since and any tenant, and that inuse_space is profiled",
			service, ErrNoProfiles, q.Selector, units.Duration(q.Since))
	}
	notes := coverageNotes(uploads, start, end)
	uploads, mixed, runNotes := oneRun(uploads)
	snapshots, copied, err := p.fetchSlots(ctx, uploads, snapfile.NewDecoder(limits))
	if err != nil {
		return nil, err
	}
	if copied > 0 {
		notes = append(notes, snapshot.Note{Code: "doubled", Message: fmt.Sprintf("Pyroscope counted %d of the profiles more than once, "+
			"as it can before it has compacted its blocks. One copy of each was judged.", copied)})
	}
	return &Profiles{snapshots, append(notes, runNotes...), mixed}, nil
}

// fetchSlots takes the smallest profile of each slot, which has the least short-lived memory. It
// counts those that the server had several copies of.
func (p pyroscope) fetchSlots(ctx context.Context, uploads []upload, decoder *snapfile.Decoder) (snapshots []*snapshot.Snapshot, copied int, err error) {
	const tries = 3
	first, length := uploads[0].at, uploads[len(uploads)-1].at.Sub(uploads[0].at)/slots+1
	var bySlot [slots][]upload
	for _, u := range uploads {
		slot := u.at.Sub(first) / length
		bySlot[slot] = append(bySlot[slot], u)
	}
	for _, slot := range bySlot {
		slices.SortStableFunc(slot, func(a, b upload) int { return cmp.Compare(a.bytes, b.bytes) })
		for _, u := range slot[:min(len(slot), tries)] {
			s, err := p.fetch(ctx, u, decoder)
			if err != nil {
				return nil, 0, err
			}
			if s == nil {
				continue
			}
			alone, wasCopied := u.isolateIn(s.Heap)
			if wasCopied {
				copied++
			}
			if alone {
				snapshots = append(snapshots, s)
				break
			}
		}
	}
	// What is left of a series that mostly failed could be any part of it.
	if wanted := len(slices.DeleteFunc(bySlot[:], func(slot []upload) bool { return len(slot) == 0 })); 4*len(snapshots) < 3*wanted {
		return nil, 0, fmt.Errorf("%s: only %d of %d profiles could be had one at a time; if replicas share these labels, give each a label of its own",
			p.service, len(snapshots), wanted)
	}
	return snapshots, copied, nil
}

const timeLayout = "Jan 2 15:04 UTC"

// coverageNotes matter because Pyroscope clips a range without saying so.
func coverageNotes(uploads []upload, start, end time.Time) (notes []snapshot.Note) {
	first, last := uploads[0].at, uploads[len(uploads)-1].at
	if slack := end.Sub(start) / slots; first.Sub(start) > slack || end.Sub(last) > slack {
		notes = append(notes, snapshot.Note{Code: "partial", Message: fmt.Sprintf("The profiles cover only %s to %s: the instance ran no longer, "+
			"or the server looks back no further (7 days by default).", first.Format(timeLayout), last.Format(timeLayout))})
	}
	if last.Sub(first) < 2*day {
		notes = append(notes, snapshot.Note{Code: "short-history", Message: "In under two days, a daily cycle can look like growth."})
	}
	return notes
}

// oneRun keeps the uploads since the last restart. Pyroscope drops the label that
// tells processes apart, so only the totals can. mixed is set where they leave doubt.
func oneRun(uploads []upload) (kept []upload, mixed bool, notes []snapshot.Note) {
	if takeTurns(uploads) {
		return uploads, true, []snapshot.Note{{Code: "replicas", Message: "The heap's size alternates, as it does when replicas " +
			"share the same labels. Give each a label of its own, such as its pod's name."}}
	}
	i := lastFall(uploads)
	if i == 0 {
		return uploads, false, nil
	}
	fell := fmt.Sprintf("The heap fell at once on %s, as it does at a restart or a flush. ", uploads[i].at.Format(timeLayout))
	// The fall may be a buffer being flushed, whose refilling would look like a leak. It is taken for a
	// restart only if no other has followed for a day and a half.
	if since := uploads[len(uploads)-1].at.Sub(uploads[i].at); since > day+day/2 {
		return uploads[i:], false, []snapshot.Note{{Code: "restart", Message: fell + "Only the profiles since then were judged."}}
	}
	return uploads, true, []snapshot.Note{{Code: "restart", Message: fell + "If it was a restart, choose a --since that starts after it."}}
}

// lastFall returns the first upload after the heap last lost a quarter of its size
// and stayed down, or 0.
func lastFall(uploads []upload) int {
	// side uploads are compared on each side of a fall: about two minutes, meant to outlast a burst.
	// leastBytes is well over the sampling error of a small heap.
	const side, leastBytes = 8, 8 << 20
	byBytes := func(a, b upload) int { return cmp.Compare(a.bytes, b.bytes) }
	for i := len(uploads) - 1; i >= side; i-- {
		before := slices.MinFunc(uploads[i-side:i], byBytes).bytes
		after := slices.MaxFunc(uploads[i:min(i+side, len(uploads))], byBytes).bytes
		if before-after > max(before/4, leastBytes) {
			return i
		}
	}
	return 0
}

// takeTurns reports whether several replicas seem to upload in turn: each total is far closer to one a
// few uploads back than to its neighbour.
func takeTurns(uploads []upload) bool {
	const mostReplicas, leastShare = 32, 0.02
	typicalChange := func(apart int) float64 {
		var changes []float64
		for i := apart; i < len(uploads); i++ {
			a, b := uploads[i-apart].bytes, uploads[i].bytes
			changes = append(changes, float64(max(a, b)-min(a, b))/float64(max(a, b, 1)))
		}
		slices.Sort(changes)
		return changes[len(changes)/2]
	}
	if len(uploads) < 2 {
		return false
	}
	neighbours := typicalChange(1)
	for apart := 2; neighbours > leastShare && apart <= min(mostReplicas, len(uploads)/10); apart++ {
		if 3*typicalChange(apart) < neighbours {
			return true
		}
	}
	return false
}
