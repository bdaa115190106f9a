package gate

import (
	"errors"
	"testing"

	"github.com/leakhunt/leakhunt/analyze"
)

func TestAComparisonPassesOnlyAFixThatWasSeen(t *testing.T) {
	for _, c := range []struct {
		after       analyze.Verdict
		outcome     analyze.Outcome
		fails, sure bool
	}{
		{analyze.NoLeak, analyze.OutcomeGone, false, false},
		{analyze.NoLeak, analyze.OutcomeUnknown, true, false},
		{analyze.Inconclusive, analyze.OutcomeGone, true, false},
		{analyze.Leak, analyze.OutcomeSlower, true, true},
		{analyze.Leak, analyze.OutcomeUnknown, true, true},
	} {
		compared := &analyze.Comparison{After: &analyze.Result{Verdict: c.after}, Matches: []analyze.Match{{Outcome: c.outcome}}}
		if failure, fails := errors.AsType[Failure](Gate{OnLeak: true}.JudgeComparison(compared)); fails != c.fails || failure.Met != c.sure {
			t.Errorf("%+v: got %+v", c, failure)
		}
		if err := (Gate{}).JudgeComparison(compared); err != nil {
			t.Errorf("%+v: without a gate, %v", c, err)
		}
	}
}
