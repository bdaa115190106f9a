package main

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"
)

// A run is one program, watched once.
type run struct {
	// name is unique in its set, and names the capture. --only chooses by caseName.
	name, caseName, topic string
	answer                answer
	// slow is set for a leak that is too small to sample.
	slow bool

	program program
	args    []string
	// around, if set, is a shell command that runs {program}.
	around string
	// stepped is set for a program that takes a step for each line of its input.
	stepped bool

	// command and flags are leakhunt's.
	command string
	flags   []string
	// A run that gives leakhunt neither its URL nor its pid is started by leakhunt.
	givesURL, givesPID bool
	// wait is the time from the program's READY to the start of leakhunt.
	wait time.Duration
}

// An answer is what leakhunt should say of a run.
type answer interface {
	fmt.Stringer
	// judge returns the checks that apply.
	judge(report) []outcome
}

func (r run) hasFixedPorts() bool {
	_, isServer := r.program.(server)
	return isServer
}

// plan lists the runs that the options select.
func plan(opts options) ([]run, error) {
	list := labelledRuns
	if opts.hasRows() {
		list = rowRuns
	}
	runs, err := list(opts)
	if err != nil {
		return nil, err
	}
	for _, only := range opts.only {
		if !slices.ContainsFunc(runs, func(r run) bool { return r.caseName == only }) {
			return nil, fmt.Errorf("%s has no case %s", opts.set(), only)
		}
	}
	runs = slices.DeleteFunc(runs, func(r run) bool {
		otherCase := len(opts.only) > 0 && !slices.Contains(opts.only, r.caseName)
		otherTopic := opts.topic != "" && opts.topic != r.topic
		return otherCase || otherTopic || r.slow && opts.mode == modeURL
	})
	if len(runs) == 0 {
		return nil, fmt.Errorf("no case of %s fits this --only, --topic and --mode", opts.set())
	}
	return runs, nil
}

// readList reads a JSON array.
func readList[T any](name string) ([]T, error) {
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, fmt.Errorf("%w; run from the repository's root, or give --cases", err)
	}
	var list []T
	if err := json.Unmarshal(data, &list); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return list, nil
}
