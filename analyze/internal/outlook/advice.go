package outlook

import (
	"fmt"

	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/internal/base/units"
)

// limitAdvice is for a limit that the program has, and that fails to work. It is empty without one.
func (f Facts) limitAdvice() string {
	for _, l := range f.limits() {
		if l.Max.Name == "" || l.PerSecond <= 0 && (!l.Share || !l.MeansNone()) || len(l.Stack) == 0 {
			continue
		}
		switch place := names.Position(l.Stack[0]); f.flawOf(l) {
		case meansNone:
			if l.Share {
				return fmt.Sprintf("Set %s: it is the limit that %s tests, and as it stands it limits nothing.", l.Max.Name, place)
			}
			return fmt.Sprintf("Set %s: it is the limit that %s tests, and at %s it limits nothing.", l.Max.Name, place, units.Count(l.Max.Value))
		case stepsOver:
			return fmt.Sprintf("See that %s tests whether %s has reached %s, and not whether it equals it.", place, l.sizeName(), l.Max.Name)
		case undercharges:
			return fmt.Sprintf("Count each member's real size in %s, which %s compares with %s.", l.sizeName(), place, l.Max.Name)
		}
	}
	return ""
}

// Advice is for what stops by itself, and so has no missing remover to look for.
func (b *Stop) Advice(overflows bool) string {
	lower := "make its capacity smaller"
	switch {
	case b.By == ByTime:
		lower = "keep its members for a shorter time, or cap their number"
	case b.Field != "":
		lower = "lower " + b.Field
	}
	if overflows {
		return "Give the process more memory, or " + lower + "."
	}
	if !b.Firm {
		return "First see whether it stops. To keep less, " + lower + "."
	}
	return "If the process has room for that, see that it does stop there. To keep less, " + lower + "."
}
