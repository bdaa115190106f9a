package trend

import (
	"math"
	"slices"
)

// A Series is a quantity's values in order of time. It is never empty.
type Series []int64

// First returns the earliest value.
func (s Series) First() int64 { return s[0] }

// Last returns the latest value.
func (s Series) Last() int64 { return s[len(s)-1] }

// Rise is the last value less the first.
func (s Series) Rise() int64 { return s.Last() - s.First() }

// Range is the highest value less the lowest.
func (s Series) Range() int64 { return slices.Max(s) - slices.Min(s) }

// IsLumpy reports whether a rise came in a few steps: most intervals gain under half of the mean.
func (s Series) IsLumpy() bool {
	intervals, slow := int64(len(s)-1), int64(0)
	for i := range intervals {
		if 2*intervals*(s[i+1]-s[i]) < s.Rise() {
			slow++
		}
	}
	return 2*slow > intervals
}

// Gain is the mean of the last third less the mean of the first. It ranks noisy
// series better than Rise, which rests on two values.
func (s Series) Gain() float64 {
	third := (len(s) + 2) / 3
	var sum int64
	for i := range third {
		sum += s[len(s)-1-i] - s[i]
	}
	return float64(sum) / float64(third)
}

// Plus returns the sum of two series of one length.
func (s Series) Plus(other Series) Series { return s.combine(other, 1) }

// Minus returns the difference of two series of one length.
func (s Series) Minus(other Series) Series { return s.combine(other, -1) }

func (s Series) combine(other Series, sign int64) Series {
	out := slices.Clone(s)
	for i, v := range other {
		out[i] += sign * v
	}
	return out
}

// InStep reports whether two rising series keep their proportion: scaled to the
// same rise, they are never more than a third of it apart.
func (s Series) InStep(other Series) bool {
	if s.Rise() <= 0 || other.Rise() <= 0 {
		return false
	}
	for i := range s {
		gap := float64(s[i]-s[0])/float64(s.Rise()) - float64(other[i]-other[0])/float64(other.Rise())
		if math.Abs(gap) > 1.0/3 {
			return false
		}
	}
	return true
}

// SameGain reports whether two counts rise one for one, within a tenth.
func (s Series) SameGain(other Series) bool {
	return s.InStep(other) && 10*min(s.Rise(), other.Rise()) >= 9*max(s.Rise(), other.Rise())
}
