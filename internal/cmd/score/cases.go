package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

// A fieldCase is one program with its right answer.
type fieldCase struct {
	Name string
	// Kind is "none" for a healthy program, which has no twin.
	Kind string
	// Also lists other kinds that count as right.
	Also []string
	// Holder and Site are not checked when empty.
	Holder, Site *regexp.Regexp
	Slow         bool
}

// A run is a case or its healthy twin.
type run struct {
	fieldCase
	fixed bool
}

func (r run) leaks() bool { return r.Kind != "none" && !r.fixed }

// folder names the run's capture.
func (r run) folder() string {
	if r.fixed {
		return r.Name + "-fixed"
	}
	return r.Name
}

// loadCases returns the cases that the options select.
func loadCases(opts options) ([]fieldCase, error) {
	name := filepath.Join(opts.casesDir, "cases.json")
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, fmt.Errorf("%w; run from the repository's root, or give --cases", err)
	}
	var cases []fieldCase
	if err := json.Unmarshal(data, &cases); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	for _, only := range opts.only {
		if !slices.ContainsFunc(cases, func(c fieldCase) bool { return c.Name == only }) {
			return nil, fmt.Errorf("no such case: %s", only)
		}
	}
	cases = slices.DeleteFunc(cases, func(c fieldCase) bool {
		return len(opts.only) > 0 && !slices.Contains(opts.only, c.Name) || c.Slow && opts.mode == modeURL
	})
	if len(cases) == 0 {
		return nil, errors.New("no such case in this mode")
	}
	return cases, nil
}

// plan lists every case, then the twin of every leak.
func plan(cases []fieldCase) []run {
	var runs, twins []run
	for _, c := range cases {
		r := run{fieldCase: c}
		runs = append(runs, r)
		if r.leaks() {
			twins = append(twins, run{fieldCase: c, fixed: true})
		}
	}
	return append(runs, twins...)
}
