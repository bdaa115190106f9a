package snapfile

import (
	"time"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// soundPast checks what a file says of a field's members. p may be nil.
func soundPast(p *snapshot.Past) bool {
	if p == nil {
		return true
	}
	const mostSteps, longestStep = 256, 100 * 24 * time.Hour // so that their product cannot overflow
	soundDates := func(d snapshot.Dates) bool {
		return d.Step > 0 && d.Step <= longestStep && len(d.Members) > 0 && len(d.Members) <= mostSteps && plausible(d.Members...)
	}
	return plausible(p.Stuck) && (p.Finished == nil || plausible(p.Finished.Members)) && all(p.Dates, soundDates) &&
		all(p.Waste, func(w snapshot.Waste) bool { return plausible(w.Bytes) })
}
