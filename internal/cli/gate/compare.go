package gate

import (
	"cmp"
	"errors"
	"slices"

	"github.com/leakhunt/leakhunt/analyze"
)

// JudgeComparison judges the second run, and does not pass it if it could not have
// shown a leak of the first.
func (g Gate) JudgeComparison(c *analyze.Comparison) error {
	err := cmp.Or(g.Judge(c.After), g.CheckCapture(c.After))
	if IsMet(err) || !g.OnLeak {
		return err
	}
	if slices.ContainsFunc(c.Matches, func(m analyze.Match) bool { return m.Outcome == analyze.OutcomeUnknown }) {
		return g.Undecided(errors.New("--fail-on-leak: the second capture cannot show that the leak is gone; the report says why"))
	}
	return err
}
