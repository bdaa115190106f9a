package trend

import "slices"

// WithoutSpikes is for a measure that can err only upwards. It lowers the values that lie
// far above the line through the others, which it finds even if nearly half are spikes.
func (c Curve) WithoutSpikes() Series {
	out := slices.Clone(c.Values)
	if len(out) < ShapePoints {
		return out
	}
	each := func(f func(i int) float64) []float64 {
		values := make([]float64, len(out))
		for i := range values {
			values[i] = f(i)
		}
		return values
	}
	// Siegel's repeated median.
	slope := median(each(func(i int) float64 {
		var slopes []float64
		for j := range out {
			if j != i {
				slopes = append(slopes, float64(out[j]-out[i])/(c.Seconds[j]-c.Seconds[i]))
			}
		}
		return median(slopes)
	}))
	levels := each(func(i int) float64 { return float64(out[i]) - slope*c.Seconds[i] })
	level := median(levels)
	const deviations = 6 // median absolute deviations, or four standard deviations of normal noise
	far := max(deviations*median(each(func(i int) float64 { return max(levels[i]-level, level-levels[i]) })), float64(c.Least))
	for i := range out {
		if levels[i]-level > far {
			out[i] = int64(level + slope*c.Seconds[i])
		}
	}
	return out
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
