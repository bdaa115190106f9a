package runs

import (
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/trend"
)

// judgeSurge takes back the clearing of a run that ends far above all that it had before. The
// baseline cannot show that until two blocks have passed.
func (r *Run) judgeSurge() {
	recent := min(2*block, r.Points.Seconds()/2)
	earlier := between(r.Points, r.Start()-1, r.End()-recent)
	values, last := valuesOf(earlier), r.Points.Last()
	peak, usual := slices.Max(values), median(values)
	if before := r.previous(); before != nil && before.Finding == Clear {
		peak = max(peak, slices.Max(valuesOf(before.Points))) // it may have seen the day's busiest hour
	}
	// Bursts that it has had before may come somewhat larger. A run of under two days may not have met any.
	margin := max(r.least, (peak-usual)/2)
	if r.Points.Seconds() < 2*day {
		margin = max(margin, peak/2)
	}
	if last.Value-peak < margin {
		return
	}
	rate := float64(last.Value-earlier.Last().Value) / float64(last.Unix-earlier.Last().Unix)
	r.Finding, r.Estimate = Surges, trend.Estimate{Rate: rate, High: rate}
	r.Growth = max(r.Growth, last.Value-usual)
}
