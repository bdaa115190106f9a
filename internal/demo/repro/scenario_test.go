package repro

import (
	"testing"

	"github.com/leakhunt/leakhunt/internal/demo/pipeline"
)

func TestAScenarioSwitchesOnItsOwnFaultAndKeepsItsLoadWhenFixed(t *testing.T) {
	type switches struct {
		faults                  pipeline.Faults
		slowSink, longRebalance bool
	}
	for s, want := range map[Scenario]switches{
		{}:                               {pipeline.Faults{KeepListeners: true, UnlimitedChannel: true, IgnoreUncommittedLimit: true}, true, true},
		{Leak: Listeners}:                {pipeline.Faults{KeepListeners: true}, false, false},
		{Leak: Channel}:                  {pipeline.Faults{UnlimitedChannel: true}, true, false},
		{Leak: Uncommitted}:              {pipeline.Faults{IgnoreUncommittedLimit: true}, false, true},
		{Fixed: true}:                    {pipeline.Faults{}, true, true},
		{Leak: Channel, Fixed: true}:     {pipeline.Faults{}, true, false},
		{Leak: Uncommitted, Fixed: true}: {pipeline.Faults{}, false, true},
	} {
		config := s.config()
		if got := (switches{config.Faults, config.SlowSink, config.LongRebalance}); got != want {
			t.Errorf("with %s: got %+v, want %+v", s, got, want)
		}
	}
}
