package gate

import (
	"errors"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/history"
)

// JudgeHistory is [Gate.Judge] for a fleet. Growth is that of the instance that grew most.
func (g Gate) JudgeHistory(h *history.Result) error {
	if g.OnLeak && h.Verdict == analyze.Leak {
		return errLeak
	}
	measured, unmeasured := false, false
	for _, in := range h.Instances {
		if in.GrowthBytes == nil {
			unmeasured = unmeasured || in.Running
			continue
		}
		if measured = true; g.MaxGrowthBytes != nil && *in.GrowthBytes > *g.MaxGrowthBytes {
			return met("--fail-on-growth: %s grew by %s, more than %s", in.Name, units.Bytes(*in.GrowthBytes), units.Bytes(*g.MaxGrowthBytes))
		}
	}
	switch {
	case g.OnLeak && h.Verdict != analyze.NoLeak:
		return errNoVerdict
	case g.MaxGrowthBytes != nil && (!measured || unmeasured || h.Partial):
		return g.Undecided(errors.New("--fail-on-growth: growth could not be measured for every instance; check --match and --since"))
	default:
		return nil
	}
}
