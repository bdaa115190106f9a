package runs

import (
	"cmp"
	"slices"

	"github.com/leakhunt/leakhunt/internal/history/fleet"
)

// Time is cut into blocks, and each is represented by its lowest value. That removes any cycle no
// longer than a block: garbage collections, batches, a buffer that is flushed every two hours.
const (
	block       = 2 * hour
	blocksInDay = day / block
)

// baselineOf returns the lowest value of each block. Blocks are counted back from end, so that all
// runs have the same ones. One that lacks over a tenth of its points is dropped, since the lowest
// may be among them.
func baselineOf(c fleet.Curve, end int64) (baseline fleet.Curve) {
	var all fleet.Curve
	var counts []int
	for _, p := range c {
		at := end - (end-p.Unix)/block*block
		if len(all) == 0 || all.Last().Unix != at {
			all, counts = append(all, fleet.Point{Unix: at, Value: p.Value}), append(counts, 0)
		}
		last := len(all) - 1
		all[last].Value = min(all[last].Value, p.Value)
		counts[last]++
	}
	most := slices.Max(counts)
	for i, p := range all {
		if 10*counts[i] >= 9*most {
			baseline = append(baseline, p)
		}
	}
	return baseline
}

func indexOf(c fleet.Curve, unix int64) (int, bool) {
	return slices.BinarySearchFunc(c, unix, func(p fleet.Point, unix int64) int { return cmp.Compare(p.Unix, unix) })
}

func valueAt(c fleet.Curve, unix int64) (value int64, ok bool) {
	if i, ok := indexOf(c, unix); ok {
		return c[i].Value, true
	}
	return 0, false
}

// between returns the points after from, up to and including to.
func between(c fleet.Curve, from, to int64) fleet.Curve {
	i, _ := indexOf(c, from+1)
	j, _ := indexOf(c, to+1)
	return c[i:j]
}

// dailyGains compares each block with the same time on the day before.
func dailyGains(baseline fleet.Curve) (gains fleet.Curve) {
	for _, p := range baseline {
		if was, ok := valueAt(baseline, p.Unix-day); ok {
			gains = append(gains, fleet.Point{Unix: p.Unix, Value: p.Value - was})
		}
	}
	return gains
}

// withoutDailyCycle subtracts from each block what that time of day usually has above the mean of
// the 24 hours around it. That mean rises with any growth, so growth is not subtracted too.
func withoutDailyCycle(baseline fleet.Curve) fleet.Curve {
	phaseOf := func(p fleet.Point) int64 { return (baseline.Last().Unix - p.Unix) / block % blocksInDay }
	var excesses [blocksInDay][]int64
	for _, p := range baseline {
		around := between(baseline, p.Unix-day/2-block, p.Unix+day/2)
		if len(around) <= blocksInDay {
			continue
		}
		sum := -(around[0].Value + around.Last().Value) / 2 // the ends are the same time of day
		for _, q := range around {
			sum += q.Value
		}
		excesses[phaseOf(p)] = append(excesses[phaseOf(p)], p.Value-sum/blocksInDay)
	}
	if slices.ContainsFunc(excesses[:], func(e []int64) bool { return len(e) == 0 }) {
		return baseline
	}
	level := slices.Clone(baseline)
	for i, p := range level {
		level[i].Value -= median(excesses[phaseOf(p)])
	}
	return level
}

// troughsOf returns the lowest block of each whole day, counted back from the last.
// Nights are much alike, so a weekend hardly shows in them.
func troughsOf(baseline fleet.Curve) (troughs fleet.Curve) {
	for end := baseline.Last().Unix; end-day+2*block >= baseline[0].Unix-block; end -= day {
		if blocks := between(baseline, end-day, end); len(blocks) > 0 {
			troughs = append(troughs, slices.MinFunc(blocks, func(a, b fleet.Point) int { return cmp.Compare(a.Value, b.Value) }))
		}
	}
	slices.Reverse(troughs)
	return troughs
}
