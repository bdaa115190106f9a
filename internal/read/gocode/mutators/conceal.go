package mutators

import (
	"fmt"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	// A count of bytes that is under one part in this many of the members' real size must be counting
	// something else.
	bytesPerChargedByte = 8
	// mostTimesPast caps the share of a limit that has been passed.
	mostTimesPast = 100
)

// Conceal returns m's limits without any number of the application's: what looks like a size and its
// limit may be a balance and the sum spent. A count of the members stays. Any other size becomes a
// rounded share of its limit. members and bytes are those of the collection.
func (r *Reader) Conceal(m snapshot.Mechanism, members, bytes int64) []snapshot.Limit {
	var kept []snapshot.Limit
	for _, l := range m.Limits {
		// A counter is a little off while a member is on its way in.
		if slack := max(1, members/100); l.Size.Kind == snapshot.QuantityLength || members-slack <= l.Size.Value && l.Size.Value <= members+slack {
			kept = append(kept, l)
			continue
		}
		// Two caches of one library share the comparison, but not the limit.
		key := fmt.Sprint(m.Focus.Path[m.Focus.Holder], *l.Stack[0], l.Size.Name, l.Max.Name)
		if _, seen := r.firstLimits[key]; !seen {
			r.firstLimits[key] = l
		}
		// One that moves is no setting, but a capacity or a clock. One that means none has no share to
		// show that the size rises, so it is kept only if that does.
		if first := r.firstLimits[key]; l.Max.Value == first.Max.Value && (!l.MeansNone() || l.Size.Value > first.Size.Value) {
			kept = append(kept, asShare(l, bytes))
		}
	}
	return kept
}

func asShare(l snapshot.Limit, bytes int64) snapshot.Limit {
	l.Share, l.Undercharges = true, l.Size.Value < bytes/bytesPerChargedByte
	if l.MeansNone() {
		l.Size.Value, l.Max.Value = 0, 0
		return l
	}
	share := min(max(float64(l.Size.Value)/float64(l.Max.Value), 0), mostTimesPast)
	l.Size.Value, l.Max.Value = int64(share*snapshot.ShareParts), snapshot.ShareParts
	return l
}
