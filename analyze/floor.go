package analyze

import (
	"cmp"
	"fmt"
	"time"

	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/snapshot/memlimit"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

const (
	// A floor clears nothing if it is over worthlessBytesPerSecond, which nearly every reported leak is
	// under, and would double the process within worthlessDoubling.
	worthlessBytesPerSecond = float64(1<<30) / 3600
	worthlessDoubling       = 10 * time.Minute

	// Go collects when the heap has doubled, but not under this size.
	leastHeapGoalBytes = 4 << 20
	// It collects every two minutes at least, and a profile may be two collections old.
	oldestProfile = 4 * time.Minute

	// A suggested capture is this much longer than the estimate of what it needs.
	margin = 1.5
)

// A floor is the fastest growth that could have gone unseen, in bytes a second.
type floor struct {
	all float64
	// swinging, if set, is the one holder that sets it, and rest the floor apart from that.
	swinging string
	rest     float64
}

// floorOf takes the floor of all that was cleared, apart from a holder that swings.
func (j *judgement) floorOf(rest float64) floor {
	f := floor{all: max(j.allowForLag(rest), j.held.Swing.BytesPerSecond)}
	if f.all > 2*rest && j.held.Swing.Holder != "" {
		f.swinging, f.rest = j.held.Swing.Holder, rest
	}
	return f
}

// describeFloor writes a phrase such as "a leak under 40 MiB/h would not show".
func (j *judgement) describeFloor(f floor) string {
	rate := func(bytesPerSecond float64) string { return units.Rate(int64(bytesPerSecond) + 1) }
	switch w := j.w; {
	case !w.Timed:
		return fmt.Sprintf("a leak under %s would not show", units.Bytes(int64(f.all*w.Seconds[w.Size()-1])))
	case j.mayLag():
		return fmt.Sprintf("a leak under %s would not show; these profiles lag behind the heap%s", rate(f.all), j.lagCure())
	case f.swinging != "":
		return fmt.Sprintf("a leak under %s would not show, or under %s in %s, which swings", rate(f.rest), rate(f.all), f.swinging)
	}
	return fmt.Sprintf("a leak under %s would not show", rate(f.all))
}

// neededFloor returns the highest floor that can clear the process.
func (j *judgement) neededFloor() float64 {
	sizeBytes := max(memlimit.ResidentBytes(j.w.Last().Memory), j.w.Heap.Last())
	worthless := max(worthlessBytesPerSecond, float64(sizeBytes)/worthlessDoubling.Seconds())
	return min(cmp.Or(j.told.DetectBytesPerSecond, worthless), worthless)
}

// withhold says that nothing grew, but that the floor is too high for that to mean much.
func (j *judgement) withhold(f floor) {
	needed := j.neededFloor()
	j.Summary = "no lasting growth" + j.during() + ", but " + j.describeFloor(f)
	// A floor falls at best as the window grows. The cap keeps the time within reason.
	const mostTimes = 1e4
	takes := window.DurationOf(j.w.Duration().Seconds() * min(margin*f.all/needed, mostTimes))
	j.await("the floor to fall to "+units.Rate(int64(needed)), 0)
	plumbing.Of(j.Result).FloorTakes = takes
	j.suggest("detection-floor", fmt.Sprintf("To see a leak of %s, run:", units.Rate(int64(needed))), j.observeFor(max(takes, time.Minute)))
}

// mayLag reports whether the profiles were taken without a collection.
func (j *judgement) mayLag() bool { return j.w.Basis == window.Profiles && !j.w.Last().Heap.AfterGC }

// lagCure says how to take current profiles, where that is up to the user.
func (j *judgement) lagCure() string {
	if j.told.Target.IsStore {
		return ""
	}
	return "; take them with ?gc=1, or capture without --no-gc"
}

// allowForLag raises the floor by what can have been allocated since the collection
// that the last profile describes: as much again as the heap, or some minutes' worth.
func (j *judgement) allowForLag(floor float64) float64 {
	if !j.mayLag() || j.w.Size() < 2 {
		return floor
	}
	lagging := floor + float64(max(j.w.Heap.Last(), leastHeapGoalBytes))/j.w.Seconds[j.w.Size()-1]
	if d := j.w.Duration(); d > oldestProfile {
		return min(lagging, floor*float64(d)/float64(d-oldestProfile))
	}
	return lagging
}
