package repro

import (
	"fmt"

	"github.com/leakhunt/leakhunt/internal/demo/pipeline"
)

// ChildCommand is the hidden command that must call [RunPipeline]. It is given the
// flags --fixed and --serve, and the leak if there is one.
const ChildCommand = "repro-pipeline"

// servingSpeed leaves people minutes, not seconds, before the memory cap.
const servingSpeed = 0.2

// A Leak is one of the reference pipeline's, as the command line names it.
type Leak string

// The leaks. A spike is on only when it is named, and a storm is a program of its own.
const (
	Listeners   Leak = "listeners"
	Channel     Leak = "channel"
	Uncommitted Leak = "uncommitted"
	Spike       Leak = "spike"
	Storm       Leak = "storm"
)

// A Scenario is one run of the reference pipeline.
type Scenario struct {
	// Leak is empty for all three.
	Leak  Leak
	Fixed bool
	// Serve runs it slowly, with a log, for other processes to trace.
	Serve bool
}

// args is the command line on which the child runs this scenario.
func (s Scenario) args() []string {
	args := []string{ChildCommand, fmt.Sprint("--fixed=", s.Fixed), fmt.Sprint("--serve=", s.Serve)}
	if s.Leak != "" {
		args = append(args, string(s.Leak))
	}
	return args
}

// config keeps what sets a leak off even when the leak is fixed, so that the
// two runs differ only in the fix.
func (s Scenario) config() pipeline.Config {
	has := func(leak Leak) bool { return s.Leak == "" || s.Leak == leak }
	config := pipeline.DefaultConfig()
	config.SlowSink, config.LongRebalance = has(Channel), has(Uncommitted)
	if config.Exports = s.Leak == Spike; config.Exports {
		config.MaxUncommittedBytes /= 8 // or its swing would set the floor in the few snapshots that the spike leaves
	}
	if !s.Fixed {
		config.Faults = pipeline.Faults{
			KeepListeners:          has(Listeners),
			UnlimitedChannel:       has(Channel),
			IgnoreUncommittedLimit: has(Uncommitted),
			ExportInMemory:         config.Exports,
		}
	}
	if s.Serve {
		config.Speed = servingSpeed
	}
	return config
}

// String completes "Running ...".
func (s Scenario) String() string {
	const processor = "a small stream processor with "
	name := processor + "its " + string(s.Leak) + " leak"
	switch s.Leak {
	case "":
		name = processor + "its three leaks"
	case Spike:
		name = processor + "its spike"
	case Storm:
		name = "a small server through two reconnect storms, with its leak"
	}
	if s.Fixed {
		return name + " fixed"
	}
	return name
}
